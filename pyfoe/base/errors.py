"""Errors whose message is meant for the user, and needs no traceback."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file or argument, the cause and the way out."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, which comes with pyfoe's {extra!r} extra: "
            f'run pip install ".[{extra}]" in the pyfoe source folder'
        ) from error
