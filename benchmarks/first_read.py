"""Time the reading of a file as a user first meets it: in a fresh process."""

import subprocess
import sys
from pathlib import Path

#: A first read may take so many times as long as its peer's, or so many seconds.
SLOWER, ANYWAY = 1.5, 0.05
SCRIPT = """
import gc, pathlib, sys, time
{imports}
path = pathlib.Path(sys.argv[1])
gc.collect()
start = time.process_time()
{call}
print(time.process_time() - start)
"""


def first_read(call: str, path: Path, imports: str) -> float:
    """The CPU seconds of a call that is the first of its process, imports aside; the least of three."""
    script = SCRIPT.format(call=call, imports=imports)
    return min(float(subprocess.check_output([sys.executable, "-c", script, path])) for _ in range(3))


def target(theirs: float) -> float:
    """The ratio to reach beside a peer that takes so many seconds."""
    return round(theirs / max(SLOWER * theirs, ANYWAY), 2)
