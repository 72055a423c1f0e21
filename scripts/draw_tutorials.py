"""Runs the commands in docs/tutorials.md and draws its pictures. It needs Matplotlib, and `make` first."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parent.parent


def bifurcation(axes: Any, columns: Any) -> None:
    axes.plot(columns[1], columns[6:46].T, ",k", alpha=0.4)
    axes.set(xlabel="c", ylabel="maxima of x")


def lyapunov(axes: Any, columns: Any) -> None:
    sigma, r, exponent = (columns[k].reshape(len(set(columns[1])), -1) for k in (1, 2, 7))
    mesh = axes.pcolormesh(r, sigma, exponent, cmap="RdBu_r", vmin=-3, vmax=3)
    axes.figure.colorbar(mesh, label="largest Lyapunov exponent")
    axes.set(xlabel="r", ylabel="sigma")


def curves(axes: Any, name: str, columns: Any, values: Any) -> None:
    for each in sorted(set(columns[1])):
        axes.plot(columns[2][columns[1] == each], values[columns[1] == each], label=f"{name} = {each:g}")
    axes.legend()


def firing(axes: Any, columns: Any) -> None:
    curves(axes, "d", columns, np.nan_to_num(1000 / columns[6]))
    axes.set(xlabel="current", ylabel="spikes a second")


def kinetics(axes: Any, columns: Any) -> None:
    curves(axes, "k2", columns, columns[7])
    axes.set(xlabel="k1", ylabel="peak of b", xscale="log", yscale="log")


def main() -> None:
    commands = re.findall(r"^separatrix .*", (ROOT / "docs/tutorials.md").read_text(), re.MULTILINE)
    drawings: list[Callable[[Any, Any], None]] = [bifurcation, lyapunov, firing, kinetics]
    environment = {**os.environ, "PATH": f"{ROOT}/build/bin:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "models").symlink_to(ROOT / "models")
        for command, draw in zip(commands, drawings, strict=True):
            subprocess.run(command, shell=True, cwd=folder, env=environment, check=True)
            columns = np.genfromtxt(Path(folder, f"{draw.__name__}.csv"), delimiter=",", skip_header=1).T
            figure = Figure(figsize=(7, 4), layout="constrained")
            draw(figure.subplots(), columns)
            figure.savefig(ROOT / f"docs/{draw.__name__}.png", dpi=100)


if __name__ == "__main__":
    main()
