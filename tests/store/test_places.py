"""Stores in the folders that labs have: browsed, shared, read-only, or on a drive without hard links."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from stores import environment, same

import hmstore as hm
from hmstore.errors import StoreError

LITTER = [".DS_Store", "desktop.ini", "Thumbs.db", "._ref.json", "._tag.paper"]


def litter(folder):
    for parent in [Path(folder), *filter(Path.is_dir, Path(folder).rglob("*"))]:
        for name in LITTER:
            (parent / name).write_text("x")


def test_a_file_managers_files_do_no_harm(tmp_path, data, capfd):
    litter(tmp_path)
    (tmp_path / "s.hm").mkdir()
    litter(tmp_path / "s.hm")
    store = hm.create(tmp_path / "s.hm").write(data).tag("paper")
    for step in (
        lambda: store.history().tags[0] == "paper",
        lambda: store.tag("second").drop("motion").drop("age").compact(),
        lambda: store.compact(confirm=True),
        lambda: store.remove("a", confirm=True),
        lambda: store.remove("b", confirm=True),
    ):
        litter(store.location)
        assert step()
    litter(store.location)
    with pytest.warns(UserWarning, match="less 2 sessions"):
        same(hm.open(store.location, version="paper")["pose"], data.pose[2:, :, :120])
    litter(store.export(tmp_path / "out.zarr"))
    assert hm.open(tmp_path / "out.zarr").verify() == []
    assert "ERROR" not in "".join(capfd.readouterr())


def test_a_read_only_store_says_so_and_reads_untouched(store, monkeypatch):
    litter(store.tag("paper").location)
    files = sorted(Path(store.location).rglob("*"))
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # Permissions do not bind root.
    for change in (lambda: store.tag("new"), lambda: store.remove("a"), store.compact):
        with pytest.raises(StoreError, match="is read-only"):
            change()
    assert hm.open(store.location, version="paper").history().tags[0] == "paper"
    assert sorted(Path(store.location).rglob("*")) == files


@pytest.mark.skipif(sys.platform != "linux", reason="the rules for a folder's group are Linux's")
@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_the_umask_and_the_folders_group_decide_who_may_write(tmp_path, data, umask, prepared):
    lab, group = tmp_path / "lab", 4321 if os.geteuid() == 0 else max(os.getgroups())
    earlier = os.umask(umask)
    try:
        lab.mkdir()
        os.chown(lab, -1, group)
        lab.chmod(0o2777 & ~umask)
        store = hm.create(lab if prepared else lab / "s.hm").write(data).tag("paper")
        store.remove("a", confirm=True)
        for name in ("out.zarr", "out.zip", "out.csv"):
            store.export(lab / name)
    finally:
        os.umask(earlier)
    for path in [lab, *lab.rglob("*")]:
        wanted = (0o2777 if path.is_dir() else 0o666) & ~umask
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (wanted, group), path


NO_LINKS = """
#include <errno.h>
#include <string.h>
int linkat(int a, const char *from, int b, const char *to, int flags) {
    if (strstr(to, "/exfat/")) { errno = EPERM; return -1; }
    return syscall(SYS_linkat, a, from, b, to, flags);
}
int link(const char *from, const char *to) { return linkat(AT_FDCWD, from, AT_FDCWD, to, 0); }
"""
A_WHOLE_LIFE = """
import os, sys, pytest
import hmstore as hm
from stores import sessions
store = hm.create(sys.argv[1] + "/s.hm").write(sessions()).tag("paper")
pytest.raises(PermissionError, os.link, sys.argv[1] + "/s.hm/commit.lock", sys.argv[1] + "/link")
store.apply(hm.ops.rms, "pose")
store.remove("a", confirm=True)
store.drop("rms").drop("pose").compact(confirm=True)
assert hm.open(store.location, version="paper").sessions == ["b", "c"] and store.verify() == []
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs LD_PRELOAD and cc")
def test_a_store_lives_on_a_drive_without_hard_links(tmp_path):
    headers = [f"-include{name}" for name in ("fcntl.h", "unistd.h", "sys/syscall.h")]
    build = ["cc", *headers, "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "no_links.so"]
    subprocess.run(build, input=NO_LINKS, text=True, check=True)
    preloaded = environment() | {"LD_PRELOAD": str(tmp_path / "no_links.so")}
    subprocess.run([sys.executable, "-c", A_WHOLE_LIFE, tmp_path / "exfat"], env=preloaded, check=True)
