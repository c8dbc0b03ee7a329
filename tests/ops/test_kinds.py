"""A signal's kind is declared, and stays with it."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from stores import sessions

import hmstore as hm
from hmstore import ops, schema
from hmstore.errors import InputError
from hmstore.schema import Kind

SHAPES = {"pose": (3,), "motion": (2,), "landmarks": (49, 3), "gaze": (2,)}
SWITCH = np.repeat([0.0, 1.0], 10)


def signal(name, values=None, fps=30, seed=0):
    if values is None:
        values = np.random.default_rng(seed).normal(size=(60, *SHAPES[name]))
    return schema.recording(np.arange(len(values)) / fps, ["solo"], **{name: values[None]})[name]


def is_blended(series):
    assert series.min() >= 0 and series.max() <= 1
    return bool(((series > 0) & (series < 1)).any())


@given(st.sampled_from(list(SHAPES)), st.integers(0, 999))
def test_the_velocity_of_a_velocity_is_the_acceleration(name, seed):
    own = signal(name, seed=seed)
    twice = ops.velocity(ops.velocity(own).rename("speed"))
    np.testing.assert_allclose(twice[0, 2:], ops.acceleration(own)[0, 1:-1], atol=0.01)


def test_a_kind_outlasts_selection_renaming_smoothing_and_the_store(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions())
    store.apply(ops.smooth, "motion", name="smoothed", window=0.2)
    store.apply(ops.smooth, "pose", name="steady", window=0.2)
    store.apply(ops.velocity, "pose", name="turning")
    store.write(store["motion"].load().rename("copied"))
    store = hm.open(tmp_path / "s.hm")
    kinds = {"smoothed": Kind.STEP, "copied": Kind.STEP, "steady": Kind.ROTATION, "turning": Kind.POSITION}
    assert {name: schema.kind_of(store[name][0, 0].rename("other")) for name in kinds} == kinds
    np.testing.assert_array_equal(ops.velocity(store["smoothed"]), store["smoothed"])


def test_components_of_steps_are_steps_and_those_of_a_velocity_are_not():
    motion = signal("motion")
    for own, kind in ((motion, Kind.STEP), (ops.velocity(motion), Kind.POSITION)):
        assert schema.kind_of(ops.fit_components(own, n=2).series(own)) is kind


def test_summed_motion_with_a_name_and_units_of_its_own_is_a_position():
    motion = signal("motion")
    place = (motion.cumsum("frame") / 30).rename("place").assign_attrs(units="face widths")
    np.testing.assert_allclose(ops.velocity(place)[0, 1:], motion[0, 1:], atol=1e-4)


def test_labels_computed_from_a_measure_are_not_blended(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions())
    store.apply(lambda pose: (pose > pose.mean("frame")).astype("float32"), "pose", name="turned")
    resampled = ops.resample(store["turned"][0].load(), fps=47).values
    assert set(resampled[np.isfinite(resampled)]) == {0, 1}


@pytest.mark.parametrize(
    ("long_name", "units", "kind"),
    [
        ("head velocity; +x right, +y down", "face widths/s", Kind.STEP),
        ("scores on principal components", "face widths/s", Kind.STEP),
        ("change of displacement per second", "face widths/s", Kind.POSITION),
        (
            "head angle; +pitch nose up, +yaw nose toward the image's left, +roll clockwise",
            "degrees",
            Kind.ROTATION,
        ),
        ("a joint's angle", "degrees", None),
    ],
)
def test_a_renamed_signal_is_known_by_its_description(long_name, units, kind):
    assert (
        schema.kind_of(xr.DataArray(0.0, name="own", attrs={"long_name": long_name, "units": units})) is kind
    )


def test_no_two_variables_share_a_description():
    assert len({variable.meaning for variable in schema.VARIABLES.values()}) == len(schema.VARIABLES)


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="Choose from position, step"):
        ops.velocity(signal("pose").assign_attrs(hmstore_kind="steps"))


@pytest.mark.parametrize(("name", "blended"), [("confidence", True), ("energy", True), ("ratings", False)])
def test_a_declared_variable_is_resampled_as_declared_whatever_its_values(name, blended):
    own = signal(name, SWITCH[:, None] if name == "ratings" else SWITCH, fps=10)
    assert is_blended(ops.resample(own, fps=30)) == blended
    assert not is_blended(ops.resample(own.rename("undeclared"), fps=30))


def test_a_kind_of_ones_own_overrides_the_declared_one():
    own = signal("confidence", SWITCH / 2, fps=10).assign_attrs(hmstore_kind="label")
    assert set(ops.resample(own, fps=30).values.flat) == {0, 0.5}


def test_action_units_go_by_their_suffix():
    blended = {"AU12_r": True, "AU12_c": False, "AU12": False}
    units = signal("action_units", np.tile(SWITCH[:, None], 3), fps=10).assign_coords(
        action_unit=list(blended)
    )
    together = ops.resample(units.transpose(), fps=30)
    for name, expected in blended.items():
        assert is_blended(together.sel(action_unit=name)) == expected
        assert is_blended(ops.resample(units.sel(action_unit=name), fps=30)) == expected


@pytest.mark.parametrize("name", ["pose", "gaze"])
def test_declared_angles_take_the_short_way_round_without_their_units(name):
    own = signal(name, np.repeat([179.5, -179.5], 10)[:, None] * np.ones(SHAPES[name]), fps=10)
    assert abs(ops.resample(own.drop_attrs(), fps=30)).min() > 179


def test_the_velocity_of_motion_is_resampled_as_motion_is():
    motion = signal("motion", fps=25)
    np.testing.assert_array_equal(ops.resample(ops.velocity(motion), fps=30), ops.resample(motion, fps=30))
