import pickle

import numpy as np
import pytest
from stores import intervals, sessions

import hmstore as hm
from hmstore.errors import InputError


@pytest.fixture
def thin(tmp_path):
    """The wife of "a" has `pose` in a tenth of her frames, and the husband of "c" `motion` in half of his."""
    data = sessions()
    data["pose"].values[1, 0, 15:] = data["motion"].values[2, 1, 60:] = np.nan
    store = hm.create(tmp_path / "s.hm").write(data)
    store.apply(hm.ops.rms, "pose")
    return store


def test_neither_exclusions_nor_padding_count_against_coverage(thin):
    thin.exclude(intervals(("b", "wife", 0, 1), ("a", "wife", 1, None), ("c", "husband", None, None)))
    np.testing.assert_allclose(thin.coverage("pose"), [[1, 1], [1 / 2, 1], [1, 0]])


def test_each_variable_is_kept_by_the_coverage_of_its_own_signal(thin, tmp_path):
    chosen = pickle.loads(pickle.dumps(thin.select(min_coverage=0.8).select(session=["a", "c"])))
    assert list(chosen.people().index) == [("a", "wife"), ("a", "husband"), ("c", "wife")]
    for store in (chosen, hm.open(chosen.export(tmp_path / "part.zarr"))):
        held = {name: store[name].notnull().any(store[name].dims[2:]) for name in ("motion", "pose", "rms")}
        assert held["motion"].values.tolist() == [[True, True], [True, False]]
        assert held["pose"].values.tolist() == held["rms"].values.tolist() == [[False, True], [True, False]]


def test_a_threshold_for_a_variable_goes_by_the_signal_behind_it(thin):
    lost = thin.people().index.difference(thin.select(min_coverage={"rms": 0.8}).people().index)
    assert list(lost) == [("a", "wife")]
    with pytest.raises(InputError, match="not 80"):
        thin.select(min_coverage={"rms": 80})
