"""The study's raw data, and its files."""

import csv
import json
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path
from typing import Any

STEPS = 10_000


@dataclass
class Point:
    device: str
    row: str
    system: str
    size: int
    kind: str
    configuration: str
    #: The steps in a run, or the tolerance.
    effort: float
    #: The median, scaled to the paper's 10,000 steps.
    seconds: float
    #: The largest difference from the reference.
    error: float
    #: Each run's seconds, as measured.
    runs: str


@dataclass
class Process:
    """One that starts with no kernel cache, sets up, solves once and reads the result."""

    device: str
    row: str
    system: str
    size: int
    effort: float
    build_seconds: float
    #: What the first solve takes beyond a warm one.
    compile_seconds: float
    seconds: float
    host_megabytes: float
    gpu_megabytes: float


@dataclass
class Records:
    #: By device: its description, and its ceilings in operations and in bytes a second.
    machine: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: By their first four fields.
    points: dict[tuple[Any, ...], Point] = field(default_factory=dict)
    processes: dict[tuple[Any, ...], Process] = field(default_factory=dict)

    def add(self, record: Point | Process) -> None:
        table: dict[Any, Any] = self.points if isinstance(record, Point) else self.processes
        table[astuple(record)[:4]] = record

    def curve(self, device: str, row: str, system: str) -> dict[int, float]:
        return {
            key[3]: point.seconds
            for key, point in sorted(self.points.items())
            if key[:3] == (device, row, system)
        }

    def rows(self, device: str) -> dict[str, str]:
        """Their kinds, by name."""
        return {point.row: point.kind for point in self.points.values() if point.device == device}

    def save(self, folder: Path) -> None:
        (folder / "machine.json").write_text(json.dumps(self.machine, indent=2) + "\n")
        for name, kind, table in ("times", Point, self.points), ("processes", Process, self.processes):
            with (folder / f"{name}.csv").open("w") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(column.name for column in fields(kind))
                writer.writerows(
                    [f"{x:.5g}" if isinstance(x, float) else x for x in astuple(each)]
                    for each in table.values()
                )

    @staticmethod
    def load(folder: Path) -> "Records":
        if not (folder / "machine.json").exists():
            return Records()
        records = Records(json.loads((folder / "machine.json").read_text()))
        for name, kind in ("times", Point), ("processes", Process):
            for line in csv.DictReader((folder / f"{name}.csv").read_text().splitlines()):
                records.add(kind(*(column.type(line[column.name]) for column in fields(kind))))
        return records
