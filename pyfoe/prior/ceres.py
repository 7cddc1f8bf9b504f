"""Ceres Solver's ``.foe`` files: grey Student-t experts without biases, for levels 0 to 255.

The file is numbers between white space: the side s, the count K, s^2 column offsets, s^2 row
offsets, K alphas, and K filters of s^2 values.
"""

from pathlib import Path

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.base.storage import PathLike, atomic_write
from pyfoe.kernels.experts import Experts

_WHITE = 255
_MAX_BYTES = 2**25


def is_foe(path: PathLike) -> bool:
    """Whether the name asks for this format."""
    return Path(path).suffix.lower() == ".foe"


def read_foe(path: PathLike) -> tuple[Doubles, Doubles]:
    """The (n, m, m, 1) filters, for intensities from 0 to 1, and the alphas."""

    def problem(cause: str) -> InputError:
        return InputError(f"{path} is not a Ceres .foe model: {cause}; check or replace the file")

    if Path(path).stat().st_size > _MAX_BYTES:
        raise problem(f"it is larger than {_MAX_BYTES >> 20} MB")
    try:
        numbers = np.array(Path(path).read_text("utf-8-sig").split(), float)
    except ValueError as error:
        raise problem("it holds something other than numbers in plain text") from error
    if len(numbers) < 2 or not all(value >= 1 and value.is_integer() for value in numbers[:2]):
        raise problem("it does not start with a patch size and a number of filters")
    side, count = map(int, numbers[:2])
    area = side**2
    if len(numbers) != (expected := 2 + 2 * area + count + count * area):
        raise problem(
            f"{count} filters of {side}x{side} take {expected} numbers, and it has {len(numbers)}"
        )
    offsets, alphas, values = np.split(numbers[2:], [2 * area, 2 * area + count])
    if not np.isin(offsets, np.arange(side)).all():
        raise problem(f"its pixel offsets are not all whole numbers from 0 to {side - 1}")
    columns, rows = offsets.astype(int).reshape(2, area)
    filters = np.zeros((count, side, side))
    np.add.at(filters.T, (columns, rows), values.reshape(count, area).T)
    return _WHITE * filters[..., None], alphas


def write_foe(path: PathLike, experts: Experts) -> None:
    """Write the experts, if the format can hold them."""
    count, side, _, channels = experts.filters.shape
    if channels != 1 or experts.biases.any():
        raise InputError(
            f"cannot write {path}: a .foe file holds only grey filters without biases; "
            "save as .npz, or fit grey images with fit_biases=False"
        )
    rows, columns = np.indices((side, side)).reshape(2, -1)
    filters = experts.filters.reshape(count, -1).astype(float) / _WHITE
    lines = [np.array([side, count]), columns, rows, experts.shapes[:, 0], *filters]
    with atomic_write(path) as file:
        file.write("".join(" ".join(map(repr, line.tolist())) + "\n" for line in lines).encode())
