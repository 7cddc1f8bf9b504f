"""Reading text, numbers and JSON, with errors that name the file and the line."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyfoe.base.arrays import Doubles
from pyfoe.base.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing; copy the whole capture") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file, stripped."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}); save it so") from error
    return [line.strip() for line in text.splitlines()]


def records(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is neither blank nor a comment."""
    for number, line in enumerate(read_lines(path), 1):
        if line and not line.startswith("#"):
            yield f"{path}, line {number}", line


def numbers(fields: Sequence[str], count: int | None = None, meaning: str = "") -> Doubles:
    """The fields as finite numbers; `count` of them, if it is given."""
    if count is not None and len(fields) != count:
        raise InputError(
            f"expected {count} numbers ({meaning}) separated by spaces, but found {len(fields)}; "
            "the file may be truncated"
        )
    try:
        values = np.array(fields, np.float64)
    except ValueError as error:
        raise InputError(f"{str(error)[:80]}; write numbers like 1.5, between spaces") from error
    if not (np.abs(values) < 1e30).all():
        raise InputError("a number is NaN, infinite or huge; correct or remove the entry")
    return values


def all_fields(path: Path) -> list[str]:
    """The words of a file in which line breaks mean nothing."""
    return [field for _, line in records(path) for field in line.split()]


def read_json(path: Path) -> dict[str, Any]:
    data = read_bytes(path)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON ({error}); correct it or export it again"
        ) from error
    if not isinstance(document, dict):
        raise InputError(f'{path} must hold a JSON object, with the cameras under "frames"')
    return document


def json_number(fields: dict[str, Any], key: str, default: float | None = None) -> float:
    """A finite number from a JSON object. Null counts as absent."""
    value = default if fields.get(key) is None else fields[key]
    if value is None:
        raise InputError(f'"{key}" is missing; add it')
    try:
        if abs(number := float(value)) < 1e30 and not isinstance(value, bool):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f'"{key}" must be a finite number, not {json.dumps(value)[:40]}')


def json_objects(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = document.get(key)
    if not (isinstance(entries, list) and entries and all(isinstance(e, dict) for e in entries)):
        raise InputError(f'"{key}" must be a list with an object for each camera, and not empty')
    return entries
