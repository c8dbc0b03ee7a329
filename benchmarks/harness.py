"""What the benchmarks share. Each `bench_*.py` has `rows(scale)`, which yields a `Row` per comparison."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
sys.path.append(str(SHARED / "baseline"))
sys.dont_write_bytecode = True

#: The sizes of input, as multiples of the usual one.
SCALES = {"small": 0.1, "usual": 1.0, "large": 10.0}


@dataclass
class Row:
    """Seconds that hmstore and its peer took for one task, and the ratio that hmstore must reach."""

    task: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: float | None = None
    note: str = ""


def timed(
    work: Callable[[], object], *, repeat: int = 1, clock: Callable[[], float] = time.process_time
) -> float:
    """The shortest of several runs, in CPU seconds unless another clock is given."""
    times = []
    for _ in range(repeat):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)
