"""Times whole commands on the default device, with their peak memory. Usage: time_sweeps.py SCRATCH_FOLDER"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

OUT = Path(sys.argv[1], "sweep.npy")


def measure(*flags: str) -> tuple[float, float]:
    OUT.unlink(missing_ok=True)
    start = time.perf_counter()
    command = ["separatrix", "run", "models/lorenz.ode", *flags, "--out", str(OUT)]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    said = "".join(process.stderr or [])
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}\n{said}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


if '"cuda:0", "available": true' in subprocess.check_output(["separatrix", "devices", "--json"], text=True):
    times = [measure("--sweep", "r=0.1:50:4194304", "--to", "100")[0] for _ in range(6)][1:]
    print(f"lorenz: median {statistics.median(times):.2f} s, from {min(times):.2f} to {max(times):.2f} s")
    for members in 1 << 12, 1 << 16, 1 << 19, 1 << 22:
        sweep = ["--sweep", f"r=0.1:50:{members}", "--to", "100"]
        choices = {"left to choose": [], "cpu": ["--device", "cpu"], "cuda": ["--device", "cuda"]}
        best = {name: min(measure(*sweep, *flags)[0] for _ in range(2)) for name, flags in choices.items()}
        print(
            f"{members:>11,} members:",
            ", ".join(f"{name} {each:.2f} s" for name, each in best.items()),
            flush=True,
        )

for members in 10**3, 10**7, 3 * 10**7, 10**8:
    seconds, gigabytes = measure("--sweep", f"r=0.1:50:{members}", "--to", "0.1", "--observe", "max(z)")
    print(f"{members:>11,} members: {seconds:6.2f} s, {gigabytes:.2f} GB of memory", flush=True)
