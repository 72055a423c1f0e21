"""Sweeps as xarray and pandas hold them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._sweep import Sweep


class Table:
    """Named values for each member. Some have one more axis."""

    def __init__(self, sweep: Sweep, members: tuple[int, ...]) -> None:
        self._members = members
        self._swept = {
            name: np.asarray(x).reshape((1,) * (len(members) - x.ndim) + x.shape)
            for name, x in sweep.swept.items()
        }
        self._columns: dict[str, tuple[NDArray[Any], str | None]] = {}
        #: The positions along the further axes that have any.
        self.axes: dict[str, NDArray[Any]] = {}

    def add(self, name: str, values: NDArray[Any], last_axis: str | None = None) -> None:
        if name in self._columns or name in self._swept or name in self.axes:
            raise _core.InputError(
                f"two columns would be called '{name}'; rename the observable or the parameter"
            )
        self._columns[name] = values, last_axis

    def _varying_axes(self, x: NDArray[Any]) -> list[int]:
        # As from np.meshgrid, a full array may vary along one axis alone.
        axes = [axis for axis in range(x.ndim) if x.shape[axis] > 1 and (x != x.take([0], axis)).any()]
        return axes or [axis for axis in range(x.ndim) if x.shape[axis] == self._members[axis]][-1:]

    def to_xarray(self) -> Any:
        import xarray

        along = {name: self._varying_axes(x) for name, x in self._swept.items()}
        unnamed = ["member"] if len(self._members) == 1 else [f"axis{k}" for k in range(len(self._members))]
        dimensions = [
            next((name for name, axes in along.items() if axes == [axis]), default)
            for axis, default in enumerate(unnamed)
        ]
        coordinates: dict[str, Any] = dict(self.axes)
        for name, axes in along.items():
            chosen = tuple(slice(None) if axis in axes else 0 for axis in range(len(self._members)))
            coordinates[name] = [dimensions[axis] for axis in axes], self._swept[name][chosen]
        variables = {
            name.replace("/", "_"): ([*dimensions, last] if last else dimensions, values)
            for name, (values, last) in self._columns.items()
        }
        return xarray.Dataset(variables, coordinates)

    def to_pandas(self) -> Any:
        import pandas

        shape = (*self._members, len(self.axes["t"]) if "t" in self.axes else 1)
        columns = {name: x[..., None] for name, x in self._swept.items()} | self.axes
        for name, (values, last) in self._columns.items():
            if last in (None, "t"):
                columns[name] = values if last else values[..., None]
            else:
                columns |= {f"{name}{k + 1}": values[..., k, None] for k in range(values.shape[-1])}
        return pandas.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})


class Tabular:
    """A result that can lay itself out as a Table."""

    def _table(self) -> Table:
        raise NotImplementedError

    def to_xarray(self) -> Any:
        """A Dataset, with the sweep's axes, each named after what varies along it, and any saved times."""
        return self._table().to_xarray()

    def to_pandas(self) -> Any:
        """A DataFrame, with a row for each member and saved time."""
        return self._table().to_pandas()
