"""Print the figures of docs/tracking.md: python benchmarks/tracking_accuracy.py [PART ...]"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np
import pandas as pd
import xarray as xr
from harness import SHARED
from scipy.spatial.transform import Rotation
from score import score
from tracking_peer import peer

from hmstore.catalogs.demo_video import Head, render_video
from hmstore.ops import resample
from hmstore.tracking import track
from hmstore.tracking.mesh.sighting import Sighter

PAIR, SOLO = {"left": "left", "right": "right"}, {"solo": None}
TRUTH, FAMILIES = (sorted((SHARED / "data" / name).glob("*.mp4")) for name in ("truth", "families"))
ANGLES = ["pitch", "yaw", "roll"]
EDITS = ["tile_at_15", "tile_at_10", "timecode_over_15", "tile_frozen", "hand", "camera_shake", "upside_down"]
SIGNS = np.array([-1, 1, 1])


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(values))))


def rotations(pose: np.ndarray) -> Rotation:
    return Rotation.from_euler("XYZ", np.nan_to_num(pose) * SIGNS, degrees=True)


def own_velocity(pose: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Degrees a second about the head's own axes, on any clock."""
    turned = rotations(pose)
    steps = (turned[:-1].inv() * turned[1:]).as_rotvec(degrees=True) * SIGNS + 0 * np.diff(pose, axis=0)
    return steps / np.diff(time)[:, None]


def sensor(_: Path) -> pd.DataFrame:
    """Mean absolute error in degrees against a sensor, from the first frame's rotation, by field of view."""
    rows = {}
    for name, pattern in ("bu", "bu.mpg"), ("biwi", "biwi_?.mp4"):
        videos = sorted((SHARED / "data" / "sensor").glob(pattern))
        truth = pd.concat([pd.read_csv(video.with_suffix(".csv")) for video in videos], ignore_index=True)
        rows[name, "OpenFace"] = truth.filter(like="openface_").values - truth[ANGLES]
        for fov in None, 0, 20, 75:
            pose = np.vstack([track(video, SOLO, fov=fov).pose.values[0] for video in videos])
            angles = (rotations(pose)[0].inv() * rotations(pose)).as_euler("XYZ", degrees=True) * SIGNS
            rows[name, f"fov={fov}"] = angles + 0 * pose - truth[ANGLES]
    table = pd.DataFrame({name: errors.abs().mean() for name, errors in rows.items()}).T
    return table.assign(mean=table.mean(axis=1), frames=[errors.pitch.count() for errors in rows.values()])


def side(_: Path) -> pd.DataFrame:
    """Rendered faces seen from about 35 degrees to the side, about their own axes."""
    result, rows = track(SHARED / "data" / "side" / "side.mp4", PAIR, fov=0), {}
    time, nod = result.time.values, slice(135, 225)
    wave = np.exp(6j * np.pi * time[nod])
    for name, truth in pd.read_csv(SHARED / "data" / "side" / "side.csv").groupby("side"):
        ours, true = (
            own_velocity(pose.values, time) for pose in (result.pose.sel(spouse=name), truth[ANGLES])
        )
        rows[name] = {
            "velocity_error": rms(ours - true),
            "nod_gain": abs(ours[nod, 0] @ wave / (true[nod, 0] @ wave)),
        }
    return pd.DataFrame(rows).assign(mean=lambda table: table.mean(axis=1))


def edits(_: Path) -> pd.DataFrame:
    """The RMS in edited copies of a rendered video, over that of the original in the same frames."""
    folder, rows = SHARED / "data" / "faults" / "video", {}
    base = _velocities(track(folder / "base.mp4", PAIR, fov=0))
    for name in EDITS:
        result = track(folder / f"{name}.mp4", PAIR, fov=0)
        for who, ours, original in zip(PAIR, _velocities(result), base, strict=True):
            same, person = original + 0 * ours, result.sel(spouse=who)
            rows[name, who] = {
                "velocity": rms(ours[:, :3]) / rms(same[:, :3]),
                "acceleration": rms(np.diff(ours[:, :3], axis=0)) / rms(np.diff(same[:, :3], axis=0)),
                "motion": rms(ours[:, 3:]) / rms(same[:, 3:]),
                "tracked": np.isfinite(ours).mean(),
            } | {fact: person[fact].item() for fact in ("person_fps", "camera_moved")}
    return pd.DataFrame(rows).T


def accuracy(_: Path) -> pd.DataFrame:
    """Each rendered face against its true movement."""
    rows = {}
    for video in TRUTH:
        result = track(video, PAIR, fov=0)
        for who, truth in pd.read_csv(video.with_suffix(".csv")).groupby("side"):
            person = result.sel(spouse=who)
            row = score(person.pose.values, truth[ANGLES].values)
            steps = np.diff(truth[["x_px", "y_px"]], axis=0).ravel() * 30 / 100
            motion = person.motion.values[1:].ravel()
            row |= {
                "motion_r": np.corrcoef(steps, motion)[0, 1],
                "motion_slope": np.polyfit(steps, motion, 1)[0],
            }
            row["still_motion"] = rms(person.motion[15:115])
            clear = ~truth.frame.between(450, 509).values
            if truth.jaw_px.any():
                row["lip_r"] = np.corrcoef(truth.jaw_px[clear], person.landmarks[clear, 40, 1])[0, 1]
                row["lip_slope"] = np.polyfit(truth.jaw_px[clear] / 100, person.landmarks[clear, 40, 1], 1)[0]
            else:
                row["rigid_landmark_sd"] = rms(person.landmarks.std("frame"))
            rows[f"{video.stem} {who}"] = row
    table = pd.DataFrame(rows)
    return table.assign(mean=table.mean(axis=1))


def response(scratch: Path) -> pd.DataFrame:
    """Gains for a simulated head that swings about one axis by degrees, or sways by as many pixels."""
    time, rows = np.arange(300) / 30, {}
    for hertz, size in [(f, 2) for f in (0.2, 0.5, 1, 2, 3, 5, 8, 12)] + [(3, 0.25), (3, 8)]:
        wave = size * np.sin(2 * np.pi * hertz * time)
        heads = [Head(np.outer(wave, axis)) for axis in np.eye(3)]
        heads.append(Head(np.zeros((len(time), 3)), shift=np.outer(wave / 100, [1, 0])))
        rows[hertz, size] = [_amplitude(scratch, head, n, hertz) / size for n, head in enumerate(heads)]
    return pd.DataFrame(rows, index=[*ANGLES, "motion"]).T.rename_axis(["Hz", "size"])


def _amplitude(scratch: Path, head: Head, column: int, hertz: float) -> float:
    """The tracked swing at one frequency, of an angle or, for column 3, of x in pixels."""
    render_video(scratch / "swing.mp4", [head], face_width=100, panel=(256, 288))
    person = track(scratch / "swing.mp4", SOLO, fov=0).sel(spouse="solo")
    time = person.time.values
    x = np.cumsum(person.motion.values[1:, 0] * np.diff(time)) * person.face_width.item()
    phase = 2 * np.pi * hertz * time
    basis = np.column_stack([np.sin(phase), np.cos(phase), np.ones_like(phase)])
    series = np.column_stack([person.pose, np.r_[0, x]])[:, column]
    return float(np.hypot(*np.linalg.lstsq(basis, series)[0][:2]))


def edited(source: Path, copy: Path, edit: Callable[[np.ndarray], np.ndarray], fps: float = np.inf) -> Path:
    """Write a re-encoded copy of a video, with the same timestamps, less the frames that are over `fps`."""
    with av.open(str(source)) as original, av.open(str(copy), "w") as container:
        video, due = original.streams.video[0], 0.0
        stream = container.add_stream("libx264", 30, {"crf": "20", "preset": "veryfast"})
        stream.codec_context.time_base = video.time_base
        for frame in original.decode(video):
            if frame.time < due - 0.01:
                continue
            picture = av.VideoFrame.from_ndarray(edit(frame.to_ndarray(format="rgb24")), "rgb24")
            if not stream.codec_context.is_open:
                stream.width, stream.height = picture.width, picture.height
            picture.pts, picture.time_base, due = frame.pts, frame.time_base, due + 1 / fps
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return copy


def mirror(source: Path, copy: Path) -> Path:
    """Write a mirrored and shifted copy."""
    return edited(source, copy, lambda picture: np.pad(picture[:-3, :4:-1], [(3, 0), (5, 0), (0, 0)], "edge"))


def _velocities(result: xr.Dataset) -> np.ndarray:
    """(side, frame, 5): about the head's three axes in degrees/s, then motion in face widths/s."""
    turning = [own_velocity(pose, result.time.values) for pose in result.pose.values]
    return np.concatenate([turning, result.motion[:, 1:]], axis=-1)


def _peer_velocities(answer: dict, time: np.ndarray) -> np.ndarray:
    turning = [own_velocity(pose, time) for pose in np.asarray(answer["pose"])]
    return np.concatenate([turning, np.diff(answer["centre"], axis=1) / np.diff(time)[:, None]], axis=-1)


def _noise(original: np.ndarray, mirrored: np.ndarray) -> dict[str, float]:
    error = original - mirrored[::-1] * [1, -1, -1, -1, 1]
    signal = np.where(np.isnan(error), np.nan, original)
    return {
        "pose noise ratio": rms(error[..., :3]) / rms(signal[..., :3]),
        "motion noise ratio": rms(error[..., 3:]) / rms(signal[..., 3:]),
        "pose noise, deg/s": rms(error[..., :3]) / 2**0.5,
        "motion noise, widths/s": rms(error[..., 3:]) / 2**0.5,
    }


def real(scratch: Path) -> pd.DataFrame:
    """Coverage of the family recordings, and the median recording's noise, beside the peer's."""
    noise, present = {"hmstore": [], "peer": []}, {"hmstore": [], "peer": []}
    turning = []
    with peer() as run_peer:
        for video in FAMILIES:
            pair = video, mirror(video, scratch / "mirrored.mp4")
            ours, theirs = [track(path, PAIR) for path in pair], [run_peer(path) for path in pair]
            motion, pose = (ours[0][name].notnull().values[..., 0] for name in ("motion", "pose"))
            present["hmstore"].append([motion.all(axis=0), pose.mean(axis=0)])
            present["peer"].append([theirs[0]["faces"] == 2, theirs[0]["faces"] / 2])
            turning += list(_velocities(ours[0]))
            noise["hmstore"].append(_noise(*map(_velocities, ours)))
            noise["peer"].append(
                _noise(*(_peer_velocities(answer, ours[0].time.values) for answer in theirs))
            )
    names = ["frames with both people", "person-frames with a pose"]
    coverage = pd.DataFrame({who: np.hstack(rows).mean(axis=1) for who, rows in present.items()}, names)
    ours, theirs = pd.DataFrame(noise["hmstore"]), pd.DataFrame(noise["peer"])
    medians = pd.DataFrame({"hmstore": ours.median(), "peer": theirs.median()})
    print("Pitch with roll velocity, r:", pd.DataFrame(np.vstack(turning)).corr().loc[0, 2].round(2))
    return pd.concat([coverage, medians.assign(share_under_half=(ours < theirs / 2).mean())])


def coverage(scratch: Path) -> pd.DataFrame:
    """Of the family recordings and of worse copies, on a store's clock of 30 fps."""
    copies = {
        "as they are": None,
        "7.5 fps": (np.asarray, 7.5),
        "a quarter as bright": (lambda picture: cv2.convertScaleAbs(picture, alpha=0.25),),
        "twice as bright": (lambda picture: cv2.convertScaleAbs(picture, alpha=2),),
    }
    rows = {}
    for name, edit in copies.items():
        paths = (edited(video, scratch / "copy.mp4", *edit) if edit else video for video in FAMILIES)
        tracks = [resample(track(path, PAIR)[["motion", "pose"]], fps=30) for path in paths]
        motion, pose = (np.hstack([t[v].notnull()[..., 0] for t in tracks]) for v in ("motion", "pose"))
        rows[name] = {"both people": motion.all(axis=0).mean(), "pose": pose.mean()}
    return pd.DataFrame(rows).T


def carried(_scratch: Path) -> pd.DataFrame:
    """The pose while the mesh is hidden for 2.5 s at a time, against the pose where it did work."""
    sees, rows = Sighter.mesh, {}

    def blinking(sighter, frame, window):
        return None if (abs(frame.time) - 1) % 3.7 < 2.5 else sees(sighter, frame, window)

    for name, videos in {"rendered": TRUTH, "families": FAMILIES}.items():
        people = []
        for video in videos:
            seen = track(video, PAIR)
            with mock.patch.object(Sighter, "mesh", blinking):
                blind = track(video, PAIR)
            people += [_carried(seen.sel(spouse=side), blind.sel(spouse=side)) for side in PAIR]
        rows[name] = pd.DataFrame([person for person in people if person]).median()
    return pd.DataFrame(rows)


def _carried(seen: xr.Dataset, blind: xr.Dataset) -> dict[str, float]:
    meshed, still_meshed = (person.landmarks.notnull().values.any(axis=(1, 2)) for person in (seen, blind))
    true, ours = (own_velocity(person.pose.values, person.time.values) for person in (seen, blind))
    hidden = (meshed & ~still_meshed)[1:] & np.isfinite(true[:, 0])
    both = hidden & np.isfinite(ours[:, 0])
    if both.sum() < 10:
        return {}
    return {
        "share carried": both.sum() / hidden.sum(),
        "angle difference": float(abs(seen.pose - blind.pose)[1:][both].mean()),
        "RMS velocity ratio": rms(ours[both]) / rms(true[both]),
        "velocity disagreement": rms((ours - true)[both]) / rms(true[both]),
    }


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (sensor, accuracy, side, response, edits, real, coverage, carried)
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            print(
                parts[name].__doc__, parts[name](Path(folder)).round(4).to_string(), "", sep="\n", flush=True
            )
