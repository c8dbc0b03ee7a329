"""`pose` is measured about the head's own axes, wherever the camera stands."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from scipy.spatial.transform import Rotation
from turned_heads import SIGNS, rotations, seen_from

import hmstore as hm
from hmstore import ops, schema
from hmstore.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FPS, FRAMES = 30, 240
DYNAMICS = [ops.displacement, ops.velocity, ops.acceleration, ops.rms]
MEASURES = {op.__name__: op for op in [*DYNAMICS, ops.spectrum, ops.lsf]} | {
    "synchrony": lambda pose, **options: ops.synchrony(pose, window=3, step=2, max_lag=0.5, **options),
    "coherence": lambda pose, **options: ops.coherence(pose, window=1, step=1, **options),
    "components": lambda pose, **options: ops.fit_components(pose, n=2, **options).series(pose),
}
CAMERAS = {"upside down": [0, 0, 180], "in profile": [0, 90, 0], "from below": [175, 20, -95]}


def heads(seed=0, size=1.0, dtype=float):
    """Two people whose heads wander, with a gap."""
    angles = size * np.random.default_rng(seed).normal(size=(2, FRAMES, 3)).cumsum(axis=1)
    angles[0, 100:104] = np.nan
    pose = schema.recording(np.arange(FRAMES) / FPS, ["a", "b"], pose=angles)["pose"]
    return pose.copy(data=angles.astype(dtype))


def vectors(turn):
    return turn.as_rotvec(degrees=True) * SIGNS


def assert_alike(actual, expected, tolerance=1e-3):
    assert expected.notnull().any()
    xr.testing.assert_allclose(actual, expected, rtol=1e-6, atol=tolerance)


@pytest.mark.parametrize("size", [0.01, 1, 40])
def test_the_dynamics_agree_with_scipy(size):
    pose = heads(size=size)[1]
    turned = rotations(pose)
    speed = vectors(turned[:-1].inv() * turned[1:]) * FPS
    expected = [vectors(turned.mean().inv() * turned), speed, np.diff(speed, axis=0) * FPS]
    found = [ops.displacement(pose), ops.velocity(pose)[1:], ops.acceleration(pose)[1:-1]]
    for order, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)
        np.testing.assert_allclose(ops.rms(pose)[:, order], np.sqrt((theirs**2).mean(axis=0)), rtol=1e-6)


@given(st.integers(0, 9999))
def test_no_fixed_rotation_of_the_camera_changes_a_measure(seed):
    pose, mask = heads(seed), xr.DataArray(np.arange(FRAMES) % 50 < 40, dims="frame")
    other = seen_from(pose, Rotation.from_quat(np.random.default_rng(seed).normal(size=4)))
    for measure in MEASURES.values():
        assert_alike(measure(other), measure(pose))
    for measure in DYNAMICS:
        assert_alike(measure(other, mask), measure(pose, mask))


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("smoothed", [False, True])
def test_stored_angles_give_the_same_at_the_wrap_and_in_profile(camera, smoothed):
    pose = heads(dtype=np.float32)
    other = seen_from(pose, rotations(CAMERAS[camera]))
    assert abs(other.diff("frame")).max() > 90
    if smoothed:
        pose, other = (ops.smooth(own, window=0.2).rename("steady") for own in (pose, other))
    for measure in DYNAMICS[:3]:
        assert_alike(measure(other), measure(pose), 1e-4 * float(measure(pose).std()))
    np.testing.assert_allclose(ops.rms(other), ops.rms(pose), rtol=1e-5)


def test_a_nod_seen_from_the_side_is_pitch_alone():
    nod = heads()[1] * [1, 0, 0]
    speed = ops.velocity(seen_from(nod, 45))
    np.testing.assert_allclose(speed[1:], nod.diff("frame") * FPS, atol=1e-4)


def test_smoothing_small_turns_is_smoothing_their_angles():
    pose = heads(size=0.05)[1]
    smoothed = ops.smooth(pose, window=0.2)
    np.testing.assert_allclose(smoothed[3:-3], savgol_filter(pose, 7, 2, axis=0)[3:-3], atol=1e-3)
    assert smoothed.name == "pose" and schema.kind_of(smoothed.rename("steady")) is schema.Kind.ROTATION
    assert np.flatnonzero(ops.smooth(heads(), window=0.2)[0, 3:-3, 0].isnull()).tolist() == [*range(94, 104)]


@pytest.mark.parametrize("name", [*list(MEASURES)[:-1], "smooth"])
def test_the_order_of_angles_and_dimensions_is_kept(name):
    measure = MEASURES.get(name, lambda pose: ops.smooth(pose, window=0.2))
    pose, order = seen_from(heads(), 50), ["roll", "pitch", "yaw"]
    found, expected = measure(pose.sel(angle=order).transpose().chunk(angle=1)), measure(pose)
    assert found.chunks
    assert_alike(found.transpose(*expected.dims), expected.sel(angle=order))


def test_a_centre_is_an_orientation():
    pose = seen_from(heads(), 50)
    centre = pose.isel(frame=0, drop=True).sel(angle=["yaw", "roll", "pitch"])
    turned = rotations(pose[1])
    expected = vectors(turned[0].inv() * turned)
    np.testing.assert_allclose(ops.displacement(pose, centre=centre)[1], expected, atol=1e-5)
    np.testing.assert_allclose(ops.rms(pose, centre=centre)[1, :, 0], np.sqrt((expected**2).mean(0)), 1e-6)
    np.testing.assert_allclose(ops.displacement(pose, centre=0)[1], vectors(turned), atol=1e-5)
    np.testing.assert_allclose(ops.displacement(pose, centre=pose)[1], 0, atol=1e-9)
    with pytest.raises(InputError, match="pitch, yaw and roll"):
        ops.rms(pose, centre=centre.sel(angle=["yaw"]))


def test_a_frame_that_lacks_one_angle_is_missing():
    pose = heads()[1]
    pose[10, 2] = np.nan
    assert np.flatnonzero(ops.velocity(pose).isnull().all("angle")).tolist() == [0, 10, 11]
    assert ops.rms(pose * np.nan).isnull().all()


@pytest.mark.parametrize("name", MEASURES)
def test_the_papers_protocol_and_other_angles_stay_plain_series(name):
    pose = seen_from(heads(), 50)
    joint = pose.rename("joint").assign_attrs(long_name="a joint's angles")
    assert_alike(MEASURES[name](pose, protocol="paper"), MEASURES[name](joint, protocol="paper"))
    if name not in ("displacement", "rms"):
        assert_alike(MEASURES[name](pose, protocol="paper"), MEASURES[name](joint))
    np.testing.assert_allclose(ops.velocity(joint)[:, 1:], joint.diff("frame") * FPS, rtol=1e-5)


@pytest.mark.parametrize("angles", ["pitch", ["pitch", "yaw"]])
@pytest.mark.parametrize("op", [*DYNAMICS, ops.spectrum, ops.lsf])
def test_some_angles_alone_are_a_plain_series_with_a_warning(op, angles):
    part = heads().sel(angle=angles)
    with pytest.warns(UserWarning, match="select afterwards") as caught:
        found = op(part)
    assert [one.filename for one in caught] == [__file__]
    assert_alike(found, op(part.assign_attrs(hmstore_kind="position")))
    op(part, protocol="paper")
    op(ops.velocity(heads()).sel(angle=angles))


def test_a_stored_copy_is_as_free_of_the_seat(tmp_path):
    pose = heads(dtype=np.float32)
    both = xr.concat([pose, seen_from(pose, 60)], xr.DataArray(["front", "side"], dims="session"))
    store = hm.create(tmp_path / "s.hm").write(both.rename("head"))
    store.apply(ops.smooth, "head", name="steady", window=0.2)
    front, side = store.apply(ops.rms, "steady").values
    np.testing.assert_allclose(side, front, rtol=1e-5)


@pytest.mark.parametrize("first", [lambda pose, protocol: pose, ops.velocity])
def test_a_model_never_takes_one_kind_of_angles_for_the_other(first):
    signals = {protocol: first(heads(), protocol=protocol) for protocol in ops.PROTOCOLS}
    own, euler = (ops.spectrum(signal, protocol=protocol) for protocol, signal in signals.items())
    with pytest.raises(InputError, match='with protocol="paper", or fit the codebook again'):
        ops.fit_codebook(euler, k=2).label(own)
    with pytest.raises(InputError, match='without protocol="paper"'):
        ops.fit_codebook(own, k=2).label(euler)


def test_components_of_euler_velocities_refuse_the_heads_own():
    fitted = ops.fit_components(ops.velocity(heads(), protocol="paper"))
    with pytest.raises(InputError, match="Euler"):
        fitted.series(ops.velocity(heads()))


@pytest.mark.parametrize("op", [*DYNAMICS, ops.smooth])
def test_radians_give_the_result_of_degrees_in_radians(op):
    pose = seen_from(heads(), 60)
    options = {"window": 0.2} if op is ops.smooth else {}
    found = op(np.radians(pose).assign_attrs(units="rad"), **options)
    np.testing.assert_allclose(np.degrees(found), op(pose, **options), rtol=1e-5, atol=1e-4)
    assert found.attrs["units"].startswith("rad")


def test_a_store_does_not_take_radians_for_degrees(tmp_path):
    radians = np.radians(heads()).assign_attrs(units="radians").expand_dims(session=["a"])
    with pytest.raises(InputError, match="stored in degrees"):
        hm.create(tmp_path / "s.hm").write(radians)


def test_a_centre_is_in_the_units_of_its_angles():
    pose = heads()
    found = ops.displacement(np.radians(pose).assign_attrs(units="radians"), centre=np.radians(20))
    np.testing.assert_allclose(np.degrees(found), ops.displacement(pose, centre=20), atol=1e-4)


def test_angles_in_unknown_units_are_not_taken_for_degrees():
    turns = (heads() / 360).assign_attrs(units="turns")
    with pytest.warns(UserWarning, match='has units="turns".*in degrees'):
        found = ops.velocity(turns)
    np.testing.assert_allclose(found.isel(frame=slice(1, None)), turns.diff("frame") * FPS, atol=1e-4)
    assert "axes" not in found.attrs
