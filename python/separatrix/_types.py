"""Element types, by the codes that the library gives them, and NumPy's rules for mixing them."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core

BOOL, INT32, UINT32, INT64, UINT64, FLOAT32, FLOAT64, UINT8 = range(8)
DTYPES: list[np.dtype[Any]] = [
    np.dtype(name) for name in "bool int32 uint32 int64 uint64 float32 float64 uint8".split()
]
_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}

DeviceLike = _core.Device | str | None


def code_of(dtype: DTypeLike) -> int:
    code = _CODES.get(np.dtype(dtype))
    if code is None:
        raise _core.InputError(
            f"elements cannot be {np.dtype(dtype)}; use float64, float32, bool, uint8, or integers of "
            "32 or 64 bits, and keep real and imaginary parts apart"
        )
    return code


def precision_of(dtype: DTypeLike) -> int:
    code = code_of(dtype)
    if not is_float(code):
        raise _core.InputError(f"dtype is {np.dtype(dtype)}; it must be float64 or float32")
    return code


def is_float(code: int) -> bool:
    return code in (FLOAT32, FLOAT64)


@cache
def promoted(a: int, b: int) -> int:
    return _CODES[np.promote_types(DTYPES[a], DTYPES[b])]


def device_of(device: DeviceLike) -> _core.Device:
    if isinstance(device, _core.Device):
        return device
    return _core.Device.best() if device is None else _core.Device(device)


def real_numbers(name: str, values: Any, code: int = FLOAT64) -> NDArray[Any]:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biuf":
        what = (
            "complex; split it into real and imaginary parts" if numbers.dtype.kind == "c" else "not numbers"
        )
        raise _core.InputError(f"{name} is {what}")
    return numbers.astype(DTYPES[code], copy=False)


def upload(device: _core.Device, values: NDArray[Any]) -> _core.Buffer:
    code = code_of(values.dtype)
    return _core.upload(device, UINT8 if code == BOOL else code, np.ascontiguousarray(values))


def download(terms: list[_core.Term], shape: tuple[int, ...], code: int) -> NDArray[Any]:
    """The first elements of each term, with an axis for the terms before `shape`."""
    rows = np.empty((len(terms), *shape), DTYPES[code])
    _core.download(terms, rows)
    return rows
