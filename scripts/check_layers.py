"""Checks that a module includes only modules below it, and that only the registry names a back end."""

import re
import sys
from pathlib import Path

LAYERS = "base ir plan codegen device backends exec array ode model io results plot cli".split()

# The module that each public header belongs to.
PUBLIC_HEADERS = {
    "base": ["error", "shape"],
    "device": ["device_info"],
    "exec": ["device", "profiler", "detail/transport"],
    "array": (
        "algorithms array complex control expr fusion indexing kernel linear math multi_array random reduce "
        "sparse stencil table wrapped detail/operands detail/parts detail/storage detail/term"
    ).split(),
    "ode": ["ensemble", "ensemble_options", "events", "method", "observe", "solve", "status", "system"],
    "model": ["model"],
    "io": ["matrix_market", "mpi", "odeint", "separatrix"],
}
OWNERS = {f"separatrix/{name}.hpp": module for module, names in PUBLIC_HEADERS.items() for name in names}


def module_of(path: str) -> str | None:
    folder = path.split("/")[0] if "/" in path else ""
    return OWNERS[path] if folder == "separatrix" else folder if folder in LAYERS else None


def problem_with(source: str, included: str) -> str | None:
    user, used = module_of(source), module_of(included)
    if user is None:
        return "it is in no known module"
    if used is None:
        return None
    if source.startswith("separatrix/") and not included.startswith("separatrix/"):
        return "a public header includes a private one"
    if LAYERS.index(used) > LAYERS.index(user):
        return f"{user} lies below {used}"
    is_foreign_backend = used == "backends" and Path(included).parent not in (
        Path("backends"),
        Path(source).parent,
    )
    if is_foreign_backend and source != "backends/registry.cpp":
        return "only the registry may name a back end"
    return None


def main() -> int:
    root = Path(__file__).parent.parent
    problems = [
        f"{file.relative_to(root)} includes {included}: {problem}"
        for tree in (root / "src", root / "include")
        for file in sorted(tree.rglob("*.[ch]pp"))
        for included in re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.MULTILINE)
        if (problem := problem_with(str(file.relative_to(tree)), included))
    ]
    print("\n".join(problems) or "The layers are in order.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
