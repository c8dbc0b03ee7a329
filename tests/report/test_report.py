import re
from dataclasses import dataclass
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pages_data import session, store_of, tracks

import hmstore as hm
from hmstore.analyses.result import Figure, Result
from hmstore.errors import InputError
from hmstore.privacy import pathless
from hmstore.report import exhibits

NAMES = ["<script>alert(1)</script>", "../x", "=1+1", r"$\bad{$ 日本"]


@dataclass(kw_only=True, repr=False)
class Planted(Result):
    title = "A <b>planted</b> analysis"

    def findings(self):
        return ["People nod (95% CI 1 to 2) <img src=x onerror=alert(1)>."]

    def tables(self):
        return {"Many rows": pd.DataFrame({"n": np.arange(5000), "p": np.linspace(0, 1, 5000)})}

    def figures(self):
        return [Figure("A line", [lambda ax: ax.plot([1, 2])[0].axes])]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    data = hm.catalogs.simulate_couples(4, seconds=30, gaps=0.1).assign_coords(session=NAMES)
    store = hm.create(tmp_path_factory.mktemp("secret") / "s.hm")
    store.write(data, message="From /home/secret/a.mp4", origins={"../x": {"file": "/home/secret/a.mp4"}})
    store.exclude(pd.DataFrame({"session": ["=1+1"], "end": 2.0, "reason": r"see C:\secret\a.txt"}))
    hm.derive(store)
    return store.set_attrs(name="A <i>study</i>", simulated=True)


@pytest.fixture(scope="module")
def report(store, tmp_path_factory):
    results = [Planted(methods="We counted.", notes=["Could not read /home/secret/b.csv"])]
    path = tmp_path_factory.mktemp("report") / "report.html"
    return hm.report.write_report(store, path, results=results, skipped={"Synchrony": "Too few groups."})


def test_findings_come_first_and_what_users_wrote_stays_text(visit, report):
    page = visit(report)
    titles = ["Findings", "Tracking quality", "Movement", Planted.title, "Methods", "Provenance"]
    assert page.locator("h2").all_inner_texts() == titles
    assert page.locator("h1").inner_text() == "A <i>study</i>"
    findings = page.locator("#findings").inner_text()
    assert Planted(methods="").findings()[0] in findings
    assert page.locator("#findings small").first.inner_text() == "(95% CI 1 to 2)"
    assert "Synchrony: Too few groups." in findings
    assert page.get_by_text("Simulated data.").is_visible()
    assert set(page.locator("#table-1 td:first-child").all_inner_texts()) == set(NAMES)
    assert set(NAMES) < set(page.locator("figure").first.locator("text").all_text_contents())


def test_tables_download_whole_and_figures_as_svg(visit, report, store, download):
    page = visit(report)
    people = pd.read_csv(download(page.locator("#table-1 .download")))
    assert people["coverage"].tolist() == pytest.approx(hm.analyses.quality(store)["coverage"].tolist())
    assert "'=1+1" in set(people["session"])
    many = page.locator(".table", has_text="Many rows")
    assert many.locator("tbody tr").count() == exhibits.MAX_ROWS
    assert len(pd.read_csv(download(many.locator(".download")))) == 5000
    drawing = ElementTree.parse(download(page.locator("figure .download").first)).getroot()
    assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
    assert "Time (% of the session)" in drawing.itertext()


def test_the_report_names_no_path(report):
    assert "secret" not in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('in "/home/a b/c.mp4", twice', 'in "[path]", twice'),
        (r"see C:\Users\A B\c.txt now", "see [path] now"),
        (r"at \\lab\share\x and s3://bucket/key", "at [path]"),
        (r"in clinic\c07.MP4, 3 m/s", "in [path], 3 m/s"),
        ("~/videos/a.mp4 is lost", "[path] is lost"),
        (
            "../x moved 2 widths/s, 3/4 of x/y/z; a / (b + c)",
            "../x moved 2 widths/s, 3/4 of x/y/z; a / (b + c)",
        ),
        ("https://doi.org/10.3389/fict.2015.00021", "https://doi.org/10.3389/fict.2015.00021"),
    ],
)
def test_paths_are_taken_out_of_text(text, expected):
    assert pathless(text) == expected


def test_a_column_has_one_number_of_decimals_and_small_values_do_not_read_as_zero():
    frame = pd.DataFrame({"p": [1e-9, 0.04, np.nan], "x": [-0.004, 12.3456, 10], "n": [1.0, 1500, 3]})
    assert exhibits.ShownTable.of("", frame).rows == [
        ("<0.001", "\u22120.004", "1"),
        ("0.040", "12.346", "1,500"),
        ("", "10.000", "3"),
    ]


def test_a_figure_of_very_many_points_stays_small():
    points = np.random.default_rng(0).normal(size=(2, 30_000))
    assert len(exhibits.svg(Figure("", [lambda ax: ax.scatter(*points).axes]))) < exhibits.MAX_VECTOR


def test_574_sessions_take_a_fraction_of_the_limit(tmp_path):
    store = store_of(tmp_path / "s.hm", hm.catalogs.simulate_couples(574, seconds=5, gaps=0.2))
    assert hm.report.write_report(store, tmp_path / "report.html").stat().st_size < 2e6


@pytest.mark.parametrize("name", ["energy", "lost", "short"])
def test_a_bare_store_still_gets_a_report(tmp_path, name):
    motion = tracks()["motion"]
    values = {"energy": {"energy": abs(motion[..., 0])}, "lost": {"motion": motion * np.nan}}
    store = store_of(tmp_path / "s.hm", session("a", values.get(name, {"motion": motion[:, :5]})))
    text = hm.report.write_report(store, tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"tracked in {0 if name == 'lost' else 100:.1f}% of frames" in text


def test_missing_data_that_go_with_a_condition_are_a_finding(tmp_path):
    data = hm.catalogs.simulate_couples(20, seconds=5, gaps=0.05)
    data["motion"].values[data["condition"].values == "conflict", 0, :50] = np.nan
    page = hm.report.write_report(store_of(tmp_path / "s.hm", data), tmp_path / "report.html")
    found = r"Missing data go with <code>condition</code> for wife <small>\(\u2212\d\d percentage points"
    assert re.search(found, page.read_text(encoding="utf-8"))


def test_a_folder_is_refused_as_the_report(store, tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        hm.report.write_report(store, tmp_path)


def test_each_figure_draws_on_the_given_axes_and_gives_units(store):
    quality = hm.analyses.quality(store)
    figures = {
        hm.report.plot_timeline: quality.timeline.sel(spouse="wife"),
        hm.report.plot_coverage: quality,
        hm.report.plot_trace: store["pose"].sel(session="../x", spouse="wife"),
        hm.report.plot_spectra: store["spectrum"].sel(axis="y").mean("window"),
        hm.report.plot_rms: store["rms"].sel(derivative="velocity"),
    }
    labels = []
    for (plot, data), ax in zip(figures.items(), plt.subplots(5)[1], strict=True):
        assert plot(data, ax=ax) is ax
        labels += filter(None, [ax.get_xlabel(), ax.get_ylabel()])
    plt.close()
    assert "RMS (degrees/s)" in labels
    assert all(re.search(r"\(.+\)$", label) for label in labels)
