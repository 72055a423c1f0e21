"""Sparse matrices on a device."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._array import Array, array
from ._operations import common_float
from ._tracing import current
from ._types import DTYPES, DeviceLike, device_of, precision_of, real_numbers


class SparseMatrix:
    """A copy of a SciPy sparse matrix, for `A @ x`. SciPy's own work too, but are copied each time."""

    __module__ = "separatrix"

    def __init__(self, matrix: Any, dtype: DTypeLike = float, *, device: DeviceLike = None) -> None:
        rows = matrix.tocsr()
        self.shape: tuple[int, int] = rows.shape
        self.device = device_of(device)
        self._matrix = _core.matrix(
            self.device,
            precision_of(dtype),
            self.shape,
            np.ascontiguousarray(rows.indptr, np.int64),
            np.ascontiguousarray(rows.indices, np.int64),
            np.ascontiguousarray(real_numbers("the matrix", rows.data)),
        )

    def __matmul__(self, x: Any) -> Array:
        x = x if isinstance(x, Array) else array(x, device=self.device)
        return Array(self._matrix.times(x._term), x._pending + 20)


def on_device(matrix: Any, x: Array) -> SparseMatrix:
    """For a product with x. A trace copies each matrix once."""
    if isinstance(matrix, SparseMatrix):
        return matrix
    trace = current.get()
    known = trace.matrices if trace else {}
    if id(matrix) not in known:
        known[id(matrix)] = matrix, SparseMatrix(matrix, DTYPES[common_float(x._term)], device=x.device)
    return known[id(matrix)][1]  # type: ignore[no-any-return]
