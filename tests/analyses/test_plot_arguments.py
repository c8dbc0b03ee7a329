"""A plot that is given the wrong table or array says which one it draws."""

import pandas as pd
import pytest
import xarray as xr

import hmstore as hm
from hmstore.errors import InputError

TABLE, ARRAY = pd.DataFrame({"x": [1.0]}), xr.DataArray([1.0], dims="x")
CALLS = {
    "plot_lags": (TABLE, ["a", "b"]),
    "plot_pseudo_dyads": (TABLE,),
    "plot_synchrony": (ARRAY,),
    "plot_response": (TABLE,),
    "plot_paired": (TABLE,),
    "plot_r2": (TABLE, "toy"),
    "plot_emotion_map": (ARRAY, "toy"),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_wrong_data_are_refused(name):
    data, *others = CALLS[name]
    for wrong in (data, None, "rms", [1.0]):
        with pytest.raises(InputError):
            getattr(hm.analyses, name)(wrong, *others)
