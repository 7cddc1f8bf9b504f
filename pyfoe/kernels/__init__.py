"""The compiled modules, in the fastest build that this processor runs.

Call kernels as ``kernels.core.name(...)``, so that `select` reaches every caller. The environment
variable ``PYFOE_KERNELS`` forces a build; `active` names the one in use.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pyfoe._cpu import supported
from pyfoe.base.errors import InputError

if TYPE_CHECKING:
    from pyfoe import _core as core
    from pyfoe import _stereo as stereo

__all__ = ["active", "available", "core", "select", "stereo"]

active: str


def _module_name(module: str, build: str) -> str:
    return f"pyfoe._{module}" if build == "portable" else f"pyfoe._{module}_{build}"


def available() -> list[str]:
    """The installed builds that can run here, fastest first."""
    return [build for build in supported() if find_spec(_module_name("core", build))]


def select(build: str) -> None:
    """Use this build from now on. Not to be called while another thread is computing."""
    if build not in available():
        raise InputError(
            f"no usable kernel build is named {build!r}; "
            f"set PYFOE_KERNELS to one of {', '.join(available())}, or unset it"
        )
    modules = {name: import_module(_module_name(name, build)) for name in ("core", "stereo")}
    globals().update(modules, active=build)


select(os.environ.get("PYFOE_KERNELS") or available()[0])
