"""The review page's gallery: each motion type's centroid, beside its most typical clips."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hmstore import analyses, ops
from hmstore.errors import HmstoreError
from hmstore.privacy import pathless
from hmstore.review import page, proxies
from hmstore.store import Store

CLIPS = 5
# A clip's side, in sides of the head's box.
_CROP = 1.7

#: Gives videos that show a session from a start to an end.
Videos = Callable[[str, float, float], list[proxies.Proxy]]


def gallery(store: Store, filmed: list[str], videos: Videos) -> dict[str, Any]:
    """The motion types of the whole store, with clips from the `filmed` sessions, or why there are none."""
    codebook = analyses.stored_codebook(store)
    if codebook is None or "cluster" not in store:
        return {"types": [], "problem": "The store has no motion types yet. `hmstore run` adds them."}
    feature = store.provenance().set_index("variable")["inputs"]["cluster"][0]
    try:
        counts = store.compute(ops.histogram, "cluster").sum("session")
        shown = store.select(session=filmed or store.sessions[:1])
        windows = analyses.typical_windows(shown, codebook, feature, n=CLIPS)
        windows = windows[windows["session"].isin(filmed)]
    except HmstoreError as error:
        return {"types": [], "problem": pathless(error)}
    separate = [] if codebook.model == "M1" else list(codebook.centroids.dims[1:-1])
    shares = counts.sum([dim for dim in counts.dims if dim not in ("cluster", *separate)])
    shares = (shares / shares.sum("cluster").clip(min=1)).transpose(*separate, "cluster").to_series()
    types, marks = [], page.marks(store, filmed)
    for labels in shares.rename("share").reset_index().to_dict("records"):
        share = labels.pop("share")
        own = windows[(windows[list(labels)] == pd.Series(labels)).all(axis=1)]
        clips = [_clip(store, window, videos, marks) for window in own.itertuples()]
        types.append(
            _type(codebook, labels) | {"share": f"{share:.0%}", "clips": [clip for clip in clips if clip]}
        )
    problem = "" if filmed else "There are no clips to show, since no session here has a video."
    return {"types": types, "problem": problem}


def _type(codebook: ops.Codebook, labels: dict[str, Any]) -> dict[str, Any]:
    book = {dim: label for dim, label in labels.items() if dim != "cluster"}
    centroids, keys = codebook.centroids.sel(book), codebook.type_keys()
    return {
        "title": ", ".join([f"Type {labels['cluster']}", *(f"{dim} {label}" for dim, label in book.items())]),
        "labels": labels,
        "key": keys[tuple(labels[dim] for dim in keys.index.names)],
        "centroid": _chart(centroids, labels["cluster"]),
    }


def _chart(centroids: xr.DataArray, cluster: int) -> dict[str, Any]:
    """Curves on a square of side 100. Matplotlib would take longer than a small study's videos do."""
    flat = centroids.values.reshape(-1, centroids.shape[-1])
    last = centroids.dims[-1]
    hertz, curves = analyses.centroid_curves(
        xr.DataArray(flat, {last: centroids[last].values}, ["cluster", last])
    )
    low, high = int(np.floor(curves.min())), int(np.floor(curves.max())) + 1
    across, down = 100 * hertz / hertz[-1], 100 * (high - curves) / (high - low)
    lines = np.array([" ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, ys, strict=True)) for ys in down])
    # An M1 centroid has a curve for each axis.
    names = centroids[centroids.dims[1]].values.tolist() if centroids.ndim > 2 else [""]
    own = lines.reshape(len(centroids), -1)[cluster]
    ticks = [
        (tick, 100 * tick / hertz[-1]) for tick in range(0, int(hertz[-1]) + 1, 1 if hertz[-1] < 5 else 5)
    ]
    return {
        "all": lines.tolist(),
        "own": list(zip(names, own.tolist(), strict=False)),
        "ticks": ticks,
        "low": low,
        "high": high,
    }


def _clip(store: Store, window: Any, videos: Videos, marks: page.Marks) -> dict[str, Any] | None:
    tracked = page.tracked_as(marks[window.session], window.spouse, window.start)
    shown = videos(window.session, window.start, window.end)
    view = next((proxy.view for proxy in shown if tracked in proxy.camera.spouses), None)
    if view is None:
        return None
    part = max(view["parts"], key=lambda part: (part["offset"] <= window.start, part["offset"]))
    size = np.array([part["width"], part["height"]])
    centre, side = size / 2, size.max()
    if "box" in store:
        frames = slice(round(window.start * store.fps), round(window.end * store.fps))
        box = store["box"].sel(session=window.session, spouse=window.spouse).isel(frame=frames).values
        if len(box := box[np.isfinite(box).all(axis=1)]):
            corners = box.mean(axis=0).reshape(2, 2)
            centre, side = corners.mean(axis=0), _CROP * (corners[1, 0] - corners[0, 0])
    (left, top), (width, height) = 50 - 100 * centre / side, 100 * size / side
    return {
        "session": window.session,
        "spouse": window.spouse,
        "start": window.start,
        "end": window.end,
        "file": view["file"],
        "crop": f"left: {left:.1f}%; top: {top:.1f}%; width: {width:.1f}%; height: {height:.1f}%",
    }
