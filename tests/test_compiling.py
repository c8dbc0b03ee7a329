import importlib
import sys

import numba
import pytest

KERNEL = """
from hmstore.compiling import cached_njit

@cached_njit(nogil=True)
def double(x):
    return 2 * x
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not take its cache folder from HOME")
@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_runs_whether_or_not_it_can_be_cached(tmp_path, monkeypatch, writable):
    (tmp_path / f"kernel_{writable}.py").write_text(KERNEL)
    if not writable:
        # A file in a folder's place stops root too.
        (tmp_path / "__pycache__").touch()
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    double = importlib.import_module(f"kernel_{writable}").double
    assert double(21) == 42 and double.targetoptions["nogil"]
    assert bool(list(tmp_path.rglob("*.nbi"))) == writable
