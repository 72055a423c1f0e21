"""Runs a job that nobody has placed on the CPU, unless that proves slower than starting a GPU."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from . import _core
from ._options import Options
from ._progress import Report, reporting
from ._sweep import device_for

T = TypeVar("T")
#: The count of members or sites, and the function that solves them.
Job = tuple[int, Callable[[Report | None], T]]


class _MovedError(Exception):
    pass


def run_placed(
    prepare: Callable[[_core.Device], Job[T]], options: Options, values: Sequence[Any], is_lone_member: bool
) -> T:
    progress = options.get("progress")
    device = device_for(options.get("device"), values)
    # Approximations would make the results depend on the choice.
    if device is not None or options.get("math") == "fast":
        return reporting(progress, prepare(device or _core.Device.best())[1])
    placement = _core.Placement(is_lone_member)
    width, solve = prepare(placement.device)

    def solve_or_move(report: Report | None) -> T:
        def watch(fraction: float) -> object:
            nonlocal solve
            if placement.moves(fraction, width):
                # The function may read Arrays that tie it to the CPU.
                with contextlib.suppress(_core.InputError):
                    solve = prepare(placement.device)[1]
                    raise _MovedError
            return report and report(fraction)

        try:
            return solve(watch)
        except _MovedError:
            return solve(report)

    return reporting(progress, solve_or_move)
