"""Keep a new track of the same recordings from taking the place of a person whom it fails to find."""

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import phrases
from hmstore.errors import InputError
from hmstore.ingesting.job import Job
from hmstore.store import Store

#: A person counts as tracked from so many seconds on. Less is often a false face.
_LEAST_SECONDS = 1.0
#: One track lacks a person if it has under this share of the time that the other has.
_LOST_SHARE = 0.1


def check_losses(job: Job, store: Store, data: xr.Dataset) -> list[str]:
    """Refuse `data` if it loses someone though only the tracker's version or lens is new; else give notes."""
    if not job.videos or not job.previous.recipe.tracker or "motion" not in store or "motion" not in data:
        return []
    if job.name not in store.sessions or job.previous.recipe.files != job.recipe.files:
        return []
    new = _seconds(data["motion"], store.fps)
    session = store.select(session=job.name)
    # A new track is yet to be swapped, so it has lost nobody who is there only by a swap.
    held = [_seconds(each["motion"].isel(session=0), store.fps) for each in (session, session.as_tracked())]
    old = held[0].clip(upper=held[1]).reindex(new.index, fill_value=0)
    lost = _lacking(new, old)
    if not lost:
        return []
    who = phrases.joined(f"{name} ({old[name]:.1f} s before, {new[name]:.1f} s now)" for name in lost)
    # Where another name gains what this one loses, the face is still there and has been named otherwise.
    found = _lacking(old + [_excluded(session, name) for name in old.index], new)
    if job.has_same_recordings and len(found) < len(lost):
        raise InputError(
            f"Tracking again lost {who}, so the session keeps its old track. Look at that with `hmstore "
            f"review`. To take the new one, exclude {phrases.joined(lost)} from the session and ingest again."
        )
    return [f"The new track has lost {who}. The history keeps the old one."]


def renamed_energy(job: Job, store: Store, data: xr.Dataset) -> list[str]:
    """A note if the same tables, read again, no longer give the `energy` that is stored."""
    if "energy" in data or "energy" not in store or not job.has_same_recordings:
        return []
    if job.name not in store.sessions or store.select(session=job.name)["energy"].isnull().all():
        return []
    return [
        f"What {job.quoted} gave as `energy` is now named after its header. If it is motion energy, give "
        "energy as its `variable` in recordings.csv."
    ]


def _seconds(motion: xr.DataArray, fps: float) -> pd.Series:
    """Each person's tracked time. In a store, excluded frames do not count."""
    known = np.isfinite(motion.transpose("spouse", "frame", "axis").to_numpy()).all(axis=2)
    return pd.Series(known.sum(axis=1) / fps, motion.indexes["spouse"])


def _excluded(session: Store, spouse: str) -> float:
    """The seconds in which a stored track may have a person although it reads as missing."""
    marks = session.exclusions
    own = marks[marks["spouse"].isin([spouse, ""])]
    return float((own["end"].fillna(session["n_frames"].item() / session.fps) - own["start"]).sum())


def _lacking(track: pd.Series, other: pd.Series) -> list[str]:
    return list(track.index[(other >= _LEAST_SECONDS) & (track < _LOST_SHARE * other)])
