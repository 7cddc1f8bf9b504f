"""NumPy files and PLY point clouds. No count in a header is trusted with an allocation."""

import tokenize
from pathlib import Path
from typing import Literal

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError
from pyfoe.io.formats.text import read_bytes
from pyfoe.scene.camera import finite_array

_PLY_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8",
}  # fmt: skip
_DAMAGE = (
    ValueError,
    TypeError,
    EOFError,
    OSError,
    OverflowError,
    SyntaxError,
    tokenize.TokenError,
)


def read_npy(path: Path) -> Doubles:
    try:
        with np.errstate(all="ignore"):
            mapped = np.lib.format.open_memmap(path, mode="r")
            if mapped.dtype.kind not in "fiu":
                raise TypeError(f"it holds {mapped.dtype}")
            return np.array(mapped, np.float64)
    except _DAMAGE as error:
        raise InputError(
            f"{path} is truncated, or is not a NumPy array of numbers ({error}); export it again"
        ) from error


def read_ply_points(path: Path) -> Doubles:
    """The positions of the vertices, which must be the file's first element."""
    header, _, body = read_bytes(path).partition(b"end_header")
    body = body.partition(b"\n")[2]
    try:
        preamble, vertices, *_ = header.decode("latin-1").split("\nelement ")
        element, *lines = (line.split() for line in vertices.splitlines())
        count = int(element[1])
        columns = {line[2]: line[1] for line in lines if line[:1] == ["property"]}
        if element[0] != "vertex" or not 0 <= count <= len(body):
            raise ValueError(f"it cannot start with {count} vertices")
        if "format ascii" in preamble:
            words = body.split(maxsplit=count * len(columns))[: count * len(columns)]
            table = dict(
                zip(columns, np.array(words, float).reshape(count, len(columns)).T, strict=True)
            )
        else:
            order: Literal["<", ">"] = ">" if "binary_big_endian" in preamble else "<"
            types = [
                (name, np.dtype(_PLY_TYPES.get(kind, kind)).newbyteorder(order))
                for name, kind in columns.items()
            ]
            rows = np.frombuffer(body, types, count)
            table = {name: rows[name] for name in columns}
        return finite_array(np.column_stack([table[axis] for axis in "xyz"]), "a point", (count, 3))
    except (*_DAMAGE, LookupError) as error:
        raise InputError(f"{path} is truncated, or is not a PLY point cloud ({error})") from error
