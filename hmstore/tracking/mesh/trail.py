"""The record of one unbroken run of a head, packed so that hours of it take little memory."""

from __future__ import annotations

import bisect

import numpy as np

from hmstore.schema import Array
from hmstore.tracking.identity.appearance import Appearance
from hmstore.tracking.mesh.face import LANDMARKS, RIGID, SURE, UPPER_LIDS, Face
from hmstore.tracking.mesh.flow import Step

#: Flow's step into a frame and the background's, whether the patches had a mesh's depths, whether the mesh
#: held the face at the latest look, whether something covered it, and the lids' gaps.
STEP = np.dtype(
    [
        ("time", "f8"),
        ("shift", "f4", 2),
        ("turn", "f4", 3),
        ("doubt", "f4"),
        ("support", "f4"),
        ("change", "f4"),
        ("backdrop", "f4", 3),
        ("expression", "f2", (len(LANDMARKS), 2)),
        ("shaped", "?"),
        ("blurred", "?"),
        ("meshed", "?"),
        ("covered", "?"),
        ("lids", "f2", UPPER_LIDS.shape),
    ]
)
#: Where a network saw the face. `at` counts from the trail's first frame.
SIGHTING = np.dtype([("at", "i4"), ("centre", "f4", 2), ("width", "f4"), ("meshed", "?")])
#: A mesh's axes, its points along those axes in face widths, and the network's log odds of a face.
MESH = np.dtype(
    [
        ("axes", "f4", (3, 3)),
        ("rigid", "f2", (len(RIGID), 3)),
        ("landmarks", "f2", (len(LANDMARKS), 3)),
        ("odds", "f4"),
    ]
)

# Of a row of STEP: what tells of the step and not of the frame, and what of that changes sign in reverse.
_SIGNED = ["shift", "turn", "backdrop", "expression"]
_OF_STEP = [*_SIGNED, "doubt", "support", "change", "shaped", "blurred"]

# A thing stays put if it goes under so many face widths in so many seconds, in this share of its time.
_FIXED, _MOMENT, _MOSTLY = 0.01, 0.5, 0.75
# No living head keeps within so many face widths for a moment while its pixels change by so much.
_DEAD_STILL, _STIRRING = 0.002, 10
_SOUND_SUPPORT, _WHOLE_SUPPORT = 0.6, 0.85
#: At a cut the pixels change so many times as much as in any of so many steps before.
_LEAP, _BEFORE_CUT = 4, 3
#: And by this much at the least, which a key frame does not.
_LEAST_LEAP = 300
#: Or only so many times as much, if under this share of the patches holds.
_JOLT, _COLLAPSED = 1.5, 0.4


class _Log:
    """A structured array that grows by a row at a time."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype, self._bytes = dtype, bytearray()

    def add(self, *fields: object) -> None:
        self._bytes += np.array(fields, self._dtype).tobytes()

    def extend(self, rows: Array) -> None:
        self._bytes += rows.tobytes()

    def keep(self, rows: int) -> None:
        del self._bytes[rows * self._dtype.itemsize :]

    @property
    def rows(self) -> Array:
        return np.frombuffer(self._bytes, self._dtype)


class Trail:
    """Flow's steps and the networks' sightings, from the frame `start` on. Lengths are in luma pixels."""

    def __init__(self, start: int, time: float) -> None:
        self.start, self.appearance = start, Appearance()
        self._steps, self._sightings, self._meshes = _Log(STEP), _Log(SIGHTING), _Log(MESH)
        self._steps.add(time, 0, 0, 0, 1, np.nan, 0, 0, False, False, False, False, np.nan)
        self._meshed = self.ends_covered = False

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def stop(self) -> int:
        return self.start + len(self)

    @property
    def steps(self) -> Array:
        return self._steps.rows

    @property
    def sightings(self) -> Array:
        return self._sightings.rows

    @property
    def meshes(self) -> Array:
        """A row for each sighting that is `meshed`."""
        return self._meshes.rows

    @property
    def sure(self) -> bool:
        """Whether the mesh network was ever sure of the face."""
        return bool((self.meshes["odds"] > SURE).any())

    def holds(self, frame: int) -> bool:
        return self.start <= frame < self.stop

    def is_sound(self) -> bool:
        """Whether most patches have held in every step since the last sighting, and in the latest."""
        since = min(int(self.sightings["at"][-1]) + 1, len(self) - 1)
        return bool((self.steps["support"][since:] >= _SOUND_SUPPORT).all())

    def is_furniture(self) -> bool:
        """What the detectors take for a face, but the mesh is never sure of, and which mostly stays put."""
        time = self.steps["time"]
        if self.sure or np.ptp(time) < 2 * _MOMENT:
            return False
        starts = np.searchsorted(time, np.arange(time[0], time[-1], _MOMENT))
        travel = np.hypot(*np.add.reduceat(self.steps["shift"], starts).T)
        return bool(np.quantile(travel, _MOSTLY) < _FIXED * np.median(self.sightings["width"]))

    def is_stuck(self, width: float) -> bool:
        """Whether the patches have slid onto what is behind: they stand dead still while the face stirs."""
        first = self._frames_until(_MOMENT)
        recent = self.steps[first:]
        if not first or len(recent) < 3 or recent["meshed"].any():
            return False
        # The greatest change may be a key frame's.
        least, *_, second, _ = np.sort(recent["change"])
        travel = np.ptp(recent["shift"].cumsum(axis=0), axis=0).max()
        return bool(travel < _DEAD_STILL * width and second > least + _STIRRING)

    def is_cut_by(self, step: Step) -> bool:
        """Whether a step is a cut to a like face: many patches fail at once, and the pixels leap."""
        if step.support >= _SOUND_SUPPORT or self.steps["support"][-1] < _WHOLE_SUPPORT:
            return False
        # In the dark, or at a low frame rate, a cut stands out less, and then most patches must fail.
        is_jolt = step.support < _COLLAPSED and step.change > _JOLT * self._recent_change
        return len(self) > 1 and (is_jolt or self.is_leap(step.change))

    def is_leap(self, change: float) -> bool:
        """Whether the pixels change far more in a further step than they did in the last few."""
        return len(self) > 1 and change > max(_LEAP * self._recent_change, _LEAST_LEAP)

    @property
    def _recent_change(self) -> float:
        return float(np.nanmax(self.steps["change"][-_BEFORE_CUT:], initial=0))

    def add_step(self, time: float, step: Step, backdrop: Array) -> None:
        flow = step.shift, step.turn, step.doubt, step.support, step.change
        self._steps.add(
            time, *flow, backdrop, step.expression, step.shaped, step.blurred, self._meshed, False, np.nan
        )

    def add_sighting(self, centre: Array, width: float, face: Face | None) -> None:
        self.mark(meshed=face is not None)
        self._sightings.add(len(self) - 1, centre, width, face is not None)
        if face is not None:
            own = (face.mesh - face.centre) @ (face.axes / face.width)
            self._meshes.add(face.axes, own.take(RIGID, axis=0), own.take(LANDMARKS, axis=0), face.odds)

    def add_lids(self, gaps: Array) -> None:
        self.steps["lids"][-1] = gaps

    def mark_covered(self) -> None:
        self.steps["covered"][-1] = True

    def mark(self, *, meshed: bool) -> None:
        """Note whether the mesh holds the face, from the latest frame on."""
        self.steps["meshed"][-1] = self._meshed = meshed

    def reversed(self) -> Trail:
        """A trail that was followed backward from its `start`, on a backward clock, in the order of time."""
        steps, sightings = self.steps[::-1].copy(), self.sightings[::-1].copy()
        for name in _OF_STEP:
            steps[name] = np.roll(-steps[name] if name in _SIGNED else steps[name], 1, axis=0)
        steps["time"] *= -1
        sightings["at"] = len(self) - 1 - sightings["at"]
        trail = Trail(self.start - len(self) + 1, 0)
        trail._steps.keep(0)
        trail._steps.extend(steps)
        trail._sightings.extend(sightings)
        trail._meshes.extend(self.meshes[::-1])
        trail.appearance = self.appearance
        return trail

    def extend(self, later: Trail) -> None:
        """Go on with a trail whose first frame is this one's last."""
        sightings = later.sightings.copy()
        sightings["at"] += len(self) - 1
        new = sightings["at"] > self.sightings["at"][-1]
        self._meshes.extend(later.meshes[new[sightings["meshed"]]])
        self._sightings.extend(sightings[new])
        self._steps.extend(later.steps[1:])
        self.appearance.merge(later.appearance)
        self._meshed, self.ends_covered = later._meshed, later.ends_covered

    def forget(self) -> None:
        """Free the memory of a trail that has been used."""
        self._steps, self._sightings, self._meshes = _Log(STEP), _Log(SIGHTING), _Log(MESH)

    def disown(self) -> None:
        """Mark the steps since the last sighting before this frame as not to be believed."""
        at = self.sightings["at"][-2:]
        self.steps["support"][at[at < len(self) - 1].max(initial=0) + 1 :] = 0

    def cut(self, frames: int) -> None:
        """Forget all but the first so many frames."""
        kept = self.sightings["at"] < frames
        self._meshes.keep(int((kept & self.sightings["meshed"]).sum()))
        self._sightings.keep(int(kept.sum()))
        self._steps.keep(frames)

    def cut_to_mesh(self, longest: float) -> None:
        """Forget what followed the last mesh, but at most so many seconds."""
        seen = self.sightings["at"][self.sightings["meshed"]].max(initial=self.sightings["at"][0])
        self.cut(max(int(seen) + 1, self._frames_until(longest)))

    def _frames_until(self, ago: float) -> int:
        time = self.steps["time"]
        return bisect.bisect(time, time[-1] - ago)

    def close(self, *, covered: bool) -> None:
        """Nothing vouches for the steps since the last sighting: keep them only while most patches held."""
        seen = int(self.sightings["at"][-1]) + 1
        # A cover that comes fast shows only in the patches that it takes before the head is lost.
        self.ends_covered, arriving = covered, covered and self.steps["support"][-1] < _WHOLE_SUPPORT
        self._steps.keep(seen + int(np.cumprod(self.steps["support"][seen:] >= _SOUND_SUPPORT).sum()))
        if arriving:
            self.mark_covered()
