"""Simulated files in other trackers' layouts, made from a head whose motion is known."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

FOCAL, DISTANCE, WIDTH = 4000.0, 4000.0, 140.0  # so that a millimetre is a pixel


def head():
    """68 points in millimetres, with cheeks (0 and 16) that are WIDTH apart."""
    points = np.random.default_rng(0).uniform([-45, -40, -25], [45, 60, 10], (68, 3))
    points[[0, 16]] = [[-WIDTH / 2, 0, 0], [WIDTH / 2, 0, 0]]
    return points


def openface(x, y=0.0, *, angles=0.0, jaw=0.0, fps=30, first=1, face_id=0):
    """A row per value of x. `angles` are our pitch, yaw and roll; `jaw` lowers point 57."""
    n = len(x)
    radians = np.radians(np.broadcast_to(angles, (n, 3))) * [-1, 1, 1]
    shapes = np.tile(head(), (n, 1, 1))
    shapes[:, 57, 1] += jaw
    place = np.column_stack([x, np.broadcast_to(y, n), np.full(n, DISTANCE)])
    solid = shapes @ Rotation.from_euler("XYZ", radians).as_matrix().mT + place[:, None]
    flat = FOCAL * solid[..., :2] / solid[..., 2:] + [640, 360]
    columns = {"frame": np.arange(n) + first, "face_id": face_id, "timestamp": (np.arange(n) / fps).round(3)}
    columns |= {"confidence": 0.98, "success": 1, "gaze_angle_x": 0.1, "gaze_angle_y": -0.2}
    columns |= {f"pose_T{a}": place[:, k] for k, a in enumerate("xyz")}
    columns |= {f"pose_R{a}": radians[:, k] for k, a in enumerate("xyz")}
    for axes, points in (("xy", flat), ("XYZ", solid)):
        columns |= {f"{a}_{p}": points[:, p, k] for k, a in enumerate(axes) for p in range(68)}
    return pd.DataFrame(columns | {"AU12_r": 1.5, "AU12_c": 1.0})


def pyfeat(x, *, pitch=10.0, roll=20.0, yaw=30.0):
    pixels = openface(x).filter(regex=r"^[xy]_")
    named = {"FaceRectX": pixels["x_0"], "FaceScore": 0.99, "Pitch": pitch, "Roll": roll, "Yaw": yaw}
    return pixels.assign(**named, AU12=0.5, input="a.mp4", frame=np.arange(len(x)))


def together(*faces):
    """Several faces' rows in one table, in a shuffled order within each frame, with ids that follow it."""
    rows = pd.concat(faces).sample(frac=1, random_state=0).sort_values("frame", kind="stable").copy()
    return rows.assign(face_id=rows.groupby("frame").cumcount().to_numpy())


def saved(frame, folder, name="table.csv", **options):
    frame.to_csv(folder / name, index=False, **options)
    return folder / name
