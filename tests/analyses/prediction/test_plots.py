import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import hmstore as hm


def test_an_lsf_centroid_is_drawn_as_its_all_pole_spectrum():
    angle = 2 * np.pi * 3 / 30
    resonator = hm.ops.predictor_to_lsf([1, -2 * 0.98 * np.cos(angle), 0.98**2])
    ax = hm.analyses.plot_centroids(xr.DataArray([resonator], dims=["cluster", "order"]))
    hertz, power = ax.lines[0].get_data()
    assert hertz[power.argmax()] == pytest.approx(3, abs=0.06)
    plt.close(ax.figure)
