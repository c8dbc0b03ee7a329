"""The mathematics under the mesh tracker."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hmstore import optics
from hmstore.tracking import kernels
from hmstore.tracking.mesh import fusion, least_squares
from hmstore.tracking.mesh.scene import tiles

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 30))
def test_fusion_is_weighted_least_squares(seed, frames):
    rng = np.random.default_rng(seed)
    at = np.unique(rng.integers(0, frames, 4))
    steps, values = rng.normal(size=(frames, 2)), rng.normal(size=(len(at), 2))
    step_variance, variance = rng.uniform(0.1, 2, frames), rng.uniform(0.1, 2, len(at))
    scale = np.sqrt(np.r_[step_variance[1:], variance])[:, None]
    design = np.vstack([np.diff(np.eye(frames), axis=0), np.eye(frames)[at]])
    expected = np.linalg.lstsq(design / scale, np.vstack([steps[1:], values]) / scale)[0]
    np.testing.assert_allclose(
        least_squares.fuse(steps, step_variance, at, values, variance), expected, atol=1e-9
    )


@given(st.floats(-170, 170), st.floats(-85, 85), st.floats(-170, 170))
def test_angles_follow_the_stated_order_of_rotations(pitch, yaw, roll):
    matrix = Rotation.from_euler("XYZ", [-pitch, yaw, roll], degrees=True).as_matrix()
    np.testing.assert_allclose(optics.angles(matrix), [pitch, yaw, roll], atol=1e-6)


@given(seeds)
def test_patches_recover_a_motion_despite_a_change_of_light_and_a_part_that_stays(seed):
    rng = np.random.default_rng(seed)
    texture = cv2.normalize(
        cv2.GaussianBlur(rng.random((160, 160)), (0, 0), 2), None, 20, 200, cv2.NORM_MINMAX
    )
    shift, degrees, centre = rng.uniform(-1, 1, 2), rng.uniform(-0.7, 0.7), np.array([80.0, 80.0])
    matrix = cv2.getRotationMatrix2D(centre, -degrees, 1) + np.column_stack([np.zeros((2, 2)), shift])
    moved = cv2.warpAffine(texture, matrix, (160, 160), flags=cv2.INTER_LANCZOS4) + 25
    moved[:50] = texture[:50]
    points = np.column_stack([rng.uniform(30, 130, (100, 2)), rng.uniform(-20, 20, 100)])
    motion, strays = np.zeros(6), np.zeros((100, 2))
    pictures = texture.round().astype(np.uint8), moved.round().astype(np.uint8), 1.0
    for _ in range(2):
        kernels.refine(
            *pictures, points, centre, np.ones(100), np.zeros(100), 0.05, motion, strays, kernels.HEAD_PRIOR
        )
    np.testing.assert_allclose(motion[kernels.SHIFT], shift, atol=0.06)
    np.testing.assert_allclose(np.degrees(motion[kernels.TURN]), [0, 0, degrees], atol=0.15)


def test_a_jump_is_a_jolt_and_a_violent_shake_is_not():
    time = np.arange(60) / 30
    # A fifth of a face width to either side, four times a second.
    shake = (0.2 * 2 * np.pi * 4 * np.cos(2 * np.pi * 4 * time))[:, None]
    assert not fusion.jolts(shake, np.full(60, 1 / 30))[1:-1].any()
    drift = np.full((60, 1), 0.1)
    drift[20] += 0.05 * 30
    assert list(np.flatnonzero(fusion.jolts(drift, np.full(60, 1 / 30)))) == [20]


@given(st.integers(64, 1920), st.integers(64, 1920), st.floats(0, 1), st.floats(0, 1))
def test_every_small_face_lies_whole_in_a_window_that_shows_it(width, height, across, down):
    x, y = 20 + across * (width - 40), 20 + down * (height - 40)
    windows = [window for window in tiles(width, height) if window.side <= 720]
    assert any(max(abs(x - w.x), abs(y - w.y)) + 20 <= w.side / 2 + 1e-6 for w in windows)
