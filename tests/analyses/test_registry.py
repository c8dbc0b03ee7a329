import functools
import re
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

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
        ({"echo": {"task": "a", "select": "play"}}, "Echo", "is a table"),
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


def run_only(monkeypatch, *names):
    monkeypatch.setattr(registry, "ANALYSES", [one for one in registry.ANALYSES if one.name in names])


def test_columns_that_nobody_named_are_corrected_together_and_summed_up(tmp_path, monkeypatch):
    run_only(monkeypatch, "compare")
    data, rng = hm.catalogs.simulate_couples(40, seconds=30, effect=2), np.random.default_rng(0)
    coins = {f"coin{n}": ("session", rng.choice(["heads", "tails"], 40).astype(object)) for n in range(4)}
    (summary, *full), _ = hm.analyses.run_all(hm.create(tmp_path / "s.hm").write(data.assign(coins)))
    assert [result.variable for result in full] == ["condition"]
    assert set(summary.accuracy["variable"]) == {"condition", *coins}
    np.testing.assert_allclose(
        summary.accuracy["p_holm"], multipletests(summary.accuracy["p"], method="holm")[1]
    )
    assert "1 of 5 columns" in summary.answer()
    assert all("exploratory" in result.answer() for result in (summary, *full))


def test_three_conditions_are_compared_unasked(tmp_path, monkeypatch):
    run_only(monkeypatch, "compare")
    data = hm.catalogs.simulate_couples(6, seconds=5).assign(condition=("session", list("abcabc")))
    (result,), _ = hm.analyses.run_all(hm.create(tmp_path / "s.hm").write(data))
    assert result.names == ("a", "b", "c")


@pytest.mark.parametrize("name", ["compare", "hammal", "dyads", "responses"])
def test_the_lines_of_a_skipped_analysis_make_it_run(tmp_path, monkeypatch, name):
    run_only(monkeypatch, name)
    data = hm.catalogs.simulate_couples(16, seconds=12)
    if name == "compare":
        data = data.rename(condition="the task").assign({"the task": ("session", list('ab"d') * 4)})
    store = hm.create(tmp_path / "s.hm").write(data)
    if name == "responses":
        store.apply(hm.ops.gestures, "pose")
    results, skipped = hm.analyses.run_all(store, group="group")
    (reason,) = skipped.values()
    *lines, command = [line.strip() for line in reason.splitlines() if line.startswith(" ")]
    assert (results, command) == ([], "hmstore run CATALOG STORE")
    results, skipped = hm.analyses.run_all(store.set_attrs(**tomllib.loads("\n".join(lines))))
    assert (len(results), skipped) == (1, {})


def test_the_lines_for_responses_name_a_coded_event_and_whose_it_is(tmp_path, monkeypatch):
    run_only(monkeypatch, "responses")
    data, events = hm.catalogs.simulate_responses(2, seconds=60)
    store = hm.create(tmp_path / "s.hm").write(data, events=events[events["label"] == "joke"])
    (reason,) = hm.analyses.run_all(store)[1].values()
    assert '    [analyses.responses]\n    event = "joke"\n    by = "parent"\nThen' in reason


def test_each_question_about_responses_has_its_own_title(tmp_path, monkeypatch):
    run_only(monkeypatch, "responses")
    data, events = hm.catalogs.simulate_responses(2, seconds=60)
    asked = [{"event": event} for event in ("joke", "laugh", "jest", "pun")]
    store = hm.create(tmp_path / "s.hm").write(data, events=events)
    results, skipped = hm.analyses.run_all(store.set_attrs(analyses={"responses": asked}))
    assert [result.title for result in results] == ["Responses to joke", "Responses to laugh"]
    assert list(skipped) == ["Responses to events: jest", "Responses to events: pun"]


def test_a_store_with_nothing_to_compare_is_still_told_the_lines(tmp_path, monkeypatch):
    run_only(monkeypatch, "compare")
    data = hm.catalogs.simulate_couples(2, seconds=1).drop_vars("condition").sel(spouse=["wife"])
    (reason,) = hm.analyses.run_all(hm.create(tmp_path / "s.hm").write(data))[1].values()
    assert 'variable = "condition"' in reason
    assert reason.endswith("hmstore run CATALOG STORE")


def test_without_groups_the_fix_is_listed_among_what_was_skipped(tmp_path, monkeypatch):
    run_only(monkeypatch)
    store = hm.create(tmp_path / "s.hm").write(hm.catalogs.simulate_couples(2, seconds=1).drop_vars("group"))
    assert "\n    session,group\n" in hm.analyses.run_all(store)[1]["Tests across groups"]
    assert hm.analyses.run_all(store, group="session")[1] == {}


def test_only_the_list_imports_a_study():
    root = Path(registry.__file__).parent
    studies = {analysis.function.__module__.split(".")[2] for analysis in registry.ANALYSES}
    for file in set(root.rglob("*.py")) - {root / "registry.py"}:
        imported = set(re.findall(r"hmstore\.analyses(?:\.| import )(\w+)", file.read_text(encoding="utf-8")))
        assert imported & studies <= {file.parent.name}, file


def test_a_misspelt_group_is_an_error_and_a_likely_column_is_offered(tmp_path, monkeypatch):
    run_only(monkeypatch)
    store = hm.create(tmp_path / "s.hm").write(
        hm.catalogs.simulate_couples(4, seconds=1).rename(group="dyad")
    )
    assert hm.analyses.run_all(store)[1]["Tests across groups"].endswith("hmstore report STORE --group dyad")
    for call in hm.analyses.run_all, functools.partial(hm.analyses.compare, variable="spouse"):
        with pytest.raises(hm.errors.InputError, match='Did you mean "dyad"'):
            call(store, group="diad")


def test_the_command_to_run_again_is_given_once(store, monkeypatch):
    run_only(monkeypatch, "hammal", "responses")
    skipped = hm.analyses.run_all(store)[1]
    assert [reason.count("hmstore run") for reason in skipped.values()] == [0, 1]
