"""Imports point one way, and go through public names."""

import ast
import importlib
import pickle
import re
import tomllib
from pathlib import Path

import cloudpickle
import pytest
from stores import python

import hmstore as hm

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"errors", "phrases", "__version__"},
    {"schema", "parallel", "compiling"},
    {"arguments"},
    {"ops", "tabular", "privacy", "seating", "optics"},
    {"store", "tracking", "readers", "markup"},
    {"catalogs"},
    {"ingesting", "analyses", "derived", "backend"},
    {"review"},
    {"report"},
    {"cli"},
    {"__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
#: Each source file, with the part of the package that it belongs to.
OWNERS = {
    file: Path(file.relative_to(ROOT).parts[top == "hmstore"]).stem
    for top in ("hmstore", "analyses", "catalogs")
    for file in (ROOT / top).rglob("*.py")
}
PACKAGES = sorted({owner for owner in OWNERS.values() if (ROOT / "hmstore" / owner).is_dir()})


def reached(file):
    """The dotted names below `hmstore` that a file imports, or takes from a module that it has imported."""
    nodes, bound = list(ast.walk(ast.parse(file.read_text(encoding="utf-8")))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                bound[alias.asname or alias.name] = f"{getattr(node, 'module', '')}.{alias.name}".strip(".")
    names = list(bound.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = re.split(r"[(\[]", ast.unparse(node))[0].partition(".")
            names += [f"{bound[first]}.{rest}"] if first in bound else []
    return [name.split(".")[1:] for name in names if name.startswith("hmstore.")]


def test_a_module_imports_only_its_own_part_and_lower_layers():
    assert set(OWNERS.values()) == {*RANK, "__init__"} - {"__version__"}
    upward = {
        f"{file.relative_to(ROOT)} imports {other}"
        for file, owner in OWNERS.items()
        for other, *_ in reached(file)
        if other != owner and other in RANK and RANK[other] >= RANK[owner]
    }
    assert upward == set()


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = {".".join(file.parent.relative_to(ROOT).parts) for file in OWNERS}
    names = {name if name.startswith("hmstore") else f"hmstore.{name}" for name in folders}
    assert names == set(listed["packages"])


def test_no_kernel_is_a_gufunc_whose_cache_two_processes_could_corrupt():
    assert [file for file in OWNERS if "guvectorize" in file.read_text(encoding="utf-8")] == []


def test_no_kernel_demands_a_cache_that_a_read_only_install_lacks():
    demanding = [file.name for file in OWNERS if "cache=True" in file.read_text(encoding="utf-8")]
    assert demanding == ["compiling.py"]


def test_a_package_is_used_through_its_public_names():
    private = {
        f"{file.relative_to(ROOT)} uses {other}.{rest[0]}"
        for file, owner in OWNERS.items()
        for other, *rest in reached(file)
        if other != owner and other in PACKAGES and rest and rest[0] not in module(other).__all__
    }
    assert private == set()


def module(name):
    return importlib.import_module(f"hmstore.{name}")


@pytest.mark.parametrize("name", ["", *PACKAGES])
def test_every_public_name_can_be_reached_and_no_module_shares_one(name):
    package = module(name) if name else hm
    folder = Path(package.__file__).parent
    for public in package.__all__:
        is_module = (folder / f"{public}.py").exists() or (folder / public).is_dir()
        assert isinstance(getattr(package, public), type(ast)) == is_module, public


def test_a_function_that_mentions_the_package_can_be_sent_to_a_worker():
    assert pickle.loads(cloudpickle.dumps(lambda: hm.ingest))() is hm.ingest


def test_the_command_line_starts_without_the_scientific_stack():
    code = "import sys, hmstore.cli; print({'numpy', 'xarray', 'dask'} & set(sys.modules))"
    assert python(code, stdout=-1).communicate()[0] == "set()\n"


def test_the_parts_of_tracking_import_only_downward():
    order = ["video", "kernels", "recording", "identity", "corners", "mesh", "trackers"]
    files = [file for file, owner in OWNERS.items() if owner == "tracking" and file.stem != "__init__"]
    upward = {
        f"{file.name} imports {name[1]}"
        for file in files
        for name in reached(file)
        if name[0] == "tracking"
        and order.index(name[1]) > order.index(Path(file.relative_to(ROOT).parts[2]).stem)
    }
    assert upward == set()
