"""Where one session's tracking is missing or doubtful."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hmstore import ops
from hmstore.analyses.screening.frames import present
from hmstore.schema import BOX_SIDE, Array

#: A gap of this many seconds is worth a look.
LONG_GAP = 0.5
#: Doubtful frames this close, in seconds, are one stretch.
JOIN = 0.5
#: A jump departs this far from the speed around it, per second: in face widths, or degrees for `pose`.
JUMP = {"motion": 4.0, "box": 6.0, "pose": 300.0}
#: It also stands this many times above the person's noise.
JUMP_OVER_NOISE = 10
#: Heads this close, in face widths, are in the same place.
SAME_PLACE = 0.5

#: One person's signals by name, each on (frame, channel).
Signals = Mapping[str, Array]


@dataclass(frozen=True)
class Inspection:
    """One person's tracking in one session. Stretches are rows of (first frame, last frame + 1)."""

    #: The signal that `present` and `noise` describe.
    signal: str
    present: Array
    noise: float
    jumps: Array
    swaps: Array
    pose_frames: int

    def doubts(self, expected: Array, fps: float) -> list[tuple[float, float, str]]:
        """The start and end in seconds, and the reason, of each stretch that deserves a look.

        A gap counts only in the frames that are `expected`.
        """
        gaps = ops.runs(expected & ~self.present)
        long = gaps[gaps[:, 1] - gaps[:, 0] >= LONG_GAP * fps]
        jumps = self.jumps[~_touch(self.jumps, self.swaps)]
        kinds = {"suspected swap": self.swaps, "jump": jumps, "not tracked": long}
        return sorted((a, b, reason) for reason, found in kinds.items() for a, b in (found / fps).tolist())

    def unsettled(self, unmasked: Self, excluded: Array) -> Self:
        """With only the jumps and swaps that also show `unmasked`, and that are not `excluded`.

        An exclusion's edges can pass for a leap, and it can hide the leap with which a swap starts or ends.
        """
        suspected = np.zeros(len(excluded), bool)
        for start, stop in unmasked.swaps:
            suspected[start:stop] = True
        # A stretch starts with the sound frame before it.
        settled = excluded | np.append(excluded[1:], False)
        jumps = self.jumps[_touch(self.jumps, unmasked.jumps)]
        return replace(self, jumps=jumps, swaps=ops.runs(suspected & ~settled))


def _touch(stretches: Array, others: Array) -> Array:
    return np.asarray(((stretches[:, :1] <= others[:, 1]) & (stretches[:, 1:] >= others[:, 0])).any(axis=1))


def inspect(people: Mapping[str, Signals], fps: float, rates: Mapping[str, float]) -> dict[str, Inspection]:
    """Inspect everyone in a session, by the first of their signals in which anyone has data.

    `rates` has each person's frame rate at the source, where that is known.
    """
    seen = {spouse: {name: present(x) for name, x in own.items()} for spouse, own in people.items()}
    names = list(next(iter(people.values())))
    signal = next((name for name in names if any(own[name].any() for own in seen.values())), names[0])
    speeds = {spouse: _velocities(own, fps) for spouse, own in people.items()}
    jumped = {spouse: _jump_frames(own, fps) for spouse, own in speeds.items()}
    swapped = {spouse: [np.empty(0, int)] for spouse in people}
    for a, b in itertools.permutations(people, 2):
        if seen[a].get("box", np.False_).any() and seen[b]["box"].any():
            swapped[a].append(_in_others_place(people[a]["box"], people[b]["box"]))
        else:
            swapped[a].append(
                _mirrored(np.intersect1d(jumped[a], jumped[b]), speeds[a], speeds[b], len(seen[a][signal]))
            )
    return {
        spouse: Inspection(
            signal=signal,
            present=seen[spouse][signal],
            noise=_source_noise(signal, own[signal], fps / rates.get(spouse, fps)),
            jumps=_stretches(jumped[spouse], fps),
            swaps=_stretches(np.concatenate(swapped[spouse]), fps),
            pose_frames=int(np.count_nonzero(seen[spouse].get("pose", False))),
        )
        for spouse, own in people.items()
    }


def noise(values: Array) -> float:
    """The SD of white noise on a smooth signal, from the median size of its fourth differences."""
    bends = np.abs(np.diff(values, 4, axis=0))
    bends = bends[np.isfinite(bends)]
    if not bends.size:
        return np.nan
    return float(np.partition(bends, bends.size // 2)[bends.size // 2] / (0.6745 * 70**0.5))


def _source_noise(name: str, values: Array, frames_per_picture: float) -> float:
    series = ops.rotation_offsets(values) if name == "pose" else values
    # Frames that were interpolated between a slower source's own would hide its noise.
    return noise(series[:: max(1, round(frames_per_picture))])


def _centres(box: Array) -> Array:
    """The box's centre, in the person's face widths."""
    return np.asarray((box[:, :2] + box[:, 2:]) / 2 / _face_width(box))


def _face_width(box: Array) -> float:
    sides = (box[:, 2] - box[:, 0])[present(box)]
    return float(np.median(sides)) / BOX_SIDE if sides.size else np.nan


def _velocities(signals: Signals, fps: float) -> dict[str, Array]:
    def velocity(name: str, values: Array) -> Array:
        if name == "motion":
            return values
        if name == "pose":
            return ops.rotation_steps(values) * fps
        positions = _centres(values)
        return np.diff(positions, axis=0, prepend=positions[:1] * np.nan) * np.float32(fps)

    return {name: velocity(name, signals[name]) for name in JUMP if name in signals}


def _jump_frames(velocities: Signals, fps: float) -> Array:
    """A real movement, however fast, builds up over several frames, so the running median follows it."""
    found = [np.empty(0, int)]
    reach = max(2, round(0.1 * fps))
    for name, velocity in velocities.items():
        frames, channels = np.divmod(np.flatnonzero(np.abs(velocity) > JUMP[name]), velocity.shape[1])
        if frames.size:
            around = (frames[:, None] + np.arange(-reach, reach + 1)).clip(0, len(velocity) - 1)
            usual = np.median(np.nan_to_num(velocity[around, channels[:, None]]), axis=1)
            limit = np.fmax(JUMP[name], JUMP_OVER_NOISE * noise(velocity))
            found.append(frames[np.abs(velocity[frames, channels] - usual) > limit])
    return np.unique(np.concatenate(found))


def _in_others_place(box: Array, other: Array) -> Array:
    """Frames in which a head is on the other's, or stays where the other's last was after leaping there."""
    width = _face_width(box)
    own, theirs = ((b[:, 0] + b[:, 2] + 1j * (b[:, 1] + b[:, 3])) / (2 * width) for b in (box, other))
    apart = np.abs(own - theirs)
    together = apart[np.isfinite(apart)]
    # Heads that are usually near, yet not one and the same, were filmed by a camera each.
    if together.size and 0.1 < np.median(together) < 1:
        return np.empty(0, int)
    mine, others = np.flatnonzero(np.isfinite(own)), np.flatnonzero(np.isfinite(theirs))
    leaps = mine[1:][np.abs(np.diff(own[mine])) > 2 * SAME_PLACE]
    last = others[(np.searchsorted(others, leaps) - 1).clip(0)]
    landed = leaps[np.abs(own[leaps] - theirs[last]) < SAME_PLACE]
    return np.union1d(_until_undone(landed, leaps, mine[-1] + 1), np.flatnonzero(apart < SAME_PLACE / 2))


def _mirrored(frames: Array, own: Signals, other: Signals, length: int) -> Array:
    """The frames between two of these jumps in which people make opposite steps, as on trading places."""
    opposite = np.zeros(len(frames), bool)
    for name in own:
        a, b = own[name][frames], other[name][frames]
        size = np.linalg.norm(a - b, axis=1)
        opposite |= (size > JUMP[name]) & (np.linalg.norm(a + b, axis=1) < size / 3)
    # Resampling spreads one step over neighbouring frames.
    steps = frames[opposite][np.diff(frames[opposite], prepend=-np.inf) > 1]
    return _until_undone(steps, steps, length)


def _until_undone(swaps: Array, leaps: Array, length: int) -> Array:
    """The frames from each swap up to the next leap, which undoes it, or else up to the end."""
    swapped, undone = np.zeros(length, bool), -1
    for frame in swaps:
        if frame > undone:
            undone = int(leaps[leaps > frame].min(initial=length))
            swapped[frame:undone] = True
    return np.flatnonzero(swapped)


def _stretches(frames: Array, fps: float) -> Array:
    """The stretches that hold these frames, and the frame before each, from which its step was taken."""
    frames = np.unique(frames)
    first = np.diff(frames, prepend=-np.inf) > JOIN * fps
    return np.column_stack([(frames[first] - 1).clip(0), frames[np.roll(first, -1)] + 1])
