"""`pose` as SciPy's rotations, and as another camera would see it."""

import numpy as np
from scipy.spatial.transform import Rotation

SIGNS = np.array([-1, 1, 1])


def rotations(angles):
    return Rotation.from_euler("XYZ", np.asarray(angles, float) * SIGNS, degrees=True)


def seen_from(pose, camera):
    """A labelled pose, with `angle` last, once the camera is turned by a Rotation or by so much yaw."""
    if not isinstance(camera, Rotation):
        camera = rotations([0, camera, 0])
    values = np.array(pose.values, float)
    valid = np.isfinite(values).all(axis=-1)
    values[valid] = (camera * rotations(values[valid])).as_euler("XYZ", degrees=True) * SIGNS
    return pose.copy(data=values.astype(pose.dtype))
