"""The paper's figures: time and relative time against size, and scaling over partitions."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from records import Records
from rows import CPU, CUDA, JAX, OPENCL, OPENMP, PAPERS_SYSTEMS, SYSTEMS, THRUST

STYLES = {"fused": "o-", "single": ".:", "untraced": "v-.", "library": "s--", "hand": "x-"}


def _draw(axes: Any, curve: dict[int, float], style: str, **options: Any) -> None:
    if curve:
        axes.plot(list(curve), list(curve.values()), style, markersize=4, **options)


def _ratios(above: dict[int, float], below: dict[int, float]) -> dict[int, float]:
    return {size: above[size] / below[size] for size in above if size in below}


def _save(figure: Figure, file: Path) -> None:
    for axes in figure.axes:
        axes.set_xscale("log")
        axes.set_xlabel("N")
        axes.grid(alpha=0.3)
    figure.savefig(file, dpi=90)


def _system(records: Records, system: str, file: Path) -> None:
    devices = [device for device in ("cpu", "gpu") if records.rows(device)]
    figure = Figure(figsize=(12, 4 * len(devices)), layout="constrained")
    for device, (times, relative) in zip(
        devices, figure.subplots(len(devices), 2, squeeze=False), strict=True
    ):
        kinds = {row: kind for row, kind in records.rows(device).items() if kind in STYLES}
        curves = {row: records.curve(device, row, system) for row in kinds}
        present = [row for row in (OPENMP, THRUST, JAX, *curves) if curves.get(row)]
        if not present:
            continue
        labels = {row: "diffrax" if (row, system) == (JAX, "adaptive") else row for row in curves}
        for k, (row, curve) in enumerate(curves.items()):
            _draw(times, curve, STYLES[kinds[row]], color=f"C{k}")
            _draw(
                relative,
                _ratios(curve, curves[present[0]]),
                STYLES[kinds[row]],
                color=f"C{k}",
                label=labels[row],
            )
        times.set(yscale="log", ylabel="seconds")
        times.set_title(f"{system} on {records.machine[device]['description']}", loc="left")
        relative.set(yscale="log", ylabel=f"time over that of {labels[present[0]]}")
        relative.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    _save(figure, file)


def _scaling(records: Records, file: Path) -> None:
    lists = [
        (device, row)
        for device in records.machine
        for row, kind in records.rows(device).items()
        if kind == "partitioned"
    ]
    if not lists:
        return
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    for system, axes in zip(PAPERS_SYSTEMS, figure.subplots(1, 3, sharey=True), strict=True):
        for k, (device, row) in enumerate(lists):
            whole = CPU if device == "cpu" else CUDA if row.startswith("cuda") else OPENCL
            _draw(
                axes,
                _ratios(records.curve(device, whole, system), records.curve(device, row, system)),
                "o-",
                color=f"C{k}",
                label=row,
            )
        axes.axhline(1, color="gray", linewidth=1)
        axes.set_title(system)
    figure.axes[0].set(ylabel="speed over that of one partition", ylim=(0, None))
    figure.axes[0].legend()
    _save(figure, file)


def draw_figures(records: Records, folder: Path) -> None:
    for system in SYSTEMS:
        if any(point.system == system for point in records.points.values()):
            _system(records, system, folder / f"{system}.png")
    _scaling(records, folder / "partitions.png")
