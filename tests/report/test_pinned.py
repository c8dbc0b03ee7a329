"""A report reads one version, whatever state that is in, and a failed one leaves the last one whole."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from stores import intervals, same, sessions

import hmstore as hm
from hmstore.cli import main
from hmstore.errors import InputError
from hmstore.store.storage.location import Location

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def store(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions(lengths=[1500] * 3))
    hm.derive(store)
    return store


def report(store, *options):
    page = Path(store.location).with_name("report.html")
    result = CliRunner().invoke(main, ["report", store.location, "-o", str(page), "--workers=1", *options])
    assert result.exit_code == 0, result.output
    return page.read_text(encoding="utf-8")


def test_a_tag_that_froze_outdated_results_gives_a_report_which_names_a_removal(store):
    store.exclude(intervals(("a", "wife", 0, 2)))
    Location.of(store.location).repository().create_tag("paper", store.version)
    page = report(store, "--version=paper")
    assert "tagged paper" in page and "Out of date in this version" in page and "out of date for" not in page
    store.remove("b", confirm=True)
    assert "less 1 session" in report(store, "--version=paper")


def test_an_analysis_of_such_a_tag_computes_what_is_outdated(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(hm.catalogs.simulate_couples(8, seconds=10))
    hm.derive(store)
    store.exclude(intervals((store.sessions[0], "wife", 0, 2)))
    Location.of(store.location).repository().create_tag("paper", store.version)
    found = hm.analyses.compare(hm.open(store.location, version="paper"), "condition", permutations=19)
    hm.refresh(store)
    assert found.findings() == hm.analyses.compare(store, "condition", permutations=19).findings()


def test_a_report_keeps_the_labels_and_ignores_what_is_written_meanwhile(store, monkeypatch):
    labels, run_all = store["cluster"].load(), hm.analyses.run_all

    def overtaken(*arguments, **options):
        store.write(sessions(["latecomer"], [100]))
        return run_all(*arguments, **options)

    store.write(sessions(["d"], [1500], seed=1))
    monkeypatch.setattr(hm.analyses, "run_all", overtaken)
    assert "latecomer" not in report(store)
    same(store.select(session=["b", "a", "c"])["cluster"], labels)


def test_the_report_of_an_export_does_not_claim_that_nothing_was_excluded(tmp_path):
    store = hm.create(tmp_path / "s.hm").write(sessions(["a"], [100]))
    store.exclude(intervals(("a", "wife", 0, 2)))
    page = hm.report.write_report(hm.open(store.export(tmp_path / "e.zip")), tmp_path / "r.html")
    text = page.read_text(encoding="utf-8")
    assert "counts here as not tracked" in text and "<dt>Exclusions</dt><dd>0" not in text


def test_a_full_disk_leaves_the_last_report_whole(store, tmp_path, monkeypatch):
    def half(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise OSError(28, os.strerror(28))

    (page := tmp_path / "report.html").write_text("good")
    monkeypatch.setattr(Path, "write_text", half)
    with pytest.raises(InputError, match="No space"):
        hm.report.write_report(store, page)
    assert page.read_text() == "good"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "s.hm"]
