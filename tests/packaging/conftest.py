import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SEPARATRIX_PROGRAM", ROOT / "build/bin/separatrix")).parents[1]


class User:
    """Works in a folder outside the checkout, which has a copy of the consumer."""

    root, build = ROOT, BUILD

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "tests/consumer", folder, dirs_exist_ok=True)

    def run(self, *command, **variables):
        environment = {name: x for name, x in os.environ.items() if name != "PYTHONPATH"} | variables
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def sweeps(self, *command, **variables):
        assert self.run(*command, **variables) == "0.367879\n"

    def build_with_cmake(self, compiler, *definitions):
        if not shutil.which(compiler):
            pytest.skip(f"no {compiler}")
        self.run("cmake", "-GNinja", "-S.", "-Bout", f"-DCMAKE_CXX_COMPILER={compiler}", *definitions)
        self.run("cmake", "--build", "out")
        self.sweeps("out/sweep")

    def use_in_a_fresh_environment(self, requirement):
        self.run(self.setting("Python_EXECUTABLE") or "python3", "-m", "venv", "fresh")
        self.run("fresh/bin/pip", "install", "--no-compile", requirement)
        self.sweeps("fresh/bin/python", "sweep.py")
        assert "cpu" in self.run("fresh/bin/separatrix", "devices")

    def setting(self, name):
        found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)
        return found and found[1]


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)
