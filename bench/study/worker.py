"""A row's process. worker.hpp says what passes between us."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from rows import Configuration


class StudyError(Exception):
    pass


class Worker:
    def __init__(self, configuration: Configuration, environment: dict[str, str] | None = None) -> None:
        self.configuration = configuration
        #: The last that was tight enough, from which the next size starts.
        self.tolerance: float | None = None
        self._process: Any = subprocess.Popen(
            configuration.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | configuration.environment | (environment or {}),
        )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def times(self, system: str, size: int, effort: float, runs: int, file: str = "") -> list[float]:
        print(system, size, effort, runs, file, file=self._process.stdin, flush=True)
        times = [float(each) for each in self._process.stdout.readline().split()]
        if len(times) != runs:
            raise StudyError(f"{' '.join(self.configuration.command)} failed on {system} at the size {size}")
        return times

    def result(self, system: str, size: int, effort: float) -> Any:
        """For the coupled systems, this must be the first request at its size."""
        with tempfile.NamedTemporaryFile() as file:
            self.times(system, size, effort, 1, file.name)
            return np.fromfile(file.name)

    def peak_megabytes(self) -> float:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())
        return int(found[1]) * 1024 / 1e6 if found else float("nan")
