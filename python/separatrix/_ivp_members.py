"""solve_ivp as an ensemble, of one member or of many."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._ensemble import Tracer
from ._ivp_result import OK, STOPPED, DenseOutput, OdeResult
from ._options import Event, Options
from ._placement import Job, run_placed
from ._progress import Report
from ._result import members_of, rows_of
from ._sweep import Marked, device_for, is_array
from ._types import DTYPES, INT32, INT64, download

_LONGEST_LOG = 2**20


def _as_event(function: Any, record: int) -> Event:
    direction = getattr(function, "direction", 0)
    stops = getattr(function, "terminal", False) == 1
    return Event(
        function, "up" if direction > 0 else "down" if direction < 0 else "either", None, stops, record
    )


def _room_for(count: int) -> int:
    """Each length of log is another kernel, so there are few."""
    return min(1 << 4 * math.ceil(math.log2(max(count, 16)) / 4), _LONGEST_LOG)


class _EnsembleSolve:
    def __init__(
        self, tracer: Tracer, interval: dict[str, Any], t_eval: Any, events: list[Any], is_sweep: bool
    ) -> None:
        self.code, self.interval, self.events = tracer.code, interval, events
        self.follows_steps = t_eval is None and not is_sweep
        first_room = 16 if is_sweep else 4096 if len(tracer.y0) <= 16 else 256
        self.lengths = [first_room] * (len(events) + self.follows_steps)
        watched = [_as_event(each, first_room) for each in events]
        tracer.options["events"] = watched + [Event(None, record=first_room)] * self.follows_steps
        self.times = [interval["from"], interval["to"]] if t_eval is None and is_sweep else t_eval or []
        tracer.options["save_at"] = self.times
        self.recorded, self.sweep = tracer.record(interval)
        self.start = tracer.y0

    def run(self, report: Report | None) -> OdeResult:
        while True:
            self.lists = self.recorded.solve(report, None, self.lengths)
            self.members = members_of(self.lists, self.sweep)
            names = [f"event_count{k}" for k in range(len(self.lengths))]
            counts = download(
                self.lists["steps"] + [self.lists[name][0] for name in names], self.members, INT64
            )
            most = (
                counts[2:].reshape(len(names), -1).max(1, initial=0).tolist()
                if self.members and names
                else counts[2:].tolist()
            )
            wanted = [max(length, _room_for(count)) for length, count in zip(self.lengths, most, strict=True)]
            if wanted == self.lengths:
                break
            self.lengths = wanted
        if any(count > _LONGEST_LOG for count in most[: len(self.events)]):
            raise _core.InputError(f"an event came {max(most)} times, and only {_LONGEST_LOG} can be kept")

        result = OdeResult(t=None, y=None, sol=None, t_events=None, y_events=None)
        result._sweep = self.sweep
        codes, attempts = download(self.lists["status"], self.members, INT32)[0], counts[0] + counts[1]
        self.ending = (codes, attempts) if self.members else (int(codes), int(attempts))
        result["t"], result["y"] = self._steps(most[-1]) if self.follows_steps else self._saves()
        if self.events:
            logs = [rows_of(self.lists[f"event{k}"], self.members, most[k]) for k in range(len(self.events))]
            result.update(
                t_events=[log[0] for log in logs], y_events=[np.moveaxis(log[1:], 0, -1) for log in logs]
            )
        return result

    def at(self, times: list[float]) -> NDArray[Any]:
        return rows_of(self.recorded.solve(None, times, self.lengths)["saved"], self.members, len(times))

    def end(self) -> float:
        return self.interval["to"] if self.members else float(rows_of(self.lists["t"], ())[0])

    def _steps(self, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        if self.members:
            raise _core.InputError(
                "the function reads Arrays that make a sweep; pass them in args, or give t_eval"
            )
        if count > _LONGEST_LOG:
            times = np.linspace(self.interval["from"], self.end(), _LONGEST_LOG)
            return times, self.at(times.tolist())
        rows = np.empty((1 + len(self.start), 1 + count), DTYPES[self.code])
        rows[:, 0] = self.interval["from"], *self.start
        rows[:, 1:] = download(self.lists[f"event{len(self.events)}"], (count,), self.code)
        return rows[0], rows[1:]

    def _saves(self) -> tuple[NDArray[Any], NDArray[Any]]:
        times = np.array(self.times)
        if self.members:
            return times, rows_of(self.lists["saved"], self.members, len(times))
        if self.ending[0] != OK:
            times = times[abs(times - self.interval["from"]) <= abs(self.end() - self.interval["from"])]
        return times, download(self.lists["saved"], times.shape, self.code)


def _cut_at_repeated_event(result: OdeResult, events: list[Any], first: float) -> float | None:
    """For `terminal` above 1: the solve ran on, and what came after that occurrence is dropped."""
    assert result.t_events is not None and result.y_events is not None
    endings = [
        (abs(times[limit - 1] - first), times[limit - 1], states[limit - 1])
        for event, times, states in zip(events, result.t_events, result.y_events, strict=True)
        if 1 < (limit := int(getattr(event, "terminal", 0))) <= len(times)
    ]
    if not endings:
        return None
    distance, time, state = min(endings, key=lambda ending: ending[0])
    kept = [abs(times - first) <= distance for times in result.t_events]
    for name in ("t_events", "y_events"):
        result[name] = [values[mask] for values, mask in zip(result[name], kept, strict=True)]
    mask = abs(result.t - first) <= distance
    result.update(t=result.t[mask], y=result.y[:, mask], _last=state)
    return float(time)


def solve_members(
    function: Any,
    interval: dict[str, Any],
    y0: list[Any],
    t_eval: Any,
    dense: bool,
    events: list[Any],
    args: Any,
    options: Options,
) -> OdeResult:
    may_sweep = any(is_array(x) or (isinstance(x, Marked) and x.is_swept) for x in [*args, *y0])
    repeats = any(getattr(event, "terminal", 0) > 1 for event in events)

    def traced(device: _core.Device, is_sweep: bool) -> _EnsembleSolve:
        chosen = options.copy()
        chosen["device"] = device
        return _EnsembleSolve(Tracer(function, y0, args, chosen), interval, t_eval, events, is_sweep)

    def prepare(device: _core.Device) -> Job[tuple[_EnsembleSolve, OdeResult]]:
        solve = traced(device, may_sweep)
        if may_sweep and not solve.sweep.swept:
            is_free = device_for(options.get("device"), args) is None
            solve = traced(_core.Placement(True).device if is_free else device, False)
        if repeats and solve.sweep.swept:
            raise _core.InputError("in a sweep, an event's `terminal` must be True or False")
        return solve.sweep.members or 1, lambda report: (solve, solve.run(report))

    solve, result = run_placed(prepare, options, [*args, *y0], not may_sweep)
    codes, attempts = solve.ending
    end = _cut_at_repeated_event(result, events, interval["from"]) if repeats else None
    if end is not None:
        codes, state = STOPPED, result.pop("_last")
        if t_eval is None:
            result.update(t=np.append(result.t, end), y=np.column_stack([result.y, state]))
    result._conclude(codes, attempts, options["method"])
    if dense:
        result["sol"] = DenseOutput(solve.at, interval["from"], solve.end() if end is None else end)
    return result
