"""Matrices with an element for each pair of nodes, such as `W * np.sin(theta - theta[:, None])`.

Such a matrix is kept as one formula of what each row, each column and each element contributes. Its sum along
an axis is then a sum over a network's edges, whose cost to trace and compile does not grow with their number.
Any other use makes a term for each element, as for every other Vector.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from .. import _core, _operations
from .._core import ElementType, Term
from .._members import Scalar, Vector
from .._operations import UFUNCS, Operation, term_as
from .._operators import Traced, operand_of
from .._tracing import before_write
from .._types import BOOL, Shape, is_float

# A smaller matrix costs little with a term for each element.
_FEWEST_PAIRS = 256
_SHORTEST_SIDE = 8

Mask = NDArray[np.bool_]


@dataclass
class Operands:
    """What a formula's symbols stand for."""

    elements: dict[Term, NDArray[np.float64]] = field(default_factory=dict)
    rows: dict[Term, list[Term]] = field(default_factory=dict)
    columns: dict[Term, list[Term]] = field(default_factory=dict)

    def include(self, other: Operands) -> None:
        self.elements.update(other.elements)
        self.rows.update(other.rows)
        self.columns.update(other.columns)

    def terms(self) -> list[Term]:
        return [x for values in (*self.rows.values(), *self.columns.values()) for x in values]


class Pairs(Vector):
    __slots__ = ("formula", "operands", "edges", "_shape", "_write_out", "_items")

    def __init__(
        self,
        formula: Term,
        operands: Operands,
        edges: Mask | None,
        shape: Shape,
        write_out: Callable[[], Vector],
    ) -> None:
        self.formula = formula
        self.operands = operands
        #: Where a constant factor is not zero. None stands for everywhere.
        self.edges = edges
        self._shape = shape
        self._write_out = write_out
        self._items: NDArray[Any] | None = None
        self._type = formula.type
        self._base = None

    @property
    def items(self) -> NDArray[Any]:  # type: ignore[override]
        if self._items is None:
            self._items = self._write_out().items
        return self._items

    @property
    def shape(self) -> Shape:
        return self._shape

    def copy(self, order: str = "C") -> Vector:  # type: ignore[override]
        if not is_formula(self):
            return super().copy(order)
        return Pairs(self.formula, self.operands, self.edges, self._shape, self._write_out)

    def take_formula_of(self, other: Vector) -> bool:
        """`self[...] = other`, if both are formulas of one shape and type. Returns whether they are."""
        if not is_formula(other) or (other.shape, other._type) != (self._shape, self._type):
            return False
        # On a branch this makes the elements, to keep them for the other paths.
        before_write(self)
        if not is_formula(self):
            return False
        self.formula, self.operands, self.edges = other.formula, other.operands, other.edges
        self._write_out = other._write_out
        return True

    def sums(self, axis: int) -> Vector:
        operands = self.operands
        edges = np.ones(self._shape, bool) if self.edges is None else self.edges

        def by_target(matrix: NDArray[Any]) -> NDArray[Any]:
            return matrix if axis == 1 else matrix.T

        is_edge = by_target(edges)
        sources, targets = (
            (operands.columns, operands.rows) if axis == 1 else (operands.rows, operands.columns)
        )
        sums = _core.sum_over_edges(
            is_edge.shape[1],
            np.concatenate([[0], np.cumsum(is_edge.sum(1))]).astype(np.int64),
            np.nonzero(is_edge)[1].astype(np.int64),
            self.formula,
            [(symbol, by_target(values)[is_edge]) for symbol, values in operands.elements.items()],
            list(sources.items()),
            list(targets.items()),
        )
        return Vector.of(sums)


def is_formula(x: Any) -> TypeGuard[Pairs]:
    """Once its elements have been made they may have been written to, and it is like any other Vector."""
    return isinstance(x, Pairs) and x._items is None


def _fits_formula(x: Any, shape: Shape, real: ElementType) -> bool:
    if is_formula(x):
        return bool(x.shape == shape)
    if isinstance(x, Vector):
        return x.size < math.prod(shape) and x._type in (real, BOOL)
    return isinstance(x, Scalar) or not isinstance(x, Traced)


def _stand_in(x: Any, shape: Shape, real: ElementType, operands: Operands) -> Any:
    """What takes the place of x in a formula."""
    if is_formula(x):
        operands.include(x.operands)
        return x.formula
    if not isinstance(x, Vector | np.ndarray):
        return operand_of(x)
    if isinstance(x, Vector) and x.size == 1:
        return term_as(x._type, x.items.item())
    symbol = _core.placeholder(real)
    if isinstance(x, np.ndarray):
        operands.elements[symbol] = np.broadcast_to(x.astype(float), shape)
    else:
        by_node = operands.columns if x.shape[-1] > 1 else operands.rows
        by_node[symbol] = [term_as(real, item) for item in x.items.flat]
    return term_as(BOOL, symbol) if x.dtype == bool else symbol


def _edges_of(operation: Operation, given: Sequence[Any], shape: Shape) -> Mask | None:
    def not_zero(x: Any) -> Mask | None:
        if isinstance(x, np.ndarray):
            return np.broadcast_to(x != 0, shape)
        return x.edges if is_formula(x) else None

    factors: Sequence[Any] = ()
    if operation is UFUNCS["multiply"]:
        factors = given
    elif operation in (UFUNCS["divide"], UFUNCS["negative"]):
        factors = given[:1]
    elif operation is _operations.where and isinstance(given[2], int | float) and given[2] == 0:
        factors = given[:2]
    masks = [mask for mask in map(not_zero, factors) if mask is not None]
    return np.logical_and.reduce(masks) if masks else None


def as_pairs(
    operation: Operation,
    given: Sequence[Any],
    result_type: ElementType,
    real: ElementType,
    write_out: Callable[[Sequence[Any]], Vector],
) -> Pairs | None:
    """An operation on each element, or None if its result is no large matrix of this kind.

    `write_out` does the same with a term for each element.
    """
    shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in given))
    if len(shape) != 2 or min(shape) < _SHORTEST_SIDE or math.prod(shape) < _FEWEST_PAIRS:
        return None
    is_known = all(
        isinstance(x, Vector) and not is_formula(x) and x.known_values() is not None
        for x in given
        if isinstance(x, Traced)
    )
    if (
        is_known
        or not (result_type == BOOL or is_float(result_type))
        or not all(_fits_formula(x, shape, real) for x in given)
    ):
        return None
    operands = Operands()
    formula = operation(*(_stand_in(x, shape, real, operands) for x in given))
    if formula.type != result_type:
        return None
    # The operands may be written to before the elements are wanted.
    copies = [x.copy() if isinstance(x, Vector | np.ndarray) else x for x in given]
    return Pairs(formula, operands, _edges_of(operation, given, shape), shape, lambda: write_out(copies))


def product_over_edges(rows: Any, x: Vector) -> Vector:
    """`rows @ x`, for a matrix in compressed sparse rows and a Vector of floats."""
    is_edge = rows.data != 0
    weight, source = _core.placeholder(x._type), _core.placeholder(x._type)
    sums = _core.sum_over_edges(
        len(x),
        np.concatenate([[0], np.cumsum(is_edge)])[rows.indptr].astype(np.int64),
        rows.indices[is_edge].astype(np.int64),
        UFUNCS["multiply"](weight, source),
        [(weight, rows.data[is_edge].astype(float))],
        [(source, [term_as(x._type, item) for item in x.items])],
        [],
    )
    return Vector.of(sums)
