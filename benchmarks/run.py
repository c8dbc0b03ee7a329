"""Print the table of benchmarks: python benchmarks/run.py [NAME ...] [--size small|usual|large]"""

from __future__ import annotations

import argparse
import importlib
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
from harness import SCALES, Row

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")


def line(row: Row, peak: int) -> str:
    ratio = row.theirs / row.ours if row.theirs else None
    verdict = f"{row.target:g}x {'met' if ratio >= row.target else 'MISSED'}" if row.target and ratio else ""
    theirs = [f"{row.theirs:.3g} s", f"{ratio:,.1f}x"] if ratio else ["", ""]
    cells = [row.task, f"{row.ours:.3g} s", row.peer, *theirs, verdict, f"{peak / 1e6:,.0f} MB", row.note]
    return f"| {' | '.join(cells)} |"


def measure(name: str, scale: float) -> None:
    """Print one benchmark's rows, each with this process's peak memory since the row before."""
    process, peak = psutil.Process(), [0]

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    for row in importlib.import_module(f"bench_{name}").rows(scale):
        print(line(row, peak[0]), flush=True)
        peak[0] = process.memory_info().rss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--size", choices=SCALES, default="usual")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        measure(options.names[0], SCALES[options.size])
        return 0
    print("| task | hmstore | peer | its time | ratio | target | peak memory, peer included | note |")
    print("|---" * 8 + "|", flush=True)
    command = [sys.executable, __file__, "--child", "--size", options.size]
    runs = [subprocess.run([*command, name], env=os.environ | ONE_THREAD) for name in options.names or NAMES]
    return max(run.returncode for run in runs)


if __name__ == "__main__":
    sys.exit(main())
