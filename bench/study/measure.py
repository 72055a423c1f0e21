"""Checks each row's results, and times it."""

import contextlib
import functools
import hashlib
import json
import math
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from records import STEPS, Point, Process
from rows import HAND, Configuration, Row, openmp
from worker import StudyError, Worker

# Few enough for single precision to keep up, and more than any tile takes at once. Counts are multiples of 8.
CHECKED_STEPS = 24
TOLERANCE = 1e-8
SUMS_OF_SQUARES = {"lorenz": 72330.46452401072, "chain": 14000.029026568503, "lattice": 30.484470005114208}
X_AT_THE_LAST_R = -6.450579147319
# An adaptive run cannot be shortened.
MOST_ADAPTIVE = {"gpu": 1 << 20, "cpu": 1 << 18}


class Judge:
    """Boost.odeint on the CPU is the reference, once it has given the workloads' known values."""

    def __init__(self, programs: Path) -> None:
        self._odeint = openmp(programs).configurations[0]
        self._digests: dict[tuple[str, int, float], str] = {}
        self.solved = functools.cache(self._solve)
        for system, expected in SUMS_OF_SQUARES.items():
            np.testing.assert_allclose(np.sum(self.solved(system, 1024, 100) ** 2), expected, rtol=1e-9)
        np.testing.assert_allclose(self.solved("adaptive", 2, 1e-12)[-1], X_AT_THE_LAST_R, atol=1e-9)

    def _solve(self, system: str, size: int, effort: float) -> Any:
        with Worker(self._odeint) as worker:
            return worker.result(system, size, effort)

    def error(self, system: str, result: Any) -> float:
        reference = self.solved(system, len(result), 1e-11 if system == "adaptive" else CHECKED_STEPS)
        return float(np.abs(result - reference).max())

    def check(self, row: Row, worker: Worker, system: str, size: int, effort: float) -> float:
        result = worker.result(system, size, effort)
        error = self.error(system, result) if len(result) == size else math.inf
        if not error <= (1e-3 if row.kind == "single" else 1e-6 if system == "adaptive" else 1e-9):
            raise StudyError(f"{row.name} is wrong by {error} on {system} at the size {size}")
        digest = hashlib.sha256(result).hexdigest()
        if row.kind in ("fused", "partitioned") and digest != self._digests.setdefault(
            (system, size, effort), digest
        ):
            raise StudyError(f"{row.name} has other bits than our other rows on {system} at the size {size}")
        return error


def _equal_tolerance(judge: Judge, row: Row, worker: Worker, size: int) -> tuple[float, float]:
    """On a CPU, the tolerance is tightened until the error is no larger than odeint's."""
    most = (
        judge.error("adaptive", judge.solved("adaptive", size, TOLERANCE))
        if row.device == "cpu"
        else math.inf
    )
    tolerance = worker.tolerance or TOLERANCE
    while (
        error := judge.check(row, worker, "adaptive", size, tolerance)
    ) > most and tolerance > TOLERANCE / 10:
        tolerance *= 0.9
    worker.tolerance = tolerance
    return tolerance, error


def _affordable_steps(worker: Worker, system: str, size: int, seconds: float) -> tuple[int, float]:
    """With their time: about `seconds`, or up to four times that if it allows all the steps."""
    steps, taken = CHECKED_STEPS, worker.times(system, size, CHECKED_STEPS, 1)[0]
    # In a short run, what is done once looks like a part of every step.
    while steps < STEPS:
        affordable = steps * seconds / taken
        wanted = STEPS if 4 * affordable >= STEPS else int(affordable) // 8 * 8
        if wanted < min(2 * steps, STEPS):
            break
        steps, taken = wanted, worker.times(system, size, wanted, 2)[1]
    return steps, taken


def _time(judge: Judge, row: Row, worker: Worker, system: str, size: int, seconds: float) -> Point:
    if system == "adaptive":
        effort, error = _equal_tolerance(judge, row, worker, size)
        scale, times = 1.0, worker.times(system, size, effort, 3)
    else:
        error = judge.check(row, worker, system, size, CHECKED_STEPS)
        # Fresh memory for the results costs as much as tens of fused steps.
        effort, taken = _affordable_steps(worker, system, size, seconds * max(size >> 19, 1))
        scale, times = STEPS / effort, [taken, *worker.times(system, size, effort, 2)]
    if more := min(8, int(2 * seconds / max(times))) // 2 * 2:
        times += worker.times(system, size, effort, more)
    runs = " ".join(f"{each:.4g}" for each in times)
    median = scale * statistics.median(times)
    return Point(
        row.device, row.name, system, size, row.kind, worker.configuration.name, effort, median, error, runs
    )


def measure_curve(judge: Judge, row: Row, system: str, sizes: list[int], seconds: float) -> list[Point]:
    if system == "shuffled":
        sizes = sizes[-1:]
    sizes = [size for size in sizes if system != "adaptive" or size <= MOST_ADAPTIVE[row.device]]
    sizes = [size for size in sizes if (row.name, system) != (HAND, "lattice") or size >= 4096]
    points: list[Point] = []
    for configuration in row.configurations:
        if system in configuration.systems:
            with Worker(configuration) as worker:
                points += [
                    _time(judge, row, worker, system, size, seconds)
                    for size in sizes
                    if size <= configuration.largest
                ]
    return [
        min((point for point in points if point.size == size), key=lambda point: point.seconds)
        for size in sizes
    ]


def _gpu_megabytes() -> float:
    if not shutil.which("nvidia-smi"):
        return math.nan
    used = subprocess.check_output(["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"])
    return sum(map(float, used.split())) * 2**20 / 1e6


@functools.cache
def _build_seconds(commands: Path, source: str) -> float:
    """It compiles the source again, as the build did."""
    with contextlib.suppress(FileNotFoundError, StopIteration):
        entry = next(each for each in json.loads(commands.read_text()) if each["file"].endswith(source))
        start = time.perf_counter()
        subprocess.run(entry["command"], shell=True, cwd=entry["directory"], check=True)
        return time.perf_counter() - start
    return math.nan


def measure_process(row: Row, point: Point, programs: Path) -> Process:
    configuration = next(each for each in row.configurations if each.name == point.configuration)
    build = sum(
        (_build_seconds(programs.parent / "compile_commands.json", source) for source in row.sources), 0.0
    )
    idle = _gpu_megabytes() if row.device == "gpu" else math.nan
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with Worker(
            configuration, {"SEPARATRIX_CACHE": folder, "CUDA_CACHE_DISABLE": "1", "POCL_CACHE_DIR": folder}
        ) as worker:
            first = worker.times(point.system, point.size, point.effort, 1, f"{folder}/result")[0]
            answered = time.perf_counter()
            memory = worker.peak_megabytes(), _gpu_megabytes() - idle if row.device == "gpu" else math.nan
            start += time.perf_counter() - answered
        seconds = time.perf_counter() - start
    compiling = max(first - statistics.median(map(float, point.runs.split())), 0.0)
    return Process(
        row.device, row.name, point.system, point.size, point.effort, build, compiling, seconds, *memory
    )


def measure_ceilings(configuration: Configuration, is_gpu: bool) -> dict[str, float]:
    """Fused multiply-adds a second, and the bytes read and written by a copy."""
    operations, steps, elements = (1 << 24, 20_000, 1 << 27) if is_gpu else (96 * 1024, 50_000, 1 << 26)
    with Worker(configuration) as worker:
        return {
            "operations": operations * steps / min(worker.times("arithmetic", operations, steps, 5)),
            "bytes": 16 * elements * 4 / min(worker.times("copy", elements, 4, 4)),
        }
