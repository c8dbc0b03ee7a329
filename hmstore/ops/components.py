"""Principal components of a per-frame signal, as series."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.arguments import public
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.ops import dynamics
from hmstore.ops.contract import apply, apply_to_each, by_session, operator
from hmstore.ops.rotations import as_series, axes_of, check_axes
from hmstore.ops.symmetry import mirror_images
from hmstore.schema import Array, Kind, channels

#: A score is scaled up for its hidden points as if at least this share of its squared loadings were seen.
_LEAST_SEEN = 0.25


@dataclass(frozen=True)
class Components:
    """Fitted components. `dataset` holds their `loadings`, the `mean` and each one's `explained` share."""

    dataset: xr.Dataset

    @public
    @operator
    def series(self, signal: xr.DataArray) -> xr.DataArray:
        """Each frame's score on each component; missing where any of the frame's values is.

        A face needs only some of its points. A hidden one takes its mirror image's value, and if that is
        hidden too, the scores are those that best fit the rest.
        """
        series = as_series(signal, protocol="default" if axes_of(self.dataset) else "paper")
        values, mean = dynamics.position(series)[0], self.dataset["mean"]
        dim = str(mean.dims[0])
        if channels(values) != [dim] or not values.get_index(dim).equals(mean.get_index(dim)):
            raise InputError(
                f"These components were fitted on {mean.size} values of `{dim}`, which `{signal.name}` "
                "does not have. Give the same kind of signal, or fit new components."
            )
        check_axes(self.dataset, series, "set of components")
        loadings = self.dataset.variables["loadings"].transpose(dim, "component").values.astype(np.float32)
        centre, numbers = mean.values.astype(np.float32), self.dataset["component"].values
        kernel = partial(_scores, centre=centre, loadings=loadings, mirror=_mirror(values))
        scores = apply(kernel, [values], [[dim]], {"component": numbers})
        scores = schema.COMPONENTS.label(scores, units=signal.attrs.get("units"))
        scores.attrs |= axes_of(series)
        if schema.declaration(signal) is schema.VELOCITY:  # Its units could pass for those of steps.
            scores.attrs[schema.KIND] = str(Kind.POSITION)
        return scores

    @staticmethod
    def moments(values: xr.DataArray) -> Array:
        """For each pair of values, over the frames that have both: the count, the first's sum, and the sum of
        their products. Frames of anything but a face's points must be complete."""
        dims = channels(values)
        if len(dims) != 1:
            raise InputError(f"Components need one dimension of values beside `frame`, not {dims}.")
        sizes = {"moment": 3} | dict.fromkeys(["row", "column"], values.sizes[dims[0]])
        kernel = partial(_moments, mirror=_mirror(values))
        sums = apply_to_each(kernel, [values], [["frame", *dims]], sizes, float)
        return np.asarray(sums.data.sum(axis=tuple(range(sums.ndim - len(sizes)))))

    @classmethod
    def from_moments(cls, sums: Array, labels: xr.DataArray, trained_on: list[str], *, n: int) -> Self:
        """Fit on the summed `moments` of a signal whose values are named by `labels`."""
        if not 1 <= n <= labels.size:
            raise InputError(
                f"`n` must be from 1 to {labels.size}, the number of values in a frame, not {n}."
            )
        count, dim = sums[0].max(), labels.dims[0]
        if count <= n:
            raise NotEnoughDataError(f"{n} components need more than {count:.0f} complete frames.")
        means, products = sums[1:] / np.maximum(sums[0], 1)
        variance, loadings = principal_axes(products - means * means.T)
        variables = {
            "loadings": (("component", dim), loadings[:n]),
            "mean": (dim, means.diagonal().copy()),
            "explained": ("component", variance[:n]),
        }
        coords = {dim: labels.values, "component": np.arange(1, n + 1)}
        return cls(xr.Dataset(variables, coords | {"trained_on": np.array(trained_on, str)}))


@public
def fit_components(
    signal: xr.DataArray, *, n: int = 3, protocol: str = "default", workers: int | None = None
) -> Components:
    """The first `n` principal components of all complete frames; for `pose` or points, of `displacement`.

    Values are centred but not scaled. A stored signal is read a few sessions at a time. Hidden points are
    as in `Components.series`, and `protocol="paper"` keeps Euler angles.
    """
    series = as_series(by_session(signal), protocol=protocol)
    values = dynamics.position(series)[0]
    sums = Components.moments(values)
    sessions = np.atleast_1d(signal["session"]).tolist() if "session" in signal.coords else []
    fitted = Components.from_moments(sums, values[channels(values)[0]], sessions, n=n)
    return Components(fitted.dataset.assign_attrs(axes_of(series)))


def _mirror(values: xr.DataArray) -> Array | None:
    return mirror_images(values.get_index("landmark")) if "landmark" in values.dims else None


def _partly_seen(frames: Array, lacking: Array, mirror: Array) -> tuple[Array, Array]:
    """Which of the `lacking` frames have some points, and those frames with mirror images for the hidden."""
    some = lacking.copy()
    some[lacking] = ~np.isnan(frames[lacking]).all(axis=-1)
    points = frames[some]
    return some, np.where(np.isnan(points), points[:, mirror], points)


def _moments(frames: Array, mirror: Array | None) -> Array:
    # A missing value makes its row's sum missing, and a product finds that faster than any() does.
    whole = np.isfinite(frames @ np.ones(frames.shape[1], frames.dtype))
    complete = frames[whole].astype(float)
    sums = np.ones(len(complete)) @ complete
    moments = np.stack(np.broadcast_arrays(len(complete), sums[:, None], complete.T @ complete))
    if mirror is not None:
        points = _partly_seen(frames, ~whole, mirror)[1]
        seen = np.isfinite(points).astype(float)
        points = np.where(seen, points, 0).astype(float)
        moments += [seen.T @ seen, points.T @ seen, points.T @ points]
    return moments


def _scores(frames: Array, centre: Array, loadings: Array, mirror: Array | None) -> Array:
    scores: Array = (frames - centre) @ loadings
    if mirror is not None:
        some, points = _partly_seen(frames, np.isnan(scores[..., 0]), mirror)
        scores[some] = _best_fit(points - centre, loadings)
    return scores


def _best_fit(centred: Array, loadings: Array) -> Array:
    """The scores that fit each frame's known values by least squares."""
    seen = np.isfinite(centred)
    scores: Array = np.where(seen, centred, 0) @ loadings
    lacking = ~seen.all(axis=1)
    overlap = np.tensordot(seen[lacking], loadings[:, :, None] * loadings[:, None, :], 1)
    shares, directions = np.linalg.eigh(overlap)
    along = (scores[lacking, None] @ directions) / np.maximum(shares, _LEAST_SEEN)[:, None]
    scores[lacking] = (along @ directions.mT)[:, 0]
    return scores


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Each component's share of the variance, and its row of loadings, whose sum is positive."""
    variance, vectors = np.linalg.eigh(covariance)
    variance, loadings = variance[::-1].clip(0), vectors.T[::-1]
    signs = np.where(loadings.sum(axis=1, keepdims=True) < 0, -1, 1)
    return variance / (variance.sum() or np.nan), loadings * signs
