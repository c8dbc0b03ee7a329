import re
from dataclasses import dataclass
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pages_data import session, store_of, tracks

import hmstore as hm
from hmstore import schema
from hmstore.analyses.result import Figure, Result
from hmstore.errors import InputError
from hmstore.privacy import pathless
from hmstore.report import drawing, tables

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
    titles = [
        "Findings",
        "Tracking quality",
        "Movement",
        "Motion types",
        Planted.title,
        "Methods",
        "Provenance",
    ]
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
    assert many.locator("tbody tr").count() == tables.MAX_ROWS
    assert len(pd.read_csv(download(many.locator(".download")))) == 5000
    sheet = ElementTree.parse(download(page.locator("figure .download").first)).getroot()
    assert sheet.tag == "{http://www.w3.org/2000/svg}svg"
    assert {"Time (% of the session)", "wife", "husband"} < set(sheet.itertext())


def test_downloads_have_telling_names_of_their_own_and_need_no_script(report):
    text = report.read_text(encoding="utf-8")
    links = re.findall(r'download="([^"]+)" href="(\w+):', text)
    names = [name for name, _ in links]
    assert {scheme for _, scheme in links} == {"data"}
    assert len(set(names)) == len(names)
    assert "tracking-quality_each-person-and-session-worst-first.csv" in names
    assert "<script" not in text


def test_on_a_phone_figures_keep_their_size_and_the_contents_stay_in_reach(visit, report):
    page = visit(report)
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#methods").scroll_into_view_if_needed()
    assert page.locator("nav").bounding_box()["y"] == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    scales = page.eval_on_selector_all("figure svg", "all => all.map(svg => svg.getScreenCTM().a)")
    assert min(scales) >= 96 / 72


def test_print_shows_the_tables_that_are_folded_on_screen(visit, report):
    page = visit(report)
    cell = page.locator("details:not([open]) td").first
    assert not cell.evaluate("cell => cell.checkVisibility()")
    page.emulate_media(media="print")
    assert cell.evaluate("cell => cell.checkVisibility()")


def test_one_table_says_who_was_left_out_of_what_and_why(tmp_path, visit, download):
    data = hm.catalogs.simulate_couples(8, seconds=10, gaps=0)
    data["pose"].values[1, 0, 20:] = np.nan
    store = store_of(tmp_path / "s.hm", data)
    store.exclude(pd.DataFrame({"session": ["s0002", "s0003"], "spouse": "wife", "start": [0, 3.5]}))
    store.failures = {"lost": 'Cannot read "Jane Doe.mp4".'}
    path = hm.report.write_report(
        store, tmp_path / "r.html", results=[hm.analyses.compare(store, "condition")]
    )
    page = visit(path)
    table = pd.read_csv(download(page.locator("#left-out .download"))).set_index("session")
    assert table["left out of"].to_dict() == {
        "lost": "everything",
        "s0001": "Movement: RMS; Movement by condition: RMS",
        "s0002": "everything",
    }
    assert table["reason"].tolist()[1:] == ["pose in under 50% of the frames", "excluded in review"]
    assert (
        "and leave out those with less: of 15 recordings of a person, 1 for head rotation."
        in page.locator("#findings").inner_text()
    )
    assert "1 more session could not be read" in page.locator("header").inner_text()
    assert "Jane" not in page.content()


def test_each_of_eight_people_is_counted_and_has_a_colour_of_their_own(tmp_path):
    roles = [f"person{n}" for n in range(1, 9)]
    motion = np.concatenate([tracks(seed=seed)["motion"] for seed in range(4)])
    data = schema.recording(np.arange(300) / 30, roles, motion=motion).expand_dims(session=["a"])
    store = store_of(tmp_path / "s.hm", data.assign(group=("session", ["family"])))
    assert sorted(hm.analyses.quality(store)["spouse"]) == roles
    assert "<b>8</b> people" in hm.report.write_report(store, tmp_path / "r.html").read_text(encoding="utf-8")
    ax = hm.report.plot_spectra(store.compute(hm.ops.spectrum, "motion").mean("window").sel(axis="x"))
    plt.close()
    assert len({line.get_color() for line in ax.lines}) == 8
    ax = hm.report.plot_rms(store.compute(hm.ops.rms, "motion").sel(derivative="velocity"))
    plt.close()
    assert len({line.get_color() for line in ax.lines if line.get_linewidth() == 3}) == 8


def test_a_report_that_cannot_be_finished_leaves_the_good_one(tmp_path):
    store = store_of(tmp_path / "s.hm", session("a", tracks(seconds=3)))
    path = hm.report.write_report(store, tmp_path / "out" / "report.html")
    good = path.read_bytes()
    with pytest.raises(UnicodeError):
        hm.report.write_report(store, path, skipped={"Half a character": "\ud83d"})
    assert [file.read_bytes() for file in path.parent.iterdir()] == [good]


def test_the_report_names_no_path(report):
    assert "secret" not in report.read_text(encoding="utf-8")


def test_columns_and_events_that_hold_paths_remarks_or_names_stay_out_of_the_report(tmp_path):
    columns = {
        "audio": ["/home/secret/a", "/home/secret/b"] * 4,
        "aside": ["the secret Doe came very late", "secret Roe cried for a while", *[""] * 6],
        "therapist_name": ["secret Ann"] * 4 + ["secret Bo"] * 4,
    }
    data = hm.catalogs.simulate_couples(8, seconds=6, gaps=0.2).drop_vars(["condition", "scores"])
    data = data.assign({name: ("session", values) for name, values in columns.items()})
    store = store_of(tmp_path / "s.hm", data.assign(room=("session", ["attic", "cellar"] * 4)))
    labels = ["/home/secret/a.wav", "/home/secret/b.wav"] * 4
    store.set_events(pd.DataFrame({"session": store.sessions, "label": labels, "start": 0, "end": 5}))
    store.set_attrs(analyses={"dyads": {"window": 3, "step": 3, "max_lag": 0.5}})
    results, skipped = hm.analyses.run_all(store)
    page = hm.report.write_report(store, tmp_path / "r.html", results=results, skipped=skipped)
    text = page.read_text(encoding="utf-8")
    assert "cellar" in text
    assert "secret" not in text + str(skipped)
    assert set(columns) < set(hm.analyses.measures(store))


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
    assert tables.ShownTable.of("", frame).rows == [
        ("<0.001", "\u22120.004", "1"),
        ("0.040", "12.346", "1,500"),
        ("", "10.000", "3"),
    ]


def test_rows_in_different_units_are_rounded_each_by_their_own_size():
    frame = pd.DataFrame({"units": ["degrees"] * 2 + ["degrees/s²"] * 2, "mean": [4.26, 6.31, 128.4, 313.2]})
    assert [row[1] for row in tables.ShownTable.of("", frame).rows] == ["4.26", "6.31", "128", "313"]


@pytest.mark.parametrize("suffix", ["", "_raw"])
def test_both_ends_of_an_interval_have_the_same_decimals(suffix):
    low = np.r_[0.004, 0.02, np.linspace(1, 9, 18)]
    (row, *_) = tables.ShownTable.of(
        "", pd.DataFrame({f"ci_low{suffix}": low, f"ci_high{suffix}": low + 20})
    ).rows
    assert len(row[0].partition(".")[2]) == len(row[1].partition(".")[2])


def test_a_figure_of_very_many_points_stays_small():
    points = np.random.default_rng(0).normal(size=(2, 30_000))
    (panel,) = drawing.ShownFigure.of(Figure("", [lambda ax: ax.scatter(*points).axes])).panels
    assert len(panel) < drawing.MAX_VECTOR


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
    assert name != "energy" or ("Motion energy" in text and "head movement" not in text.lower())


def test_missing_data_that_go_with_a_condition_are_a_finding(tmp_path):
    data = hm.catalogs.simulate_couples(20, seconds=5, gaps=0.05)
    data["motion"].values[data["condition"].values == "conflict", 0, :50] = np.nan
    page = hm.report.write_report(store_of(tmp_path / "s.hm", data), tmp_path / "report.html")
    found = r"Missing data go with <code>condition</code> for wife by \u2212\d\d\.\d percentage points"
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
