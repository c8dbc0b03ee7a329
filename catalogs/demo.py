"""A small simulated study as videos with their catalog: couples in conversation, and infants at two tasks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal.windows import tukey

from hmstore import parallel, tabular
from hmstore.arguments import public
from hmstore.catalogs.demo_video import Head, render_video
from hmstore.catalogs.simulated.infants import simulate_infants
from hmstore.errors import InputError
from hmstore.schema import Array

FPS, SECONDS = 30, 12
COUPLES, INFANTS = 12, 8
#: Seconds by which a husband's gestures follow his wife's.
LAG = 0.4
#: The shortest and longest bout of gestures, and pause before one, in seconds.
_BOUT, _PAUSE = (1.0, 1.8), (0.5, 1.3)
#: In seconds: how long a blink lasts, and the usual time from one to the next, by topic.
_BLINK, _BLINK_EVERY = 0.15, {"support": 4.0, "conflict": 2.0}

_SETTINGS = """\
# A simulated study. Every face is one public-domain portrait, moved by a program. Planted in it:
#   Couples nod (2 Hz) more when the topic is support, and shake their heads (1.2 Hz) more in conflict.
#   Positive is scored higher, and Blame lower, the more a person nods. A husband's nods and shakes
#   answer his wife's after 0.4 s. Both blink about twice as often in conflict.
#   Infants move head and face more when a toy is taken away than with bubbles. Sex makes no difference.
name = "Simulated demo study"
simulated = true

[tracking]
fov = 0  # the pictures are rendered without perspective

[analyses.compare]
variable = "topic"
select = { topic = ["support", "conflict"], spouse = ["wife", "husband"] }

[analyses.xiao]
ks = [4, 6]
select = { topic = ["support", "conflict"], spouse = ["wife", "husband"] }

[analyses.dyads]
window = 6
step = 2
max_lag = 1
condition = "topic"
select = { topic = ["support", "conflict"], spouse = ["wife", "husband"] }

[analyses.responses]
event = "nod"
by = "wife"
response = "nod"
after = 1
select = { topic = "support", spouse = ["wife", "husband"] }

[analyses.hammal]
positive = "bubble"
negative = "toy"
between = "sex"
spouse = "infant"
"""


@dataclass
class _DemoSession:
    name: str
    heads: dict[str, Head]
    columns: dict[str, str]
    scores: list[dict[str, Any]] = field(default_factory=list)
    #: A column per rater and a row per second.
    ratings: pd.DataFrame = field(default_factory=pd.DataFrame)


@public
def render_demo(folder: str | os.PathLike[str], *, seed: int = 0, workers: int | None = None) -> Path:
    """Write the simulated study's videos and tables into a folder, and return it. See its catalog.toml."""
    folder = Path(folder)
    settings = folder / "catalog.toml"
    is_ours = settings.is_file() and settings.read_bytes().startswith(_SETTINGS[:60].encode())
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            f'"{folder}" holds other files, which the demo might overwrite. Choose a new folder.'
        )
    for part in ("videos", "ratings"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    settings.write_text(_SETTINGS, encoding="utf-8")
    sessions = [*_couples(seed), *_infants(seed)]
    _write_tables(folder, sessions)
    films = [(folder.resolve() / "videos" / f"{s.name}.mp4", list(s.heads.values())) for s in sessions]
    parallel.run(lambda film: render_video(*film, fps=FPS), films, processes=True, progress="Rendering")
    return folder


def _write_tables(folder: Path, sessions: list[_DemoSession]) -> None:
    tables: dict[str, list[dict[str, Any]]] = {"recordings": [], "sessions": [], "scores": [], "ratings": []}
    for session in sessions:
        key = {"session": session.name}
        positions = ["left", "right"] if len(session.heads) == 2 else [""]
        for spouse, position in zip(session.heads, positions, strict=True):
            file = f"videos/{session.name}.mp4"
            tables["recordings"].append(key | {"spouse": spouse, "file": file, "position": position})
        tables["sessions"].append(key | session.columns)
        tables["scores"] += [key | row for row in session.scores]
        for rater, values in session.ratings.items():
            file = f"ratings/{session.name}-{rater}.csv"
            tabular.write_csv(pd.DataFrame({"Second": values.index + 1, "Rating": values}), folder / file)
            tables["ratings"].append(key | {"spouse": "infant", "rater": rater, "file": file})
    for name, rows in tables.items():
        tabular.write_csv(pd.DataFrame(rows), folder / f"{name}.csv")


def _couples(seed: int) -> Iterator[_DemoSession]:
    for couple in range(COUPLES):
        rng = np.random.default_rng([seed, couple])
        (eyes,) = rng.spawn(1)
        vigour = rng.lognormal(0, 0.15, 2)
        for topic, usual in (("support", 0.75), ("conflict", 0.25)):
            warmth = (usual + rng.normal(0, 0.12, 2)).clip(0, 1)
            lag = round(LAG * FPS)
            gestures = _gestures(rng, SECONDS * FPS + lag)
            heads = {
                "wife": _talker(rng, gestures[lag:], warmth[0], vigour[0]),
                "husband": _talker(rng, gestures[:-lag], warmth[1], vigour[1]),
            }
            heads = {
                spouse: replace(head, blink=_blinks(eyes, _BLINK_EVERY[topic]))
                for spouse, head in heads.items()
            }
            scores = [
                {"spouse": spouse, "rater": rater, "Positive": _score(rng, w), "Blame": _score(rng, 1 - w)}
                for spouse, w in zip(heads, warmth, strict=True)
                for rater in ("rater1", "rater2", "rater3")
            ]
            group = f"couple{couple + 1:02d}"
            yield _DemoSession(f"{group}-{topic}", heads, {"group": group, "topic": topic}, scores)


def _score(rng: np.random.Generator, level: float) -> int:
    return int(np.clip(round(1 + 8 * level + rng.normal(0, 0.7)), 1, 9))


def _wander(rng: np.random.Generator, frames: int, count: int, seconds: float) -> Array:
    """Smooth series of about unit variance."""
    sigma = seconds * FPS
    smooth: Array = gaussian_filter1d(rng.normal(size=(frames, count)), sigma, axis=0, mode="wrap")
    return smooth * float(np.sqrt(2 * sigma * np.sqrt(np.pi)))


def _gestures(rng: np.random.Generator, frames: int) -> Array:
    """Bouts of nodding and of shaking, of about unit amplitude, that never quite repeat themselves."""
    hertz = np.array([2.0, 1.2]) * (1 + 0.15 * _wander(rng, frames, 2, 0.4))
    bouts, start = np.zeros((frames, 1)), 0
    while (start := start + round(rng.uniform(*_PAUSE) * FPS)) < frames:
        length = round(rng.uniform(*_BOUT) * FPS)
        bouts[start : start + length, 0] = 1.3 * tukey(length)[: frames - start]
        start += length
    return np.asarray(bouts * np.sin(2 * np.pi * (hertz.cumsum(axis=0) / FPS + rng.random(2))))


def _blinks(rng: np.random.Generator, every: float) -> Array:
    starts = every * (rng.uniform(0.5, 1.5, SECONDS).cumsum() - 0.4)
    since = np.arange(SECONDS * FPS)[:, None] / FPS - starts
    return np.asarray(((since >= 0) & (since < _BLINK)).any(axis=1))


def _talker(rng: np.random.Generator, gestures: Array, warmth: float, vigour: float) -> Head:
    """The couple's gestures and smaller ones of the person's own, on top of a sway and of speech."""
    frames = len(gestures)
    pose = _wander(rng, frames, 3, 0.6) * [1.5, 2.5, 1.5]
    pose[:, :2] += (gestures + 0.4 * _gestures(rng, frames)) * vigour * [4 * warmth, 6 * (1 - warmth)]
    speech = _wander(rng, frames, 1, 0.06)[:, 0].clip(0) * _wander(rng, frames, 1, 1)[:, 0].clip(0, 1)
    return Head(pose, shift=0.015 * _wander(rng, frames, 2, 0.8), jaw=0.015 * speech)


def _infants(seed: int) -> Iterator[_DemoSession]:
    study = simulate_infants(
        INFANTS, seconds=SECONDS, fps=FPS, effect=0.7, seed=seed, coverage=(1, 1), raters=3
    )
    rng = np.random.default_rng([seed, COUPLES])
    for name in study["session"].values:
        one = study.sel(session=name, spouse="infant")
        # The portrait is a relief, which bears only moderate turns. Point 37 is a corner of the mouth,
        # and 40 the middle of the lower lip.
        pose, points = 0.45 * (one["pose"] - one["pose"].mean("frame")).values, one["landmarks"].values
        smile, jaw = (series - series.min() for series in (points[:, 37, 0], points[:, 40, 1]))
        # Without a sway, a resting infant is a frozen picture, and such spells become motion types.
        sway = 0.015 * _wander(rng, len(pose), 2, 0.8)
        head = Head(pose, shift=sway, jaw=0.5 * jaw, smile=0.5 * smile)
        columns = {column: str(one[column].item()) for column in ("group", "condition", "sex")}
        ratings = pd.DataFrame(
            one["ratings"].values[::FPS].astype(float).round(1), columns=one["rater"].values
        )
        yield _DemoSession(str(name), {"infant": head}, columns, ratings=ratings)
