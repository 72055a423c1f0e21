"""Measures Separatrix and its peers on the devices that are here, and writes tables, figures and raw data.

What the folder already holds is kept unless it is measured again, so the study can be made in parts.
"""

import argparse
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

from measure import Judge, measure_ceilings, measure_curve, measure_process
from records import Records
from rows import HAND, OPENMP, SYSTEMS, Row, list_devices, present_rows
from tables import number, write_tables
from worker import StudyError

BUILD = Path(__file__).resolve().parents[2] / "build"
SIZES = [256 * 4**k for k in range(8)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=BUILD / "study")
    parser.add_argument(
        "--rows", default="", metavar="REGEX", help="those in whose 'gpu NAME' or 'cpu NAME' it is found"
    )
    parser.add_argument(
        "--systems", nargs="+", default=[*SYSTEMS, "shuffled"], choices=[*SYSTEMS, "shuffled"]
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, choices=SIZES, metavar="N")
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="about how long one run lasts, up to N = 2^19"
    )
    parser.add_argument(
        "--warm-only", action="store_true", help="leave out building, whole processes and memory"
    )
    parser.add_argument("--redraw", action="store_true", help="measure nothing")
    parser.add_argument("--programs", type=Path, default=BUILD / "bin")
    return parser.parse_args()


def describe_machine(records: Records, programs: Path) -> None:
    for device in reversed(list_devices(programs)):
        if device["gpu"]:
            records.machine.setdefault("gpu", {})["description"] = device["description"]
        elif device["name"] == "cpu":
            records.machine.setdefault("cpu", {})["description"] = (
                f"{device['description']}, {device['compute_units']} threads"
            )


def raise_ceilings(facts: dict[str, Any], row: Row) -> None:
    """A shared host has slow spells, so the best counts."""
    for name, rate in measure_ceilings(row.configurations[0], row.device == "gpu").items():
        facts[name] = max(rate, facts.get(name, 0))


def measure_row(records: Records, judge: Judge, row: Row, options: argparse.Namespace) -> None:
    for system in (each for each in row.systems if each in options.systems):
        if row.name in (HAND, OPENMP):
            raise_ceilings(records.machine[row.device], row)
        points = measure_curve(judge, row, system, sorted(options.sizes), options.seconds)
        print(f"{row.device} {row.name}, {system}:", *(number(point.seconds) for point in points), flush=True)
        for point in points:
            records.add(point)
        if points and system in SYSTEMS and row.kind != "partitioned" and not options.warm_only:
            records.add(measure_process(row, points[-1], options.programs))
        records.save(options.folder)


def measure(records: Records, options: argparse.Namespace) -> list[str]:
    """Gives the failures. A row that is wrong is timed no further."""
    describe_machine(records, options.programs)
    judge, failures = Judge(options.programs), []
    for row in present_rows(options.programs):
        try:
            if re.search(options.rows, f"{row.device} {row.name}"):
                measure_row(records, judge, row, options)
        except StudyError as failure:
            failures.append(f"error: {failure}")
    return failures


def main() -> None:
    options = parse_arguments()
    options.folder.mkdir(parents=True, exist_ok=True)
    records = Records.load(options.folder)
    failures = [] if options.redraw else measure(records, options)
    tables = write_tables(records)
    (options.folder / "README.md").write_text(tables)
    print(f"\n{tables}\nThe tables and the data are in {options.folder}.")
    if importlib.util.find_spec("matplotlib"):
        from figures import draw_figures

        draw_figures(records, options.folder)
    else:
        print("No Matplotlib: the figures are skipped.")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
