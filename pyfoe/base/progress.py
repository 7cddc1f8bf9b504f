"""Progress bars on standard error, silent unless the caller asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_shown: ContextVar[bool] = ContextVar("progress_shown", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Turn the bars on or off inside the block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield the items, with a bar if bars are on and the loop lasts long enough to need one."""
    if not _shown.get():
        return items
    return tqdm(items, description, total, leave=False, delay=0.3, mininterval=0.25)
