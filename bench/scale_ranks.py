"""Times 1 to N single-threaded MPI ranks, where N is the count of physical cores."""

import json
import math
import os
import subprocess

CORES = len(
    {line for line in subprocess.check_output(["lscpu", "-p=CORE,SOCKET"]).split() if line[:1].isdigit()}
)
MEMBERS = 262_144
SITES_A_RANK = 262_144


def bench(ranks: int, workload: str, size: int, steps: int) -> dict[str, float]:
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "core", "-n", str(ranks)]
    command += [
        "separatrix",
        "bench",
        workload,
        f"--size={size}",
        f"--steps={steps}",
        "--device=cpu",
        "--json",
    ]
    result: dict[str, float] = json.loads(
        subprocess.check_output(command, env={**os.environ, "OMP_NUM_THREADS": "1"})
    )
    return result


print(f"{CORES} physical cores. The ensemble keeps its size, and the lattice grows with the ranks.")
for ranks in (2**k for k in range(CORES.bit_length())):
    ensemble = bench(ranks, "lorenz", MEMBERS, 10_000)
    lattice = bench(ranks, "lattice", round(math.sqrt(ranks * SITES_A_RANK)) ** 2, 500)
    speeds = [1 / ensemble["seconds"] / ranks, lattice["size"] / lattice["seconds"] / ranks]
    if ranks == 1:
        alone, expected = speeds, ensemble["sum_squares"]
    if ensemble["sum_squares"] != expected:
        raise SystemExit(f"{ranks} ranks give other results than one")
    print(
        f"{ranks:3} ranks: lorenz {ensemble['seconds']:.3f} s, {speeds[0] / alone[0]:.0%} efficient; "
        f"lattice {lattice['seconds']:.3f} s, {speeds[1] / alone[1]:.0%} efficient",
        flush=True,
    )
