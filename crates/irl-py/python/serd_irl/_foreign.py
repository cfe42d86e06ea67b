"""Other libraries' frames and tensors, as pandas' and NumPy's."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_FAMILIAR = (pd.DataFrame, pd.Series, Mapping, np.ndarray, list, tuple, str, os.PathLike)


def as_pandas(given: Any) -> Any:
    """A polars, Arrow or other frame as a pandas one. Anything else is returned as it is."""
    if isinstance(given, np.ndarray) and given.dtype.names and given.ndim == 1:
        return pd.DataFrame({name: given[name] for name in given.dtype.names})
    if given is None or isinstance(given, _FAMILIAR):
        return given
    import narwhals  # Only here, to keep the package quick to import.

    frame = narwhals.from_native(given, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    elif frame is given and hasattr(given, "__arrow_c_stream__") and hasattr(given, "schema"):
        frame = narwhals.from_arrow(given, backend="pyarrow")
    if not isinstance(frame, narwhals.DataFrame):
        return given
    # Column by column, since polars needs pyarrow to convert a whole frame.
    return pd.DataFrame({name: _column(frame[name]) for name in frame.columns}, copy=False)


def _column(column: Any) -> Any:
    if column.dtype.is_integer() and column.null_count():
        # As floats, long identifiers would lose their last digits.
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    return column.to_numpy()


def is_tensor(given: object) -> bool:
    """Whether this is an array of PyTorch, JAX or the like."""
    return hasattr(given, "__dlpack__") and hasattr(given, "ndim") and not _is_numpy(given)


def _is_numpy(given: object) -> bool:
    return isinstance(given, np.ndarray | np.generic)


def as_numpy(given: Any) -> Any:
    """A tensor as an array, and a list of tensors or masked arrays as one that keeps masks."""
    if isinstance(given, list | tuple) and _needs_care(given):
        return np.ma.stack([np.ma.asarray(as_numpy(part)) for part in given])
    if not is_tensor(given):
        return given
    if hasattr(given, "detach"):
        given = given.detach().cpu().to_dense()
        # NumPy has no bfloat16.
        given = given.double() if given.is_floating_point() else given
    array = np.asarray(given)
    return array.astype(np.float64) if array.dtype.kind == "V" else array


def _needs_care(parts: list[Any] | tuple[Any, ...]) -> bool:
    # One part of each type will do, so that a long list of numbers is passed over quickly.
    for part in dict(zip(map(type, parts), parts, strict=True)).values():
        if np.ma.isMaskedArray(part) or is_tensor(part):
            return True
        if isinstance(part, list | tuple):
            nested = (inner for inner in parts if isinstance(inner, list | tuple))
            if any(map(_needs_care, nested)):
                return True
    return False


def is_sparse(given: object) -> bool:
    """Whether this is a sparse array of SciPy or PyTorch."""
    return hasattr(given, "tocoo") or "sparse" in str(getattr(given, "layout", ""))


def stored(sparse: Any) -> tuple[Any, Any]:
    """The indices on each axis, and the values, that a sparse array stores."""
    if is_tensor(sparse):
        sparse = sparse.detach().to_sparse_coo().coalesce()
        return as_numpy(sparse.indices()), as_numpy(sparse.values())
    sparse = sparse.tocoo()
    return (sparse.row, sparse.col) if sparse.ndim == 2 else sparse.coords, sparse.data
