import hashlib
import http.server
import os
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from encoding import encode
from stores import python

import hmstore as hm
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
        return subprocess.CompletedProcess(command, pip.content is None, "", "ERROR: no route")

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


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
def test_the_lock_on_a_labs_shared_folder_follows_the_umask(index, monkeypatch):
    modes = []
    monkeypatch.setattr(models, "_download", lambda at: modes.append((at / "download.lock").stat().st_mode))
    earlier = os.umask(0o002)
    try:
        fetch_models()
    finally:
        os.umask(earlier)
    assert [mode & 0o777 for mode in modes] == [0o664]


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
    with pytest.raises(HmstoreError, match=f"(?s){cause}.*HMSTORE_MODELS"):
        fetch_models()
    assert not list(tmp_path.rglob("*.tflite"))


def test_a_folder_that_lacks_one_model_names_it_and_keeps_the_others(index, monkeypatch):
    folder = fetch_models()
    monkeypatch.setitem(models.SHA256, "eye.tflite", "0")
    index.content = None
    with pytest.raises(HmstoreError, match=r"(?s)lacks eye\.tflite, and pip.*HMSTORE_MODELS"):
        fetch_models()
    assert (folder / "net.tflite").read_bytes() == b"weights"


def test_a_folder_that_cannot_be_made_is_named(index, tmp_path):
    (tmp_path / "models").touch()
    with pytest.raises(HmstoreError, match=r"models.*cannot be put there"):
        fetch_models()


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_folder(index, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.delenv("HMSTORE_MODELS")
    monkeypatch.setattr(models, "user_cache_path", lambda name: tmp_path / "file" / name)
    with pytest.warns(UserWarning, match="this run only.*HMSTORE_MODELS"):
        folder = fetch_models()
    assert (folder / "net.tflite").read_bytes() == b"weights"
    assert (fetch_models(), index.calls) == (folder, 1)


def test_a_proxys_refusal_is_shown_in_pips_words(tmp_path, monkeypatch):
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(407)

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        for name in [name for name in os.environ if name.startswith("PIP_") or "proxy" in name.lower()]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"https://{address}/simple")
        monkeypatch.setenv("PIP_PROXY", f"http://{address}")
        monkeypatch.setenv("HMSTORE_MODELS", str(tmp_path))
        with pytest.raises(HmstoreError, match="407 Proxy Authentication Required"):
            fetch_models()
        proxy.shutdown()


def test_without_litert_mesh_says_so_once_before_any_download_or_file(index, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    (tmp_path / "videos").mkdir()
    for shade, name in enumerate(["a.mp4", "b.mp4"]):
        path = encode(tmp_path / "videos" / name, [np.full((48, 64, 3), 99 * shade, np.uint8)] * 3)
    for attempt in (lambda: hm.ingest(path.parent, tmp_path / "s.hm"), lambda: hm.tracking.track(path, {})):
        with pytest.raises(HmstoreError, match=r"^The tracker `mesh` needs LiteRT.*--tracker corners"):
            attempt()
    assert index.calls == 0 and not (tmp_path / "s.hm").exists()


def test_corners_loads_without_litert():
    without = "import sys, hmstore as hm; sys.modules['ai_edge_litert'] = None"
    assert python(f"{without}; hm.tracking.TRACKERS['corners'].load()").wait() == 0
