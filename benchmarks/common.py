"""Timing, peak memory and tables, for every benchmark in this folder."""

import multiprocessing
import platform
import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import pyfoe
from pyfoe import kernels
from pyfoe.base.threads import thread_count

Value = TypeVar("Value")


def timed(function: Callable[[], Value]) -> tuple[Value, float]:
    """The value of one call, and its seconds."""
    start = time.perf_counter()
    value = function()
    return value, time.perf_counter() - start


def best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """The seconds of the fastest of several calls."""
    return min(timed(function)[1] for _ in range(repeats))


def peak_megabytes() -> float:
    """The most memory that this process has held so far."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage inherits the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _measure(function: Callable[..., Value], arguments: Any) -> tuple[Value, float, float]:
    return (*timed(lambda: function(*arguments)), peak_megabytes())


def in_fresh_process(function: Callable[..., Value], *arguments: Any) -> tuple[Value, float, float]:
    """Value, seconds and peak megabytes of a module-level function, run in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, function, arguments).result()


def machine() -> str:
    """One line on the hardware and software, to print beside figures."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, {thread_count()} threads, "
        f"{kernels.active} kernels, pyfoe {pyfoe.__version__}, Python {platform.python_version()}"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Floats get four significant digits; format them first for more."""
    cells = [[f"{c:.4g}" if isinstance(c, float) else str(c) for c in r] for r in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table at once, with a blank line after it."""
    print(table(header, rows), end="\n\n")
    sys.stdout.flush()
