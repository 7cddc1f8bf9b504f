"""Make a scene's depth maps, and save them with its photos and settings in one file.

Other commands take that file in place of SCENE, on any machine.
"""

import argparse
from pathlib import Path

from pyfoe.base.errors import InputError
from pyfoe.cli.outputs import check_outputs
from pyfoe.cli.synthesis import SAVED_SUFFIX, Job, add_synthesis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the .npz file to write"
    )
    add_synthesis(parser)


def run(args: argparse.Namespace) -> None:
    if args.output.suffix.lower() != SAVED_SUFFIX:
        raise InputError(f"a fitted scene is an {SAVED_SUFFIX} file; end {args.output} in that")
    job = Job(args)
    check_outputs([args.output], job.inputs())
    synthesizer = job.fit()
    synthesizer.prepare()
    synthesizer.save(args.output)
    print(f"Saved {len(job.scene)} photos and their fit to {args.output}")
