"""Walk around a scene in the browser. The page is served to this machine only."""

import argparse
import os
import sys
import threading
import webbrowser
from contextlib import suppress

from pyfoe.cli.options import whole_number
from pyfoe.cli.synthesis import Job, add_synthesis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        type=whole_number(0, 65535),
        metavar="N",
        help="the port to listen on (default: 8642, or any free one)",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_synthesis(parser)


def run(args: argparse.Namespace) -> None:
    from pyfoe.viewer import Viewer  # here, so that --help works without the extra

    with Viewer(Job(args).fit(), args.port) as viewer, suppress(KeyboardInterrupt):
        print(f"The viewer is at {viewer.url} (Ctrl-C stops it)", flush=True)
        if _has_screen() and not args.no_browser:  # opening may block until the browser exits
            threading.Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
        viewer.wait()


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
