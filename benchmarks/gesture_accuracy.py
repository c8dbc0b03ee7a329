"""Print the figures of docs/gestures.md: python benchmarks/gesture_accuracy.py [PART ...]"""

from __future__ import annotations

import itertools
import sys
import tempfile

import numpy as np
import pandas as pd
import xarray as xr
from harness import SHARED

import hmstore as hm
from hmstore import ops, schema
from hmstore.ops import event_agreement, gesture_rule, swings
from hmstore.tracking import track

DATA = SHARED / "data"
ANGLES = schema.LABELS["angle"]
KINDS = ["nod", "shake", "tilt"]
RATES = (12, 30, 60, 120)
#: The rendered gestures: start and end in seconds, amplitude in degrees, and frequency.
RENDERED = {"nod": (4, 8, 2, 3), "shake": (8, 12, 8, 1)}
#: The values among which the rule's constants were chosen on `signed`.
CHOICES = {
    "longest": (0.8, 1.0),
    "pause": (0.25, 0.3),
    "balance": (0.15, 0.2),
    "dominance": (1.0, 1.1, 1.2),
    "margin": (0.5, 1.0, 1.5),
    "coupling": (0.5, 0.7),
    "rival": (1.25, 1.5),
}


def clips(name: str, fps: float | None = None) -> list[tuple[xr.DataArray, pd.DataFrame]]:
    """Each clip's pose and labels. At another rate, its frames are those that such a camera would take."""
    labels, found = pd.read_csv(DATA / "gestures" / f"{name}_labels.csv").groupby("clip"), []
    for clip, rows in pd.read_csv(DATA / "gestures" / f"{name}_pose.csv").groupby("clip"):
        rate = fps or round((len(rows) - 1) / rows.time.max())
        time = np.arange(round(rows.time.max() * rate) + 1) / rate
        angles = np.column_stack([np.interp(time, rows.time, rows[angle]) for angle in ANGLES])
        coords = {"time": ("frame", time), "angle": ANGLES}
        found.append((xr.DataArray(angles, coords, ["frame", "angle"], "pose"), labels.get_group(clip)))
    return found


def posed() -> pd.DataFrame:
    """The share of each label's clips that hold each gesture."""
    tables = {}
    for fps in RATES:
        rows = [
            (own.label.iloc[0], *ops.gestures(pose).max("frame").values) for pose, own in clips("posed", fps)
        ]
        tables[f"{fps} fps"] = pd.DataFrame(rows, columns=["label", *KINDS]).groupby("label").mean()
    return pd.concat(tables, axis=1)


def _shakes(marks: np.ndarray, time: np.ndarray, labels: pd.DataFrame) -> list[int]:
    """Shakes found and coded; and for a clip that holds only questions, whether it has a shake, and 1."""
    coded = labels.loc[labels.label == "shake", ["start", "end"]].values
    asks = labels.label.str.startswith("question").all()
    found = sum((marks[(time >= start) & (time < end)] == 1).any() for start, end in coded)
    return [found, len(coded), asks and (marks == 1).any(), asks]


def _shares(counts: np.ndarray) -> dict[str, float]:
    return {"shakes found": counts[0] / counts[1], "questions with a shake": counts[2] / counts[3]}


def signed() -> pd.DataFrame:
    rows = {}
    for fps in (None, *RATES):
        counts = [
            _shakes(ops.gestures(pose).sel(gesture="shake").values, pose.time.values, labels)
            for pose, labels in clips("signed", fps)
        ]
        rows[f"{fps} fps" if fps else "as recorded"] = _shares(np.sum(counts, axis=0))
    return pd.DataFrame(rows).T


def held_out() -> pd.DataFrame:
    """`signed` again, with each signer scored by the constants that suit the other six best."""
    sentences = [
        (pose.time.values, schema.frame_rate(pose), pose.values, own) for pose, own in clips("signed")
    ]
    people = np.array([labels.person.iloc[0] for *_, labels in sentences])
    rules = [
        gesture_rule.Rule(**dict(zip(CHOICES, v, strict=True))) for v in itertools.product(*CHOICES.values())
    ]
    counts = np.zeros((len(sentences), len(rules), 4))
    for n, (time, fps, angles, labels) in enumerate(sentences):
        course, known = swings.course(angles, fps), {}
        for k, rule in enumerate(rules):
            marks = gesture_rule.mark(course, fps, rule)[:, gesture_rule.YAW]
            if marks.tobytes() not in known:
                known[marks.tobytes()] = _shakes(marks, time, labels)
            counts[n, k] = known[marks.tobytes()]
    total = np.zeros(4)
    for person in set(people):
        found, alarms = _shares(counts[people != person].sum(axis=0).T).values()
        total += counts[people == person, (found - alarms).argmax()].sum(axis=0)
    return pd.DataFrame({"each signer held out": _shares(total)}).T


def video() -> pd.DataFrame:
    """What is found in the first 12 s of the rendered videos, with its sizes over the true ones."""
    rows = []
    for path in [*sorted(DATA.glob("truth/*.mp4")), DATA / "side" / "side.mp4"]:
        pose = track(path, {"left": "left", "right": "right"}, fov=0).pose
        for side, kind in itertools.product(["left", "right"], KINDS):
            own, (*_, amplitude, frequency) = pose.sel(spouse=side), RENDERED.get(kind, [np.nan] * 2)
            starts, stops = ops.event_runs(ops.gestures(own).sel(gesture=kind).values, 30)
            sizes = ops.measure_gestures(own.values, kind, starts, stops, fps=30)
            ratios = sizes["amplitude"] / amplitude, sizes["frequency"] / frequency
            rows += [
                (path.stem, side, kind, *row) for row in zip(starts / 30, stops / 30, *ratios, strict=True)
            ]
    columns = ["video", "side", "label", "start", "end", "amplitude", "frequency"]
    return pd.DataFrame(rows, columns=columns).query("start < 12")


def learned() -> pd.DataFrame:
    """`fit_gestures` on `signed` with each signer held out, beside the built-in rule."""
    sentences = clips("signed", 30)
    labels = pd.concat([own for _, own in sentences])
    signers = labels.groupby("clip").person.first().rename_axis("session")
    numbered = [pose.drop_vars("time").assign_coords(frame=pose.frame) for pose, _ in sentences]
    pose = xr.concat(numbered, signers.index, join="outer")
    pose = pose.assign_coords(time=pose.frame / 30)
    events = (
        xr.zeros_like(pose.isel(angle=0, drop=True), bool).expand_dims(event=labels.label.unique()).copy()
    )
    for row in labels.itertuples():
        events.loc[row.label, row.clip] |= (pose.time >= row.start) & (pose.time < row.end)
    found = []
    for signer in signers.unique():
        others, own = signers.index[signers != signer], signers.index[signers == signer]
        model = ops.fit_gestures(pose.sel(session=others), events, labels="shake", groups=signers)
        found.append(model.label(pose.sel(session=own)))
    rows = {}
    for name, marks in {"built-in": ops.gestures(pose), "learned": xr.concat(found, "session")}.items():
        pair = marks.sel(gesture="shake", session=signers.index), events.sel(event="shake")
        rows[name] = event_agreement.agreement(
            *(event_agreement.joined(each.values, 30) for each in pair), 30
        )
    print(ops.fit_gestures(pose, events, groups=signers))
    return pd.DataFrame(rows).T


def _signed_store(folder: str) -> tuple[hm.Store, pd.DataFrame]:
    """`signed` as a store with the built-in gestures, and its published shakes."""
    sentences = clips("signed", 30)
    labels = pd.concat([own for _, own in sentences]).astype({"clip": str})
    signers = labels.groupby("clip", sort=False).person.first().rename_axis("session")
    numbered = [pose.drop_vars("time").assign_coords(frame=pose.frame) for pose, _ in sentences]
    pose = xr.concat(numbered, signers.index, join="outer").expand_dims(spouse=["signer"])
    pose = pose.assign_coords(time=pose.frame / 30)
    store = hm.create(f"{folder}/signed.hm", fps=30)
    store.write(xr.Dataset({"pose": pose, "group": signers.astype(str).to_xarray()}))
    store.apply(ops.gestures, "pose")
    return store, labels[labels.label == "shake"].rename(columns={"clip": "session"})


def _verdicts(found: pd.DataFrame, shakes: pd.DataFrame) -> pd.DataFrame:
    """Of a reviewer who agrees with the published labels: one on each detection, and the missed shakes."""

    def are_met(ours: pd.DataFrame, theirs: pd.DataFrame) -> np.ndarray:
        tests = (
            (theirs.session == row.session) & (theirs.start < row.end) & (row.start < theirs.end)
            for row in ours.itertuples()
        )
        return np.array([test.any() for test in tests])

    judged = found.assign(kind=np.where(are_met(found, shakes), "event", "no event"))
    missed = shakes[~are_met(shakes, found)].assign(kind="event")
    return pd.concat([judged, missed])[["session", "label", "start", "end", "kind"]].assign(spouse="signer")


def reviewed() -> pd.DataFrame:
    """`fit_gestures` from verdicts on a random share of `signed`'s shakes, with each signer held out."""
    with tempfile.TemporaryDirectory() as folder:
        store, shakes = _signed_store(folder)
        pose, signers = store["pose"].load(), store["group"].to_series()
        rule, verdicts = ops.gestures(pose), _verdicts(store.intervals("shake"), shakes)
        truth = xr.zeros_like(rule.sel(gesture="shake"))
        for row in shakes.itertuples():
            truth.loc[row.session, "signer", (pose.time >= row.start) & (pose.time < row.end)] = 1

        def scores(marks: xr.DataArray) -> dict[str, float]:
            pair = marks.sel(gesture="shake", session=signers.index), truth
            return event_agreement.agreement(*(event_agreement.joined(e.values[:, 0], 30) for e in pair), 30)

        rows = {("built-in", 0): scores(rule)}
        for share, seed in [*itertools.product((0.25, 0.5), range(5)), (1, 0)]:
            given = verdicts.sample(frac=share, random_state=seed)
            store.mark(given)
            judged, found = store["pose"].load(), []
            for signer in signers.unique():
                model = ops.fit_gestures(judged.sel(session=signers.index[signers != signer]))
                found.append(model.label(pose.sel(session=signers.index[signers == signer])))
            rows[f"{len(given)} verdicts", seed] = scores(xr.concat(found, "session"))
            store.mark(given, undo=True)
    return pd.DataFrame(rows).T.groupby(level=0, sort=False).agg(["mean", "min"])


PARTS = {part.__name__: part for part in (posed, signed, held_out, video, learned, reviewed)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        print(f"\n{name}\n{PARTS[name]().round(3).to_string()}", flush=True)
