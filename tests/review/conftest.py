"""One small study for the tests in a browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pages_data import FPS, SPOUSES, grey_video, origin, session, tracks
from reviewer import HOSTILE, Folder, Reviewer, Served

import hmstore as hm


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    return grey_video(tmp_path_factory.mktemp("film") / "film.avi", np.arange(10 * FPS) // FPS * 20)


def _tracks(name, seed):
    values = tracks(seed=seed)
    motion = values["motion"]
    if name == "shaky":
        values["pose"][0, 60:120] *= 1 + 4 * np.hanning(60)[:, None]
        motion[1, 150:180] = motion[0, 225:285] = motion[1, 228:255] = np.nan
        values["pose"][1] = [0, 0, 90]
        values["landmarks"] = np.broadcast_to([0.5, 0.2, 0], (2, 300, 49, 3))
    if name == "gaps":
        motion[0, :51] = motion[1, 9:30] = np.nan
    if name == "nods":
        values["pose"][:] = 0
        values["pose"][0, 60:90, 0] = 6 * np.sin(2 * np.pi * 3 * np.arange(30) / FPS)
    return values


@pytest.fixture(scope="session")
def original(tmp_path_factory, film):
    """Worst first: "shaky" with three gaps, "gaps" with two that overlap, then "nods" and the hostile names.

    Only "shaky" has a video. In "nods" the wife nods from 2 to 3 s, and the husband has a coded joke.
    """
    path = tmp_path_factory.mktemp("original") / "study.hm"
    store = hm.create(path, fps=FPS)
    for n, name in enumerate(["shaky", "gaps", "nods", *HOSTILE]):
        origins = {name: origin((SPOUSES, film, 0.0))} if name == "shaky" else {}
        store.write(session(name, _tracks(name, n)), origins=origins)
    store.set_events(
        pd.DataFrame([{"session": "nods", "spouse": "husband", "label": "joke", "start": 5, "end": 7}])
    )
    return path


@pytest.fixture(scope="session")
def analysed(tmp_path_factory, original):
    """The same with gestures and motion types."""
    path = shutil.copytree(original, tmp_path_factory.mktemp("analysed") / "study.hm")
    store = hm.open(path)
    store.apply(hm.ops.gestures, "pose")
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    return path


@pytest.fixture(scope="session")
def written(analysed):
    """The page of a folder, for tests that change no store."""
    return Folder(analysed, None).start()


@pytest.fixture
def ada(visit, written):
    return Reviewer(visit(written))


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study.hm")


@pytest.fixture
def served(study):
    way = Served(study)
    yield way
    way.stop()


@pytest.fixture
def folder(study, download):
    return Folder(study, download)


@pytest.fixture(params=["served", "folder"])
def way(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def analysed_way(way, analysed, tmp_path):
    way.store = shutil.copytree(analysed, tmp_path / "analysed.hm")
    return way
