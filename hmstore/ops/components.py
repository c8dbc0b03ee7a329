"""Principal components of a per-frame signal, as series."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import xarray as xr

from hmstore import schema
from hmstore.errors import InputError, NotEnoughDataError
from hmstore.ops import dynamics
from hmstore.ops.operator import by_session, operator
from hmstore.schema import Array


@dataclass(frozen=True)
class Components:
    """Fitted components. `dataset` holds their `loadings`, the `mean` and each one's `explained` share."""

    dataset: xr.Dataset

    @operator
    def series(self, signal: xr.DataArray) -> xr.DataArray:
        """Each frame's score on each component; missing where any of the frame's values is."""
        values, mean = _values(signal), self.dataset["mean"]
        dim = str(mean.dims[0])
        if dynamics.channels(values) != [dim] or not np.array_equal(values[dim], mean[dim]):
            raise InputError(
                f"These components were fitted on {mean.size} values of `{dim}`, which `{signal.name}` "
                "does not have. Give the same kind of signal, or fit new components."
            )
        loadings = self.dataset["loadings"].transpose(dim, "component")
        scores = xr.apply_ufunc(
            _scores,
            values,
            kwargs={"mean": mean.values, "loadings": loadings.values},
            input_core_dims=[[dim]],
            output_core_dims=[["component"]],
            dask="parallelized",
            output_dtypes=[np.float32],
            dask_gufunc_kwargs={"output_sizes": {"component": loadings.shape[1]}, "allow_rechunk": True},
        )
        scores = scores.assign_coords(component=loadings["component"].values)
        return schema.COMPONENTS.label(scores, units=signal.attrs.get("units"))

    @classmethod
    def from_moments(cls, sums: Array, labels: xr.DataArray, trained_on: list[str], *, n: int) -> Components:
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
        coords = {
            dim: labels.values,
            "component": np.arange(1, n + 1),
            "trained_on": np.array(trained_on, str),
        }
        return cls(xr.Dataset(variables, coords))


def fit_components(signal: xr.DataArray, *, n: int = 3) -> Components:
    """The first `n` principal components of all complete frames; for points, of their `displacement`.

    Values are centred but not scaled. A stored signal is read a few sessions at a time.
    """
    values = _values(by_session(signal))
    dims = dynamics.channels(values)
    if len(dims) != 1:
        raise InputError(f"Components need one dimension of values beside `frame`, not {dims}.")
    size = values.sizes[dims[0]] + 1
    sums = xr.apply_ufunc(
        moments,
        values,
        input_core_dims=[["frame", *dims]],
        output_core_dims=[["row", "column"]],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": {"row": size, "column": size}, "allow_rechunk": True},
    )
    sessions = np.atleast_1d(signal["session"]).tolist() if "session" in signal.coords else []
    return Components.from_moments(sums.sum(sums.dims[:-2]).values, values[dims[0]], sessions, n=n)


def moments(frames: Array) -> Array:
    """The cross products of 1 and the columns, over the complete rows. They add up across recordings."""
    complete = frames[np.isfinite(frames).all(axis=1)]
    design = np.ones((len(complete), frames.shape[1] + 1))
    design[:, 1:] = complete
    return design.T @ design


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Each component's share of the variance, and its row of loadings, whose sum is positive."""
    variance, vectors = np.linalg.eigh(covariance)
    variance, loadings = variance[::-1].clip(0), vectors.T[::-1]
    signs = np.where(loadings.sum(axis=1, keepdims=True) < 0, -1, 1)
    return variance / (variance.sum() or np.nan), loadings * signs


def _values(signal: xr.DataArray) -> xr.DataArray:
    return dynamics.position(signal, None)[0]


def _scores(values: Array, mean: Array, loadings: Array) -> Array:
    scores: Array = (values - mean.astype(np.float32)) @ loadings.astype(np.float32)
    return scores
