"""Principal components of a per-frame signal, as series."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.ops import dynamics
from hmstore.ops.contract import apply, by_session, each, operator
from hmstore.schema import Array, Kind, channels


@dataclass(frozen=True)
class Components:
    """Fitted components. `dataset` holds their `loadings`, the `mean` and each one's `explained` share."""

    dataset: xr.Dataset

    @operator
    def series(self, signal: xr.DataArray) -> xr.DataArray:
        """Each frame's score on each component; missing where any of the frame's values is."""
        values, mean = dynamics.position(signal)[0], self.dataset["mean"]
        dim = str(mean.dims[0])
        if channels(values) != [dim] or not values.get_index(dim).equals(mean.get_index(dim)):
            raise InputError(
                f"These components were fitted on {mean.size} values of `{dim}`, which `{signal.name}` "
                "does not have. Give the same kind of signal, or fit new components."
            )
        loadings = self.dataset.variables["loadings"].transpose(dim, "component").values.astype(np.float32)
        centre, numbers = mean.values.astype(np.float32), self.dataset["component"].values
        scores = apply(lambda frames: (frames - centre) @ loadings, [values], [[dim]], {"component": numbers})
        scores = schema.COMPONENTS.label(scores, units=signal.attrs.get("units"))
        if schema.declaration(signal) is schema.VELOCITY:  # Its units could pass for those of steps.
            scores.attrs[schema.KIND] = str(Kind.POSITION)
        return scores

    @staticmethod
    def moments(values: xr.DataArray) -> Array:
        """The cross products of 1 and a frame's values, summed over the complete frames."""
        dims = channels(values)
        if len(dims) != 1:
            raise InputError(f"Components need one dimension of values beside `frame`, not {dims}.")
        sizes = dict.fromkeys(["row", "column"], values.sizes[dims[0]] + 1)
        sums = apply(partial(each, _moments, 2), [values], [["frame", *dims]], sizes, float)
        return np.asarray(sums.data.sum(axis=tuple(range(sums.ndim - 2))))

    @classmethod
    def from_moments(cls, sums: Array, labels: xr.DataArray, trained_on: list[str], *, n: int) -> Self:
        """Fit on the summed `moments` of a signal whose values are named by `labels`."""
        if not 1 <= n <= labels.size:
            raise InputError(
                f"`n` must be from 1 to {labels.size}, the number of values in a frame, not {n}."
            )
        count, dim = sums[0, 0], labels.dims[0]
        if count <= n:
            raise NotEnoughDataError(f"{n} components need more than {count:.0f} complete frames.")
        mean = sums[0, 1:] / count
        variance, loadings = principal_axes(sums[1:, 1:] / count - np.outer(mean, mean))
        variables = {
            "loadings": (("component", dim), loadings[:n]),
            "mean": (dim, mean),
            "explained": ("component", variance[:n]),
        }
        coords = {dim: labels.values, "component": np.arange(1, n + 1)}
        return cls(xr.Dataset(variables, coords | {"trained_on": np.array(trained_on, str)}))


def fit_components(signal: xr.DataArray, *, n: int = 3) -> Components:
    """The first `n` principal components of all complete frames; for points, of their `displacement`.

    Values are centred but not scaled. A stored signal is read a few sessions at a time.
    """
    values = dynamics.position(by_session(signal))[0]
    sums = Components.moments(values)
    sessions = np.atleast_1d(signal["session"]).tolist() if "session" in signal.coords else []
    return Components.from_moments(sums, values[channels(values)[0]], sessions, n=n)


def _moments(frames: Array) -> Array:
    # A missing value makes its row's sum missing, and a product finds that faster than any() does.
    complete = frames[np.isfinite(frames @ np.ones(frames.shape[1], frames.dtype))].astype(float)
    sums = np.ones(len(complete)) @ complete
    return np.block([[np.array([[len(complete)]]), sums[None]], [sums[:, None], complete.T @ complete]])


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Each component's share of the variance, and its row of loadings, whose sum is positive."""
    variance, vectors = np.linalg.eigh(covariance)
    variance, loadings = variance[::-1].clip(0), vectors.T[::-1]
    signs = np.where(loadings.sum(axis=1, keepdims=True) < 0, -1, 1)
    return variance / (variance.sum() or np.nan), loadings * signs
