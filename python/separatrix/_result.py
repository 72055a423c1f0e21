"""What an ensemble gives back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _tables
from ._array import Array
from ._options import Options, numbers_in
from ._sweep import Sweep
from ._types import FLOAT64, download

Values = NDArray[Any]


@dataclass
class EventRecord:
    """What an event did after the transient."""

    __module__ = "separatrix"

    #: For each member, whether recorded or not.
    count: Values
    #: Of shape (*members, record), and NaN past a member's count.
    t: Values
    #: Of shape (states, *members, record).
    y: Values


def members_of(lists: dict[str, list[_core.Term]], sweep: Sweep) -> tuple[int, ...]:
    """Arrays that the function captured make members too."""
    shape = lists["t"][0].shape
    return sweep.shape if sweep.swept or shape == (1,) else shape


def rows_of(terms: list[_core.Term], members: tuple[int, ...], length: int | None = None) -> Values:
    """Of shape (terms, *members), with one more axis at the end if each member has `length` values."""
    code = terms[0].type if terms else FLOAT64
    if length is None:
        return download(terms, members, code)
    return np.moveaxis(download(terms, (length, *members), code), 1, -1)


class EnsembleResult(_tables.Tabular):
    """It stays on the device. Each attribute is copied to NumPy when it is first read.

    `members` below stands for the shape of the sweep, which has no axes for a single run.
    """

    __module__ = "separatrix"

    def __init__(
        self,
        lists: dict[str, list[_core.Term]],
        sweep: Sweep,
        states: list[str],
        aux: list[str],
        options: Options,
    ) -> None:
        self._lists, self._sweep, self._states, self._aux, self._options = lists, sweep, states, aux, options
        #: The members' shape.
        self.shape = members_of(lists, sweep)
        #: The times of `saved`.
        self.save_at: Values = np.array(numbers_in("save_at", options.get("save_at")) or [])

    def _get(self, name: str, length: int | None = None) -> Values:
        return rows_of(self._lists.get(name, []), self.shape, length)

    def on_device(self, state: int | str) -> Array:
        """One state at the end, by its position or name, with no copy. The members lie along one axis."""
        return Array(self._lists["y"][self._states.index(state) if isinstance(state, str) else state]).ravel()

    @cached_property
    def y(self) -> Values:
        """The last states, of shape (states, *members). A member that failed keeps its last good ones."""
        return self._get("y")

    @cached_property
    def t(self) -> Values:
        """Each member's last time."""
        return self._get("t")[0, ...]

    @cached_property
    def status(self) -> Values:
        """For each member: 'ok', 'stopped' by an event, or the name of a failure."""
        return np.array(_core.statuses, object)[self._get("status")][0, ...]

    @cached_property
    def success(self) -> bool:
        """Whether every member is 'ok' or 'stopped'."""
        return bool(np.isin(self._get("status"), [_core.statuses.index(x) for x in ("ok", "stopped")]).all())

    @cached_property
    def steps(self) -> Values:
        """How many each member took."""
        return rows_of(self._lists["steps"][:1], self.shape)[0, ...]

    @cached_property
    def rejected_steps(self) -> Values:
        """How many more it tried."""
        return rows_of(self._lists["steps"][1:], self.shape)[0, ...]

    @cached_property
    def saved(self) -> Values:
        """The states at `save_at`, of shape (states, *members, times): NaN where a member had ended."""
        return self._get("saved", len(self.save_at))

    @cached_property
    def aux(self) -> dict[str, Values]:
        """A model's aux quantities, by name: at `save_at` if that was given, and else at the end."""
        return dict(zip(self._aux, self._at_saves_or_end("aux"), strict=True))

    @cached_property
    def observed(self) -> dict[str, Values]:
        """By the names in `observe`."""
        return {
            name: rows_of([term], self.shape, each._length)[0, ...]
            for term, (name, each) in zip(
                self._lists["observed"], self._options.get("observe", {}).items(), strict=True
            )
        }

    @cached_property
    def lyapunov(self) -> Values:
        """Of shape (exponents, *members), the largest first."""
        return self._get("lyapunov")

    @cached_property
    def sensitivities(self) -> dict[str | int, Values]:
        """The derivatives of `saved`, or without `save_at` of `y`, by each entry of that option."""
        keys = self._options.get("sensitivities", ())
        return {key: self._at_saves_or_end(f"sensitivity{k}") for k, key in enumerate(keys)}

    @cached_property
    def events(self) -> list[EventRecord]:
        """One for each of `events`."""
        given = self._options.get("events", ())
        # A model's own come first.
        first = sum(name.startswith("event_count") for name in self._lists) - len(given)
        records = []
        for k, event in enumerate(given, first):
            columns = self._get(f"event{k}", event.record)
            records.append(EventRecord(self._get(f"event_count{k}")[0, ...], columns[0], columns[1:]))
        return records

    def _at_saves_or_end(self, name: str) -> Values:
        return self._get(f"saved_{name}", len(self.save_at)) if len(self.save_at) else self._get(name)

    def _table(self) -> _tables.Table:
        table = _tables.Table(self._sweep, self.shape)
        rows = "t" if len(self.save_at) else None
        table.axes = {"t": self.save_at} if rows else {}
        for name, values in [
            *zip(self._states, self.saved if rows else self.y, strict=True),
            *self.aux.items(),
        ]:
            table.add(name, values, rows)
        for key, derivatives in self.sensitivities.items():
            for name, values in zip(self._states, derivatives, strict=True):
                table.add(
                    f"d{name}/d{key if isinstance(key, str) else self._states[key] + '_0'}", values, rows
                )
        for name, values in self.observed.items():
            table.add(name, values, f"{name}_peak" if values.shape != self.shape else None)
        for k, values in enumerate(self.lyapunov, 1):
            table.add(f"lyapunov{k}", values)
        for name, values in ("t_end", self.t), ("status", self.status), ("steps", self.steps):
            table.add(name, values)
        return table

    def __repr__(self) -> str:
        codes, counts = np.unique(self._get("status"), return_counts=True)
        ends = ", ".join(f"{count} {_core.statuses[code]}" for code, count in zip(codes, counts, strict=True))
        return f"<EnsembleResult of {len(self._states)} states, members {self.shape}: {ends}>"
