"""An argument of the right type that holds the wrong thing is refused, and never half used."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hmstore as hm
from hmstore.errors import InputError

TABLE = pd.DataFrame({"group": list("aabbcc"), "task": list("xyxyxy"), "y": range(6), "z": range(6)})
FRAMES = xr.DataArray(np.zeros((9, 2, 5)), dims=["session", "spouse", "frame"])
TWO_UNITS = pd.DataFrame({"derivative": ["velocity", "displacement"], "measure": "x", "value": "a", "rms": 1})
CENTROIDS = xr.DataArray(np.zeros((2, 3)), dims=["cluster", "frequency"])
TWO_AXES = pd.DataFrame({"cluster": [0, 1, 0, 1], "direction": "", "p": 1})


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (hm.analyses.paired, [TABLE, ["y", "z"]], {"within": "task"}, "one measure"),
        (hm.analyses.paired, [TABLE, "y"], {"within": "taks"}, 'Did you mean "task"'),
        (hm.analyses.paired, [TABLE, "y"], {"within": "task", "subject": None}, "independent"),
        (hm.analyses.icc, [TABLE, "y"], {"seed": -1}, "seed"),
        (hm.analyses.holm, [TABLE], {}, "one column"),
        (hm.analyses.holm, [[0.2, 3.1]], {}, "from 0 to 1"),
        (hm.analyses.plot_accuracy, [TABLE], {}, "`xiao`'s `accuracy`"),
        (hm.analyses.plot_regression, [TABLE], {}, "`xiao`'s `predictions`"),
        (hm.analyses.plot_rms_by_value, [TWO_UNITS], {}, "one derivative"),
        (hm.analyses.plot_centroids, [CENTROIDS], {"clusters": TWO_AXES}, "these centroids alone"),
        (hm.report.plot_coverage, [TABLE], {}, "`quality`"),
        (hm.report.plot_timeline, [FRAMES], {}, "cannot draw"),
        (hm.report.plot_trace, [FRAMES], {}, "cannot draw"),
        (hm.report.plot_spectra, [FRAMES], {}, "cannot draw"),
        (hm.report.plot_rms, [FRAMES], {}, "one derivative"),
    ],
)
def test_the_error_names_the_cause(function, arguments, options, message):
    with pytest.raises(InputError, match=message):
        function(*arguments, **options)


def test_a_report_draws_the_first_channels_of_a_signal_that_has_too_many(tmp_path):
    data = hm.catalogs.simulate_infants(1, seconds=6, fps=10)[["landmarks"]]
    page = hm.report.write_report(hm.create(tmp_path / "s.hm", fps=10).write(data), tmp_path / "r.html")
    assert "at the start of session" in page.read_text(encoding="utf-8")
