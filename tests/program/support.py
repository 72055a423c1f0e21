import csv
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("SEPARATRIX_PROGRAM", ROOT / "build/bin/separatrix")
MODELS = ROOT / "models"
SAMPLES = ROOT / "tests/samples"
LORENZ = MODELS / "lorenz.ode"


@dataclass
class Outcome:
    status: int
    out: str
    errors: str

    @property
    def header(self):
        return next(csv.reader(self.out.splitlines()))

    def text(self, heading):
        return [row[heading] for row in csv.DictReader(self.out.splitlines())]

    def __getitem__(self, heading):
        return np.array(self.text(heading), dtype=float)
