import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import hmstore as hm
from hmstore.analyses import registry
from hmstore.analyses.registry import Analysis


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = hm.create(tmp_path_factory.mktemp("registry") / "s.hm", fps=30)
    store.write(hm.catalogs.simulate_couples(4, seconds=5))
    return store


def echo(store, *, task, window=2.0, group="group"):
    return SimpleNamespace(sessions=len(store.sessions), task=task, window=window, group=group)


@pytest.fixture
def run(store, monkeypatch):
    """Run a list of one new analysis, with these tables of catalog.toml."""

    def run(settings, group="group", **declared):
        monkeypatch.setattr(registry, "ANALYSES", [Analysis(echo, "Echo", **declared)])
        monkeypatch.setattr(type(store), "attrs", {"analyses": settings})
        return hm.analyses.run_all(store, group=group)

    return run


def test_a_listed_analysis_runs_once_for_each_of_its_tables(run):
    tables = [{"task": "a", "select": {"session": "s0000"}}, {"task": "b", "window": 4, "group": "family"}]
    results, skipped = run({"echo": tables})
    assert [tuple(vars(result).values()) for result in results] == [
        (1, "a", 2, "group"),
        (4, "b", 4, "family"),
    ]
    assert skipped == {}
    assert {result.group for result in run({"echo": tables}, group="session")[0]} == {"session"}


@pytest.mark.parametrize(
    ("settings", "name", "reason"),
    [
        ({}, "Echo", "Name the task."),
        ({"echo": {"task": "a", "window": "2"}}, "Echo", 'Take the quotes off "2"'),
        ({"echo": {"task": "a", "widow": 2}}, "Echo", "It takes: task, window, group."),
        ({"eco": {}}, "eco", "no such analysis. Choose from echo."),
    ],
)
def test_what_cannot_run_is_skipped_with_the_reason(run, settings, name, reason):
    results, skipped = run(settings, lacking="Name the task.")
    assert results == []
    assert reason in skipped[name]


def test_each_two_valued_column_is_compared_unless_one_is_named(store, monkeypatch):
    monkeypatch.setattr(registry, "ANALYSES", registry.ANALYSES[:1])
    assert [result.variable for result in hm.analyses.run_all(store)[0]] == ["condition"]
    monkeypatch.setattr(type(store), "attrs", {"analyses": {"compare": {"variable": "spouse"}}})
    assert [result.variable for result in hm.analyses.run_all(store)[0]] == ["spouse"]


def test_only_the_list_imports_a_study():
    root = Path(registry.__file__).parent
    studies = {analysis.function.__module__.split(".")[2] for analysis in registry.ANALYSES}
    for file in set(root.rglob("*.py")) - {root / "registry.py"}:
        imported = set(re.findall(r"hmstore\.analyses(?:\.| import )(\w+)", file.read_text(encoding="utf-8")))
        assert imported & studies <= {file.parent.name}, file
