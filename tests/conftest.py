import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

pytest_plugins = ["browser"]

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """`need(condition, reason)` skips the test where something is absent; in CI it fails instead."""

    def check(condition, reason):
        if not condition:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def shared(need):
    """The folder of recordings, tables and baselines that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    need((folder / "data").is_dir(), "the reference data in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def literal(shared):
    """The baseline's plain rendering of Xiao et al., as an oracle."""
    return _baseline(shared, "literal")


@pytest.fixture(scope="session")
def score(shared):
    """The baseline's scoring of a pose track against the truth."""
    return _baseline(shared, "score").score


def _baseline(shared, name):
    import runpy
    from types import SimpleNamespace

    return SimpleNamespace(**runpy.run_path(str(shared / "baseline" / f"{name}.py")))
