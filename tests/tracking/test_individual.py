from types import SimpleNamespace

import numpy as np
import pytest

from hmstore.tracking.identity.appearance import Appearance
from hmstore.tracking.identity.individual import Individual


def seen(start, end):
    run = SimpleNamespace(start=start, end=end, stop=end, seconds=1, seat=np.ones(3), appearance=Appearance())
    return Individual(run, SimpleNamespace(time=[]))


@pytest.mark.parametrize("seed", range(20))
def test_runs_that_overlap_are_never_one_face_however_short_the_others(seed):
    rng = np.random.default_rng(seed)
    face = seen(0, rng.integers(0, 3))
    for start, length in zip(rng.integers(0, 12, 40), rng.integers(0, 4, 40), strict=True):
        new = seen(start, start + length)
        clash = any(
            run.start == start or (run.start < start + length and start < run.end) for run in face.runs
        )
        assert face.meets(new) == new.meets(face) == clash
        if not clash:
            face.absorb(new)
