"""Fitted models as JSON, so that opening one cannot run code."""

import json

import numpy as np
import xarray as xr

from hmstore.store.storage.layout import jsonable, model_grid
from hmstore.store.storage.snapshot import Snapshot


def to_text(model: xr.Dataset) -> str:
    fields = model.to_dict(data="list")
    for name, variable in (fields["coords"] | fields["data_vars"]).items():
        variable |= {"dtype": model[name].to_numpy().dtype.str, "shape": model[name].shape}
    return json.dumps(fields, default=jsonable)


def trained_on(model: xr.Dataset) -> set[str]:
    return set(map(str, np.ravel(model.get("trained_on", []))))


def read_text(snapshot: Snapshot, name: str) -> str:
    return str(snapshot.load([(model_grid(snapshot.layout.models[name]), (0,))])[0][0])


def read(snapshot: Snapshot, name: str) -> xr.Dataset:
    return from_text(read_text(snapshot, name))


def from_text(text: str) -> xr.Dataset:
    fields = json.loads(text)
    for variable in (fields["coords"] | fields["data_vars"]).values():
        variable["data"] = np.array(variable["data"], variable["dtype"]).reshape(variable["shape"])
    return xr.Dataset.from_dict(fields)
