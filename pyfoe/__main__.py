"""``python -m pyfoe`` is the same as the ``pyfoe`` command."""

import sys

from pyfoe.cli import main

if __name__ == "__main__":
    sys.exit(main())
