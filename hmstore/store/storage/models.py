"""Fitted models as JSON, so that opening one cannot run code."""

import json

import numpy as np
import xarray as xr

from hmstore.store.storage.layout import jsonable


def to_text(model: xr.Dataset) -> str:
    fields = model.to_dict(data="list")
    for name, variable in (fields["coords"] | fields["data_vars"]).items():
        variable |= {"dtype": model[name].to_numpy().dtype.str, "shape": model[name].shape}
    return json.dumps(fields, default=jsonable)


def from_text(text: str) -> xr.Dataset:
    fields = json.loads(text)
    for variable in (fields["coords"] | fields["data_vars"]).values():
        variable["data"] = np.array(variable["data"], variable["dtype"]).reshape(variable["shape"])
    return xr.Dataset.from_dict(fields)
