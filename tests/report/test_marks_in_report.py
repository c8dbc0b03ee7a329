"""What reviewers have marked and named shows in the report and the analyses, and who they are does not."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import hmstore as hm

NAME = "<b>slow</b> $nod$"
QUICK = {"features": "spectrum", "codes": "Blame", "ks": 4, "permutations": 0}


def name_types(store, codebook):
    """Every type is named after its labels, but the first, whose name is a path."""
    keys = codebook.type_keys()
    names = {at: " ".join(map(str, [NAME, *at])) for at in keys.index[1:]}
    marks = {"kind": "name", "type": keys.values, "label": ["/home/secret/clip.mp4", *names.values()]}
    store.mark(pd.DataFrame(marks), by="Reviewer Secret")
    return names


def named(table, labels):
    return {tuple(row[:-1]): row[-1] for row in table[[*labels, "name"]].values.tolist() if row[-1]}


@pytest.fixture
def store(tmp_path):
    data = hm.catalogs.simulate_couples(24, seconds=20, effect=4).drop_vars("pose")
    store = hm.create(tmp_path / "s.hm").write(data)
    store.apply(hm.ops.spectrum, "motion")
    return store


def label(store, **options):
    codebook = hm.ops.fit_codebook(store["spectrum"], k=3, **options)
    store.apply(codebook.label, "spectrum", name="cluster")
    return codebook


@pytest.mark.parametrize(
    ("model", "labels"),
    [("M1", ["cluster"]), ("M2", ["axis", "cluster"]), ("M3", ["spouse", "axis", "cluster"])],
)
def test_a_name_goes_with_its_type_wherever_that_is_described(store, model, labels):
    codebook = label(store, model=model)
    names = name_types(store, codebook)
    assert named(hm.analyses.typical_windows(store, codebook), labels) == names
    assert named(hm.analyses.compare(store, "condition", permutations=0).clusters, labels) == names


def test_another_codebooks_types_of_the_same_numbers_get_no_names(store):
    name_types(store, label(store))
    other = hm.ops.fit_codebook(store["spectrum"][:12], k=3)
    assert "name" not in hm.analyses.typical_windows(store, other)
    assert "name" not in hm.analyses.compare(store, "condition", signal="motion", permutations=0).clusters


def test_a_studys_own_codebook_has_the_names_that_it_was_given_in_the_store(store):
    codebook = hm.analyses.xiao(store, models="M1", **QUICK).codebook(spouse="husband")
    names = name_types(store, codebook)
    result = hm.analyses.xiao(store, models=["M1", "M2"], **QUICK)
    for table in result.clusters, result.typical:
        assert named(table.query("model == 'M1'"), ["cluster"]) == names
        assert set(table.query("model == 'M2'")["name"]) == {""}


def test_a_type_that_differs_is_called_by_its_name(store):
    name_types(store, label(store))
    result = hm.analyses.compare(store, "condition", permutations=0)
    row = result.clusters.query("p_holm < 0.05 and name != ''").nlargest(1, "eta2").iloc[0]
    assert (
        f"{row['spouse']}'s “{row['name']}” ({row['axis']} {row['cluster']}), more in"
        in result.findings()[-1]
    )
    drawn = [panel() for figure in result.figures()[1:] for panel in figure.panels]
    assert any(r"<b>slow</b> \$no" in text.get_text() for ax in drawn for text in ax.texts)
    plt.close("all")


def test_the_report_gives_names_shares_and_counts_but_no_reviewer(store, tmp_path, visit, download):
    first, second = store.sessions[:2]
    event = {"session": first, "spouse": "wife", "label": "nod", "start": 5, "end": 6}
    marks = [
        *({"kind": "reviewed", "session": session} for session in (first, second)),
        {"kind": "swapped", "session": first, "spouse": "husband", "other": "wife", "start": 1, "end": 2},
        {"kind": "event"} | event,
        {"kind": "event"} | event | {"start": 8, "end": 9},
        {"kind": "rejected", "session": second, "end": 1, "reason": "a hand"},
    ]
    store.mark(marks, by="Reviewer Secret")
    store.mark([marks[0], marks[-1] | {"reason": "a toy"}], by="Other Secret")
    store.apply(hm.ops.spectrum, "motion")
    names = name_types(store, label(store))
    page = visit(hm.report.write_report(store, tmp_path / "r.html"))
    table = page.locator(".table", has_text="Each motion type")
    assert set(names.values()) < set(table.locator("td").all_inner_texts())
    types = pd.read_csv(download(table.locator(".download"))).query("axis == 'y'")
    numbers = store["cluster"].sel(axis="y").values
    np.testing.assert_allclose(
        types["share (%)"], 100 * np.bincount(numbers[numbers >= 0]) / (numbers >= 0).sum()
    )
    assert "Of 24 sessions, 2 are marked as reviewed." in page.locator("#findings").inner_text()
    assert "Reviewers corrected 1 swap of two people and confirmed or added 2 events." in page.content()
    assert "secret" not in page.content().lower()


def test_outdated_labels_cost_the_report_only_their_shares(store, tmp_path):
    label(store)
    store.exclude({"session": store.sessions[0], "end": 3})
    text = hm.report.write_report(store, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "The shares were not computed" in text and "none is marked as reviewed" in text


def test_a_report_of_one_role_counts_only_the_verdicts_on_that_role(store, tmp_path):
    event = {"kind": "event", "session": store.sessions[0], "label": "nod", "start": 5, "end": 6}
    store.mark([event | {"spouse": spouse} for spouse in store.spouses])
    page = hm.report.write_report(store.select(spouse="wife"), tmp_path / "r.html")
    assert "Reviewers confirmed or added 1 event." in page.read_text(encoding="utf-8")


def test_types_that_could_not_be_tested_are_not_said_to_be_alike(store):
    name_types(store, label(store))
    widths = (
        (100.0 + 50 * (store["condition"] == "conflict")).compute().expand_dims(spouse=store.spouses, axis=1)
    )
    store.write(widths.to_dataset(name="face_width"))
    findings = hm.analyses.compare(store, "condition", permutations=0).findings()
    assert "cannot be told apart" in findings[0] and "have a name" not in " ".join(findings)
