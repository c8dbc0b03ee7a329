"""Who stays, from runs that are made up."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hmstore.tracking.identity.appearance import Appearance
from hmstore.tracking.identity.company import Company
from hmstore.tracking.identity.cuts import Cuts
from hmstore.tracking.identity.individual import Individual
from hmstore.tracking.identity.runs import Run, Setting

FPS, SIZE = 10, (640, 480)


def picture(seed, shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def run(start, stop, x, who=None):
    time, appearance = np.arange(start, stop) / FPS, Appearance()
    if who is not None:
        appearance.add_thumbnail(picture(who, (16, 16, 3)))
    steps = np.random.default_rng([start, x]).normal(size=(2, len(time)))
    places, life = np.array([[x, 240.0, 100.0]]), np.full((5, 2), 0.01)
    return Run(None, start, time, time[:1], places, appearance, 9, 9, 20, life, *steps, np.zeros(0))


def cuts_in(pictures):
    cuts, display = Cuts(), SimpleNamespace(reduced=SIZE)
    frames = list(cuts.noting(SimpleNamespace(luma=luma, display=display, scale=1) for luma in pictures))
    return cuts, frames


def company(runs, pictures):
    cuts, frames = cuts_in(pictures)
    time = list(np.arange(len(frames)) / FPS)
    return Company(runs, Setting(Path("a.mp4"), frames[0], time, cuts, runs), 2)


@pytest.mark.parametrize(("x", "who", "count"), [(240, None, 2), (240, 1, 2), (240, 3, 3), (320, None, 3)])
def test_a_second_track_in_one_seat_is_someone_else_only_by_their_looks(x, who, count):
    runs = [run(0, 100, 200, 1), run(0, 100, 500, 2), run(40, 100, x, who)]
    assert len(company(runs, [picture(0, (24, 32))] * 100).staying) == count


@pytest.mark.parametrize("gain", [1, 0.2])
def test_a_cut_is_found_in_the_dark_too(gain):
    scene = picture(0, (24, 32)) // 2 + 50
    pictures = [(gain * (scene + 40 * (n >= 20))).astype(np.uint8) for n in range(40)]
    assert cuts_in(pictures)[0].among(0, 40, np.array([320, 240, 100])).tolist() == [20]


def test_the_work_of_linking_speakers_grows_no_faster_than_their_turns(monkeypatch):
    joints, work = Individual._joints, []

    def counting(self, other):
        work[-1] += len(other.runs)
        return joints(self, other)

    monkeypatch.setattr(Individual, "_joints", counting)
    for turns in 100, 400:
        runs = [run(20 * n, 20 * n + 20, 320) for n in range(turns)]
        for n, own in enumerate(runs):
            # The last few could be either.
            share = 0.5 if n > 0.8 * turns else 0.35 + 0.3 * (n % 2)
            own.appearance.add_thumbnail(
                share * picture(1, (16, 16, 3)) + (1 - share) * picture(2, (16, 16, 3))
            )
        pictures = [picture(0, (24, 32)) for _ in range(2)]
        pictures[1][7:17, 11:21] += 128
        work.append(0)
        assert len(company(runs, [pictures[n // 20 % 2] for n in range(20 * turns)]).staying) == 2
    assert work[1] < 6 * work[0]
