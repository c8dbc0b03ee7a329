"""Imports point one way."""

import ast
from pathlib import Path

from stores import python

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"errors", "__version__"},
    {"schema", "parallel"},
    {"tabular", "privacy"},
    {"store", "tracking", "readers", "ops", "catalogs"},
    {"ingest", "analyses", "derived", "backend"},
    {"report"},
    {"cli"},
    {"__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imported(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                root, *rest = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if root == "hmstore" and rest:
                    yield rest[0]


def part(name):
    return "ingest" if name.startswith("ingest_") else name


def test_a_module_imports_only_its_own_part_and_lower_layers():
    files = {
        file: file.relative_to(ROOT)
        for top in ("hmstore", "analyses", "catalogs")
        for file in (ROOT / top).rglob("*.py")
    }
    owners = {file: part(Path(path.parts[path.parts[0] == "hmstore"]).stem) for file, path in files.items()}
    assert set(owners.values()) == {*RANK, "__init__"} - {"__version__"}
    upward = [
        f"{files[file]} imports {other}"
        for file, owner in owners.items()
        for other in map(part, imported(file))
        if other != owner and RANK[other] >= RANK[owner]
    ]
    assert upward == []


def test_the_command_line_starts_without_the_scientific_stack():
    code = "import sys, hmstore.cli; print({'numpy', 'xarray', 'dask'} & set(sys.modules))"
    assert python(code, stdout=-1).communicate()[0] == "set()\n"


def test_every_public_name_can_be_reached_and_is_not_hidden_by_its_module():
    import hmstore as hm
    import hmstore.ingest

    assert callable(hmstore.ingest)
    for package in (hm.ops, hm.analyses, hm.catalogs, hm.readers, hm.tracking, hm.report):
        assert all(getattr(package, name) is not None for name in package.__all__)
