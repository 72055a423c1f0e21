"""Models in XPP's .ode format."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._array import Array
from ._operations import term_as
from ._options import Caller, Options, check_names, interval_of
from ._progress import reporting
from ._result import EnsembleResult
from ._sweep import Sweep, device_for
from ._tracing import Trace
from ._types import precision_of, real_numbers

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model:
    """What `read_model` and `parse_model` give."""

    __module__ = "separatrix"

    def __init__(self, parsed: _core.Model) -> None:
        self._parsed = parsed
        #: The names, in file order.
        self.states, self.parameters, self.aux = parsed.states, parsed.parameters, parsed.aux
        for warning in parsed.warnings:
            warnings.warn(warning, stacklevel=3)

    def solve(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        t_span: Sequence[float] | None = None,
        **options: Unpack[Options],
    ) -> EnsembleResult:
        """Solves it as `solve_ensemble` would, with the options in place of the file's.

        Each of `values` replaces a parameter, or a state's initial value, and arrays among them make a sweep.
        Sensitivities are by name. Events and observables may be formulas, or functions of `(t, y)`.
        """
        check_names(options)
        given = {
            name: x if isinstance(x, Array) else real_numbers(name, x) for name, x in (values or {}).items()
        }
        code = precision_of(options.get("dtype", float))
        device = device_for(options.get("device"), list(given.values())) or _core.Device.best()
        states = {name.lower() for name in self.states}
        headings = {name: name + "_0" * (name.lower() in states) for name in given}
        sweep = Sweep({headings[name]: x for name, x in given.items() if x.ndim > 0})
        terms = [
            (name, sweep.term(headings[name], device, code) if x.ndim > 0 else term_as(code, float(x)))
            for name, x in given.items()
        ]
        settings = Caller(Trace(device, code, is_per_member=True), code, ()).for_the_library(
            options, sweep.members
        )
        tracked = [
            key if isinstance(key, str) else self.states[key] for key in options.get("sensitivities", ())
        ]
        recorded = self._parsed.record(
            code, terms, tracked, settings | ({} if t_span is None else interval_of(t_span))
        )
        lists = reporting(options.get("progress"), lambda report: recorded.solve(report, None, []))
        return EnsembleResult(lists, sweep, self.states, self.aux, options)

    def __repr__(self) -> str:
        return f"<Model with the states {self.states} and the parameters {self.parameters}>"


def read_model(path: str | os.PathLike[str]) -> Model:
    """Raises InputError, with the line and column, for anything that is wrong or not supported."""
    return Model(_core.read_model(os.fspath(path)))


def parse_model(text: str, name: str = "model") -> Model:
    """The same from text. `name` stands in errors, and files that the text names are looked for beside it."""
    return Model(_core.parse_model(text, name))
