"""Says what each workload's longest kernel waits for on CUDA, from Nsight Compute's counters."""

import argparse
import csv
import re
import subprocess
import tempfile
from pathlib import Path

# The size, and the steps or the tolerance.
WORKLOADS = {
    "lorenz": (1 << 22, 1000),
    "chain": (1 << 22, 64),
    "lattice": (1 << 22, 24),
    "adaptive": (1 << 20, 1e-8),
}
DURATION = "gpu__time_duration.sum"
COUNTERS = {
    "ns": DURATION,
    "Hz": "sm__cycles_elapsed.avg.per_second",
    "FP64 pipe, %": "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "FP64 warp instructions": "sm__inst_executed_pipe_fp64.sum",
    "all warp instructions": "sm__inst_executed.sum",
    "shared memory and L1, %": "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed",
    "memory, %": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "active cycles, %": "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
    "lanes at work": "smsp__thread_inst_executed_per_inst_executed.ratio",
    "warps on a unit": "sm__warps_active.avg.per_cycle_active",
    "registers": "launch__registers_per_thread",
}
STALLS = r"smsp__average_warps_issue_stalled_(.*)_per_issue_active"


def longest_launch(worker: Path, request: str) -> dict[str, str]:
    metrics = ",".join([*COUNTERS.values(), f"regex:{STALLS}.ratio"])
    with tempfile.NamedTemporaryFile("r") as log:
        flags = ["--clock-control=none", "--csv", "--page=raw", "--print-units=base", "--launch-count=24"]
        subprocess.run(
            ["ncu", *flags, "--metrics", metrics, "--log-file", log.name, worker, "cuda", "f64"],
            input=request,
            text=True,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        _units, *launches = csv.DictReader(line for line in log if line.startswith('"'))
    return max(launches, key=lambda launch: number(launch[DURATION]))


def number(text: str) -> float:
    return float(text.replace(",", ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin")
    worker = parser.parse_args().programs / "study_fused"
    for name, (size, effort) in WORKLOADS.items():
        launch = longest_launch(worker, f"{name} {size} {effort} 1\n")
        stalls = {found[1]: number(launch[key]) for key in launch if (found := re.match(STALLS, key))}
        worst = sorted(stalls.items(), key=lambda stall: -stall[1])[:5]
        print(f"{name}:", "; ".join(f"{label} {number(launch[key]):.4g}" for label, key in COUNTERS.items()))
        print(
            "  stalls:",
            ", ".join(f"{why} {each / sum(stalls.values()):.0%}" for why, each in worst),
            flush=True,
        )


if __name__ == "__main__":
    main()
