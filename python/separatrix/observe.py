"""Results that are gathered during a solve, from the end of its transient, with no trajectory stored.

Each takes a function `(t, y, *args)`, the position of a state, or for a model a formula in its names.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

__all__ = [
    "Observable",
    "argmax",
    "argmin",
    "count",
    "integral",
    "max",
    "mean",
    "min",
    "peaks",
    "period",
    "std",
]

_Quantity = Callable[..., Any] | int | str


@dataclass(frozen=True)
class Observable:
    """What the functions here make."""

    _kind: int
    _quantity: _Quantity
    _length: int | None = None


def min(quantity: _Quantity) -> Observable:
    """The least value, which may lie between steps."""
    return Observable(0, quantity)


def max(quantity: _Quantity) -> Observable:
    """The greatest value, which may lie between steps."""
    return Observable(1, quantity)


def argmin(quantity: _Quantity) -> Observable:
    """The time of the least value."""
    return Observable(2, quantity)


def argmax(quantity: _Quantity) -> Observable:
    """The time of the greatest value."""
    return Observable(3, quantity)


def mean(quantity: _Quantity) -> Observable:
    """Over time, not over steps."""
    return Observable(4, quantity)


def std(quantity: _Quantity) -> Observable:
    """The standard deviation over time."""
    return Observable(5, quantity)


def integral(quantity: _Quantity) -> Observable:
    """Over time."""
    return Observable(6, quantity)


def count(quantity: _Quantity) -> Observable:
    """How often it passes upward through zero."""
    return Observable(7, quantity)


def period(quantity: _Quantity) -> Observable:
    """The mean time from one upward passage through zero to the next, or NaN with fewer than two."""
    return Observable(8, quantity)


def peaks(quantity: _Quantity, count: int) -> Observable:
    """Its values at its last `count` maxima, along a last axis, and then NaN if there were fewer."""
    return Observable(9, quantity, count)
