import hashlib
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hmstore.errors import HmstoreError
from hmstore.tracking import fetch_models
from hmstore.tracking.mesh import models


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Stand in for pip with a wheel that holds `index.content`, or with a failure if that is None."""

    def pip(command, **_):
        pip.calls += 1
        if pip.content is not None:
            with zipfile.ZipFile(Path(command[command.index("-d") + 1]) / "one.whl", "w") as wheel:
                wheel.writestr("mediapipe/modules/face/net.tflite", pip.content)
        return subprocess.CompletedProcess(command, pip.content is None)

    pip.calls, pip.content = 0, b"weights"
    monkeypatch.setattr(models.subprocess, "run", pip)
    monkeypatch.setattr(models, "SHA256", {"net.tflite": hashlib.sha256(b"weights").hexdigest()})
    monkeypatch.setenv("HMSTORE_MODELS", str(tmp_path / "models"))
    return pip


def test_workers_that_start_together_download_once(index):
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(lambda _: fetch_models(), range(4)))
    assert (folder / "net.tflite").read_bytes() == b"weights"
    assert index.calls == 1


def test_a_damaged_model_is_replaced(index):
    (fetch_models() / "net.tflite").write_bytes(b"wei")
    assert (fetch_models() / "net.tflite").read_bytes() == b"weights"


def test_a_copied_folder_needs_no_network(index):
    folder = fetch_models()
    index.content = None
    assert fetch_models() == folder


@pytest.mark.parametrize(("content", "cause"), [(None, "could not download"), (b"other", "wrong checksum")])
def test_a_failed_download_says_what_to_do_and_keeps_nothing(index, tmp_path, content, cause):
    index.content = content
    with pytest.raises(HmstoreError, match=f"{cause}.*HMSTORE_MODELS"):
        fetch_models()
    assert not list(tmp_path.rglob("*.tflite"))


def test_a_folder_that_lacks_one_model_names_it_and_keeps_the_others(index, monkeypatch):
    folder = fetch_models()
    monkeypatch.setitem(models.SHA256, "eye.tflite", "0")
    index.content = None
    with pytest.raises(HmstoreError, match=r"lacks eye\.tflite, and pip.*HMSTORE_MODELS"):
        fetch_models()
    assert (folder / "net.tflite").read_bytes() == b"weights"


def test_a_folder_that_cannot_be_made_is_named(index, tmp_path):
    (tmp_path / "models").touch()
    with pytest.raises(HmstoreError, match=r"models.*cannot be put there"):
        fetch_models()
