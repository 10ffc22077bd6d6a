"""Peak memory does not grow with the number of samples."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row

_PROGRAM = """
import re, sys
from graphcert import Noise, Smoothed, load, models
train, test = load(sys.argv[1]).split()
smoothed = Smoothed(models.WL().fit(train), Noise.uniform(flip=0.02))
smoothed.certify(test[0], samples=int(sys.argv[2]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def rows(data: Path) -> Iterator[Row]:
    def peak(samples: int) -> float:
        command = [sys.executable, "-c", _PROGRAM, str(data / "MUTAG"), str(samples)]
        return int(subprocess.check_output(command)) / 1024

    peak(1)  # Compiling takes memory of its own.
    many, few = peak(10_000_000), peak(100_000)
    yield Row("Peak memory, N = 1e7 / 1e5", f"{many:.0f} MB", f"{few:.0f} MB", many / few, "<= 1.1")
