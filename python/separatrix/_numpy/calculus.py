"""Differences, integrals and convolutions of samples."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._registry import implements
from .._tracing import unsupported
from .shapes import along, axis_of
from .values import as_array, holds_traced


@implements("numpy", "diff")
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = as_array(a)
    axis = axis_of(a, axis)
    if n > 0 and (prepend is not None or append is not None):
        edge_shape = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [as_array(x) for x in (prepend, a, append) if x is not None]
        a = np.concatenate([x if x.shape else np.broadcast_to(x, edge_shape) for x in parts], axis)
    difference = np.not_equal if a.dtype == bool else np.subtract
    for _ in range(n):
        a = difference(along(a, axis, slice(1, None)), along(a, axis, slice(-1)))
    return a


@implements("numpy", "ediff1d")
def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    parts = [to_begin, _diff(np.ravel(as_array(ary))), to_end]
    return np.concatenate([np.ravel(x) for x in parts if x is not None])


def _derivative_on_coordinates(f: Any, coordinates: Any, axis: int, edge_order: Any) -> Any:
    # Each point's formula reads three consecutive points at most. So NumPy's derivatives of three combs, with
    # a tooth at every third point, hold all the weights.
    count = f.shape[axis]
    combs = np.arange(count) % 3 == np.arange(3)[:, None]
    weights = np.gradient(combs.astype(float), coordinates, axis=1, edge_order=edge_order)
    weights = weights.astype(np.empty(0, f.dtype).real.dtype)

    def formulas(first_point: int, points: int, first_read: int, reads: int) -> Any:
        run = np.arange(points)
        terms = []
        for read in range(first_read, first_read + reads):
            factors = weights[(read + run) % 3, first_point + run]
            factors = factors.reshape(-1, *[1] * (f.ndim - 1 - axis))
            terms.append(factors * along(f, axis, slice(read, read + points)))
        return sum(terms[1:], terms[0])

    at_ends = edge_order + 1
    inner = [formulas(1, count - 2, 0, 3)] if count > 2 else []
    return np.concatenate(
        [formulas(0, 1, 0, at_ends), *inner, formulas(count - 1, 1, count - at_ends, at_ends)], axis
    )


def _derivative(f: Any, spacing: Any, axis: int, edge_order: Any) -> Any:
    if np.ndim(spacing) > 0:
        if holds_traced(spacing):
            raise unsupported("np.gradient on traced coordinates")
        return _derivative_on_coordinates(f, spacing, axis, edge_order)
    if f.shape[axis] <= edge_order:
        raise ValueError("the array is too short for a numerical gradient")

    def part(start: int, stop: int | None) -> Any:
        return along(f, axis, slice(start, stop))

    if edge_order == 1:
        first = part(1, 2) - part(0, 1)
        last = part(-1, None) - part(-2, -1)
    else:
        first = -1.5 * part(0, 1) + 2 * part(1, 2) - 0.5 * part(2, 3)
        last = 1.5 * part(-1, None) - 2 * part(-2, -1) + 0.5 * part(-3, -2)
    return np.concatenate([first, (part(2, None) - part(0, -2)) / 2, last], axis) / spacing


@implements("numpy", "gradient")
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_array(f)
    f = f if f.dtype.kind in "fc" else 1.0 * f
    axes = range(f.ndim) if axis is None else [axis_of(f, each) for each in np.atleast_1d(axis)]
    if len(spacings) <= 1:
        spacings = (spacings or (1.0,)) * len(axes)
    derivatives = [_derivative(f, dx, each, edge_order) for dx, each in zip(spacings, axes, strict=True)]
    return derivatives[0] if len(derivatives) == 1 else tuple(derivatives)


@implements("numpy", "trapezoid")
@implements("scipy.integrate", "trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = as_array(y)
    if x is not None:
        x = as_array(x)
        dx = np.diff(x, axis=axis if x.ndim > 1 else 0)
        if x.ndim == 1:
            dx = dx.reshape([-1 if each == axis_of(y, axis) else 1 for each in range(y.ndim)])
    return np.sum(dx * (along(y, axis, slice(1, None)) + along(y, axis, slice(-1))) / 2, axis)


if "trapz" in vars(np):
    implements("numpy", "trapz")(_trapezoid)


@implements("numpy", "convolve")
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    longer, shorter = sorted((np.atleast_1d(as_array(x)) for x in (a, v)), key=len, reverse=True)
    overlap = len(shorter) - 1
    before, after = {
        "full": (overlap, overlap),
        "same": (overlap - overlap // 2, overlap // 2),
        "valid": (0, 0),
    }[mode]
    padded = np.pad(longer, (before, after))
    count = len(padded) - overlap
    total = shorter[overlap] * padded[:count]
    for k in range(1, len(shorter)):
        total = total + shorter[overlap - k] * padded[k : k + count]
    return total


@implements("numpy", "correlate")
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = as_array(a), as_array(v)
    if len(v) > len(a):
        return np.conj(_correlate(v, a, mode))[::-1]
    return _convolve(a, (np.conj(v) if v.dtype.kind == "c" else v)[::-1], mode)
