"""Times 1 to N single-threaded MPI ranks, where N is the count of physical cores."""

import json
import math
import os
import subprocess

CORES = len(
    {line for line in subprocess.check_output(["lscpu", "-p=CORE,SOCKET"]).split() if line[:1].isdigit()}
)
SIZE = 262_144


def bench(ranks: int, workload: str, size: int, steps: int, together: bool = True) -> dict[str, float]:
    """If the ranks do not work together, each solves the whole problem, and this gives the slowest."""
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
    settings = {"OMP_NUM_THREADS": "1", "SEPARATRIX_MPI": str(int(together))}
    lines = subprocess.check_output(command, env=os.environ | settings).splitlines()
    results: list[dict[str, float]] = [json.loads(line) for line in lines]
    return max(results, key=lambda result: result["seconds"])


def speed_of_a_rank(result: dict[str, float], ranks: int) -> float:
    return result["size"] / result["seconds"] / ranks


print(f"{CORES} physical cores. The ensemble keeps its size, and the lattice grows with the ranks.")
print("In brackets: as many processes that share nothing but the machine, each with a rank's part.")
for workload, steps in ("lorenz", 10_000), ("lattice", 400):
    alone = bench(1, workload, SIZE, steps)
    print(f"{workload},  1 rank:  {alone['seconds']:.3f} s")
    for ranks in (2**k for k in range(1, CORES.bit_length())):
        is_weak = workload == "lattice"
        shared = bench(ranks, workload, round(math.sqrt(ranks * SIZE)) ** 2 if is_weak else SIZE, steps)
        if not is_weak and shared["sum_squares"] != alone["sum_squares"]:
            raise SystemExit(f"{ranks} ranks give other results than one")
        apart = bench(ranks, workload, SIZE if is_weak else SIZE // ranks, steps, together=False)
        print(
            f"{workload}, {ranks:2} ranks: {shared['seconds']:.3f} s, "
            f"{speed_of_a_rank(shared, ranks) / speed_of_a_rank(alone, 1):.0%} efficient "
            f"({speed_of_a_rank(apart, 1) / speed_of_a_rank(alone, 1):.0%})",
            flush=True,
        )
