"""The ``pyfoe`` command.

Each command is a module of this package, listed in `COMMANDS`. Its docstring is its help text, and
it defines ``add_arguments(parser)`` and ``run(args)``. Only the chosen command's module is
imported, so ``pyfoe --help`` loads no numerical library. A command reports a problem by raising.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from pyfoe import __version__
from pyfoe.cli.problems import EXPECTED_ERRORS, describe, plain_warnings, printable

COMMANDS = {
    "demo": "render a new view of a built-in scene, beside the truth",
    "poses": "make a scene from bare photos or a video",
    "inspect": "describe a scene and check its cameras",
    "render": "render new views of a scene, as pictures or a video",
    "view": "walk around a scene in the browser",
    "evaluate": "score renders against held-out photos",
    "fit": "fit a scene once and save it, for use in place of SCENE",
    "learn": "learn a Field of Experts from pictures",
    "denoise": "remove noise from a picture",
    "inpaint": "fill the masked part of a picture",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0, 1 after an error, or 2 for wrong usage."""
    try:
        with plain_warnings():
            _run(parse(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\npyfoe: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # the reader has left; spare the final flush the same error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except EXPECTED_ERRORS as error:
        print(f"pyfoe: error: {printable(describe(error))}", file=sys.stderr)
        return 1
    return 0


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The options of the command that `argv` names; `run` is the function that carries it out."""
    parser = argparse.ArgumentParser(
        prog="pyfoe",
        description="New views of a scene from posed photographs, on an ordinary CPU.",
        epilog="Run 'pyfoe COMMAND --help' for a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"pyfoe {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if argv and argv[0] == name:
            module = import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
            command.set_defaults(run=module.run)
    return parser.parse_args(argv or ["--help"])


def _run(args: argparse.Namespace) -> None:
    from pyfoe.base.progress import show_progress
    from pyfoe.base.threads import use_threads

    with show_progress(not args.quiet), use_threads(getattr(args, "threads", None)):
        args.run(args)
