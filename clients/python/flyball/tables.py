"""Arrays and data frames to the files that the daemon reads, and its CSV to arrays."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import wire


def _npy(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, np.ascontiguousarray(array), version=(3, 0), allow_pickle=False)
    return file.getvalue()


def _cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "M":
        return list(np.datetime_as_string(column).tolist())
    return [cell if cell is None or isinstance(cell, int | float) else str(cell) for cell in column.tolist()]


def _from_columns(names: Sequence[Any], columns: Sequence[Any]) -> bytes:
    names, arrays = [str(name) for name in names], [np.asarray(column) for column in columns]
    if len(names) != len(arrays) or len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        raise ValueError("a table needs one name for each column, and flat columns of one length")
    arrays = [array / np.timedelta64(1, "s") if array.dtype.kind == "m" else array for array in arrays]
    has_plain_names = all(name and repr(name) == f"'{name}'" for name in names) and len(set(names)) == len(names)
    if has_plain_names and all(array.dtype.kind in "fiub" for array in arrays):
        rows = np.stack(arrays, axis=1, dtype="<f8")
        return _npy(np.ascontiguousarray(rows).view([(name, "<f8") for name in names]).ravel())
    return wire.encode({"columns": names, "rows": list(zip(*map(_cells, arrays), strict=True))})


def to_file(table: Any, columns: Sequence[str] | None) -> bytes:
    """From a data frame, a mapping of names to columns, or an array with a row for each sample."""
    if hasattr(table, "reset_index") and hasattr(table, "columns"):
        has_real_index = any(name is not None for name in table.index.names) or table.index.dtype.kind in "Mm"
        frame = table.reset_index() if has_real_index else table
        return _from_columns(columns or list(frame.columns), [column for _, column in frame.items()])
    if isinstance(table, Mapping):
        return _from_columns(columns or list(table), list(table.values()))
    array = np.asarray(table)
    return _npy(array) if columns is None else _from_columns(columns, list(np.atleast_2d(array.T)))


def from_csv(content: bytes, names: Sequence[str], kinds: Sequence[str]) -> dict[str, NDArray[Any]]:
    file = io.StringIO(content.decode(), newline="")
    rows = csv.reader(file)
    next(rows)
    if set(kinds) <= {"number"}:
        return dict(zip(names, np.loadtxt(file, delimiter=",", ndmin=2).T, strict=True))
    return {
        name: np.array(cells, float if kind == "number" else str)
        for name, kind, cells in zip(names, kinds, zip(*rows, strict=True), strict=True)
    }
