"""Who takes part in the study, and how each is run."""

import importlib.util
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PAPERS_SYSTEMS = ("lorenz", "chain", "lattice")
SYSTEMS = (*PAPERS_SYSTEMS, "adaptive")

OPENMP, THRUST, HAND, JAX = "odeint + OpenMP", "odeint + Thrust", "Hand-fused", "JAX"
CUDA, OPENCL, CPU = "Separatrix, CUDA", "Separatrix, OpenCL", "Separatrix"


@dataclass(frozen=True)
class Configuration:
    """One way to run a row. At each size the quickest counts."""

    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    systems: tuple[str, ...] = (*SYSTEMS, "shuffled")
    largest: int = 1 << 30


@dataclass(frozen=True)
class Row:
    #: "gpu" or "cpu".
    device: str
    name: str
    #: "fused", "single", "partitioned" and "untraced" are ours. The peers are "library" and "hand".
    kind: str
    configurations: list[Configuration]
    systems: tuple[str, ...] = PAPERS_SYSTEMS
    #: What is compiled beforehand.
    sources: tuple[str, ...] = ()


def list_devices(programs: Path) -> list[dict[str, Any]]:
    listed = json.loads(subprocess.check_output([programs / "separatrix", "devices", "--json"]))
    return [device for device in listed if device["available"]]


def _ours(programs: Path, device: str, name: str, spec: str, is_first: bool) -> Iterator[Row]:
    def row(
        label: str, kind: str, worker: str, *arguments: str, systems: tuple[str, ...] = PAPERS_SYSTEMS
    ) -> Row:
        command = [str(programs / f"study_{worker}"), spec, *arguments]
        return Row(device, label, kind, [Configuration("", command)], systems, (f"study/{worker}.cpp",))

    yield row(name, "fused", "fused", "f64", systems=SYSTEMS + ("shuffled",) * (name == CUDA))
    yield row(f"odeint on {name}", "untraced", "untraced")
    if is_first:
        yield row(f"{name}, f32", "single", "fused", "f32")
        if device == "gpu":
            yield row(f"{name}, f32, fast", "single", "fused", "fast")


def _partitioned(programs: Path, device: str, names: list[str]) -> Iterator[Row]:
    """With too few devices, one is named several times."""
    lists = [[names[k % len(names)] for k in range(count)] for count in (2, 3)]
    for each in lists + [[names[0], "cpu"]] * (device == "gpu"):
        spec = ",".join(each)
        configuration = Configuration("", [str(programs / "study_fused"), spec, "f64"])
        systems = ("lorenz",) if each[-1] == "cpu" != each[0] else PAPERS_SYSTEMS
        yield Row(device, spec, "partitioned", [configuration], systems)


def _viennacl(programs: Path, device: str) -> Row:
    command = [str(programs / "study_viennacl"), device]
    formats = [
        Configuration("CSR", [*command, "csr"]),
        Configuration("ELL", [*command, "ell"], {}, ("lattice",)),
    ]
    return Row(device, "odeint + ViennaCL", "library", formats, sources=("peers/viennacl.cpp",))


def _jax(device: str) -> Row:
    command = [sys.executable, str(Path(__file__).parent / "peers/with_jax.py")]
    settings = {
        "JAX_PLATFORMS": "cuda" if device == "gpu" else "cpu",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    # Unrolling a stencil would multiply its work.
    loops = [
        Configuration("", [*command, "1"], settings),
        Configuration("8 steps unrolled", [*command, "8"], settings, ("lorenz",)),
    ]
    return Row(
        device, JAX, "library", loops, SYSTEMS if importlib.util.find_spec("diffrax") else PAPERS_SYSTEMS
    )


def openmp(programs: Path) -> Row:
    command = [str(programs / "study_openmp")]
    threads = [
        Configuration("", command),
        Configuration("one thread", command, {"OMP_NUM_THREADS": "1"}, ("chain", "lattice"), 16_384),
    ]
    return Row("cpu", OPENMP, "library", threads, SYSTEMS, ("peers/odeint_openmp.cpp",))


def _candidates(programs: Path) -> Iterator[Row]:
    devices = list_devices(programs)

    def named(back_end: str, is_gpu: bool) -> list[str]:
        return [
            each["name"] for each in devices if each["name"].startswith(back_end) and each["gpu"] == is_gpu
        ]

    cuda, opencl = named("cuda", True), named("opencl", True)
    if cuda:
        yield from _ours(programs, "gpu", CUDA, cuda[0], True)
        sources = ("peers/hand_fused_ensembles.cu", "peers/hand_fused_coupled.cu")
        yield Row(
            "gpu", HAND, "hand", [Configuration("", [str(programs / "study_hand_fused")])], SYSTEMS, sources
        )
        thrust = [Configuration("", [str(programs / "study_thrust")])]
        yield Row(
            "gpu", THRUST, "library", thrust, (*PAPERS_SYSTEMS, "shuffled"), ("peers/odeint_thrust.cu",)
        )
        yield _jax("gpu")
    if opencl:
        yield from _ours(programs, "gpu", OPENCL, opencl[0], not cuda)
        yield _viennacl(programs, "gpu")
    yield from _partitioned(programs, *(("gpu", cuda or opencl) if cuda or opencl else ("cpu", ["cpu"])))
    # A shared host's speed drifts, so rows that are compared are neighbours.
    yield openmp(programs)
    yield from _ours(programs, "cpu", CPU, "cpu", True)
    yield _jax("cpu")
    if on_the_cpu := named("opencl", False):
        yield from _ours(programs, "cpu", OPENCL, on_the_cpu[0], False)
        yield _viennacl(programs, "cpu")


def present_rows(programs: Path) -> Iterator[Row]:
    for row in _candidates(programs):
        is_there = (
            importlib.util.find_spec("jax")
            if row.name == JAX
            else Path(row.configurations[0].command[0]).exists()
        )
        if is_there:
            yield row
        else:
            print(f"{row.name} on the {row.device.upper()} is not installed or not built, and is skipped.")
