import csv
import dataclasses
import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import hmstore as hm
from hmstore.errors import InputError

STUDY = {
    "recordings": "session,spouse,file,column,fps,age\n007,wife,data/é.txt,a,12.5,31.5\n"
    "007,husband,data/é.txt,b,12.5,\nNA,wife,data/2.txt,b,12.5,40\nNA,husband,data/2.txt,a,12.5,41\n",
    "sessions": "session,group,condition,income\n007,01,café,1.5\nNA,02,conflict,NA\n",
    "scores": "session,spouse,rater,blame,positive\n007,wife,r1,1.5,2\n007,wife,r2,3,\nNA,husband,r1,9,8\n",
    "ratings": "session,spouse,rater,file,delay\n007,wife,r1,data/r.csv,0.5\n",
    "events": "session,spouse,label,start,end\n007,,talk,0.5,61.5\nNA,wife,talk,0,2\n",
}


def study(folder, save=None, **tables):
    (folder / "data").mkdir(exist_ok=True, parents=True)
    for name in ("é.txt", "2.txt"):
        (folder / "data" / name).write_text("a b\n" + "1 2\n3 5\n" * 20)
    (folder / "data" / "r.csv").write_text("time,value\n0,1\n1,2\n2,3\n")
    for name, text in (STUDY | tables).items():
        if save:
            save(folder / name, list(csv.reader(io.StringIO(text))))
        else:
            (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return folder


def as_text(change=lambda cell: cell, *, separator=",", above="", encoding="utf-8"):
    def save(path, rows):
        lines = [separator.join(map(change, row)) for row in rows]
        path.with_suffix(".csv").write_bytes((above + "\r\n\r\n".join(lines)).encode(encoding))

    return save


def as_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [["Our study"], [], *rows]:
        book.active.append(
            [float(c) if c[:1].isdigit() and c[:2] not in ("00", "01", "02") else c for c in row]
        )
    book.save(path.with_suffix(".xlsx"))


WAYS = {
    "xlsx": as_workbook,
    "european": as_text(lambda c: c.replace(".5", ",5"), separator=";", encoding="utf-8-sig"),
    "titles": as_text(above="Our study, 2020\r\nSession,all\r\n,,\r\n"),
    "spaces": as_text(lambda c: f" {c}\u00a0", separator="\t"),
    "case": as_text(
        lambda c: c.title() if c in ("session", "wife", "file", "blame", "condition", "end") else c
    ),
    "windows": as_text(lambda c: c.replace("/", "\\")),
    "mac": as_text(lambda c: unicodedata.normalize("NFD", c)),
    "clock": as_text(lambda c: {"61.5": "01:01.5", "0.5": "0:00:00.5"}.get(c, c)),
    "r": as_text(lambda c: f'"{c}"' if c else "NA"),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = study(tmp_path_factory.mktemp("clean"))
    return hm.ingest(folder, folder / "s.hm")


def test_a_catalog_reaches_the_store(clean):
    assert (clean.sessions, clean.spouses, clean.fps) == (["007", "NA"], ["wife", "husband"], 12.5)
    assert clean.table()[["group", "condition"]].to_numpy().tolist() == [["01", "café"], ["02", "conflict"]]
    np.testing.assert_array_equal(clean["income"], [1.5, np.nan])
    np.testing.assert_array_equal(clean["age"], [[31.5, np.nan], [40, 41]])
    assert clean["energy"][:, :, 0].values.tolist() == [[1, 2], [2, 1]]
    np.testing.assert_array_equal(clean["scores"].sel(session="007", spouse="wife"), [[1.5, 3], [2, np.nan]])
    assert clean["ratings"].sel(session="007", spouse="wife", rater="r1")[[6, 7]].values.tolist() == [1, 2]
    assert clean.events[["spouse", "start", "end"]].to_numpy().tolist() == [["", 0.5, 61.5], ["wife", 0, 2]]


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_same_store(clean, tmp_path, way):
    store = hm.ingest(study(tmp_path, WAYS[way]), tmp_path / "s.hm")
    xr.testing.assert_equal(store.dataset(), clean.dataset())
    pd.testing.assert_frame_equal(store.events, clean.events)


def test_all_problems_come_at_once_with_their_rows(tmp_path):
    folder = study(
        tmp_path,
        recordings="session,spouse,file,position,fps\n007,wife,a.mp4,left,\n007,husband,a.mp4,Left,\n\n"
        "c2,wife,,left,\nc3,wife,b.mp4,middle,fast\nc4,wife,c.mp4,,\nc4,husband,c.mp4,,\nc4,wife,c.mp4,,\n",
        sessions="session,group\n7,a\nc2,b\nC2,c\n",
        scores="session,spouse,blame\n007,child,1\n007,wife,high\nc3,wife,1,5\n",
        ratings="session,spouse,file\n",
        events="session,label,start,end\n007,talk,5,2\n007,talk,,2\n007,talk,soon,2\n",
    )
    (folder / "catalog.toml").write_text('[tracking]\ntraker = "mesh"\n')
    with pytest.raises(InputError) as caught:
        hm.ingest(folder, tmp_path / "s.hm")
    expected = [
        "recordings.csv has 6 problems",
        'row 3: session "007" has two people at position "left"',
        "row 5: file is empty",
        'row 6: fps "fast" is not a number',
        'row 6: position "middle"',
        'row 8: session "c4" has two people in one video',
        'row 9: session "c4" names this file twice',
        "sessions.csv has 3 problems",
        'row 2: session "7" is not in recordings.csv. Did you mean "007"?',
        "row 4: it has the same session as row 3",
        'row 4: group "c" differs',
        "scores.csv has 3 problems",
        'row 2: session "007" has no spouse "child"',
        'row 3: blame "high" is not a number',
        "row 4: it has more cells",
        "ratings.csv has 1 problem",
        'it has no column "rater"',
        "events.csv has 3 problems",
        'row 2: end "2" is not after start "5"',
        "row 3: start is empty",
        'row 4: start "soon" is not a time',
        "catalog.toml has 1 problem",
        'it has an unknown setting "traker". Did you mean "tracker"?',
    ]
    lines = str(caught.value).splitlines()
    assert [line.strip()[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected
    assert not (tmp_path / "s.hm").exists()


def test_a_missing_recording_is_a_problem_of_its_session_alone(tmp_path):
    folder = study(tmp_path, recordings=STUDY["recordings"].replace("2.txt", "2.text"))
    fine, broken = hm.catalogs.read(folder).sessions
    assert fine.problems == []
    assert broken.problems == [
        'recordings.csv, row 4: file "data/2.text" does not exist. Did you mean "2.txt"?'
    ]


def test_a_file_is_found_whatever_its_accents_and_spaces_on_disk(tmp_path):
    name = unicodedata.normalize("NFD", "Zoé  1.mp4")
    (tmp_path / name).touch()
    (tmp_path / "Recordings.CSV").write_text(f"session,spouse,file\ns,a,{name}\n", encoding="utf-8")
    (session,) = hm.catalogs.read(tmp_path).sessions
    assert session.recordings[0].file.samefile(tmp_path / name)


def test_split_files_boxes_and_offsets(tmp_path):
    (tmp_path / "recordings.csv").write_text(
        "session,spouse,file,position,offset,group\n"
        's,A,1.mp4,left,,g\ns,B,1.mp4,"(10, 0, 90, 50)",,\ns,A,2.mp4,left,,\nS,C,3.mp4,,-1:30,g\n'
    )
    catalog = hm.catalogs.read(tmp_path / "recordings.csv")
    assert [(r.file.name, r.people, r.offset) for r in catalog.sessions[0].recordings] == [
        ("1.mp4", {"A": "left", "B": (10, 0, 90, 50)}, None),
        ("2.mp4", {"A": "left"}, None),
        ("3.mp4", {"C": None}, -90),
    ]
    assert catalog.variables["group"].values.tolist() == ["g"]


def test_columns_get_names_that_a_store_can_hold_and_ids_stay_text(tmp_path):
    sessions = (
        "session,Time,motion,Age (months),a/b,family_id,zip,arm,empty\n"
        "007,pre,1,13,x,1,02134,Control,\nna,post,2,14,y,2,90210,control,\n"
    )
    table = hm.ingest(study(tmp_path, sessions=sessions), tmp_path / "s.hm").table()
    assert table.drop(columns=["n_frames", "source", "source_fps"]).loc["007"].to_dict() == {
        "time_column": "pre",
        "motion_column": 1,
        "age_months": 13,
        "a_b": "x",
        "family_id": "1",
        "zip": "02134",
        "arm": "control",
    }


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"sessions": "session,age\n007,1\n"}, 'column "age", as another table has'),
        ({"sessions": "session,a b,A_B\n007,1,2\n"}, '2 columns named "a_b"'),
        ({"sessions": "session,note\n007," + "x" * 3000}, "longer than 2,000"),
        (
            {"scores": "session,spouse,blame\n007,wife,1\n007,Wife,2\n"},
            "same session, spouse and rater as row 2",
        ),
        ({"scores": "session,spouse,blame\n007,wife,high\n"}, "no column of numbers"),
        ({"events": "session,label,start,end\n007,a,00:00:00,02:07:00\n"}, "Excel took for hours"),
        ({"events": "session,label,start,end\n007,a,0,127000\n"}, "limit of 24 hours"),
        ({"events": "session,file,recording\n007,data/r.csv,other.mp4\n"}, 'has no recording "other.mp4"'),
        ({"recordings": "session,spouse,file\nab,a,1.mp4\nAB,a,2.mp4\n"}, "differs only in letter case"),
        ({"recordings": "session,spouse,file\n"}, "has no rows"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        hm.catalogs.read(study(tmp_path, **tables))


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["session", "condition"], ["007", "talk"], ["NA"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(study(tmp_path) / "sessions.xlsx")
    with pytest.raises(InputError, match=r"beside sessions\.xlsx"):
        hm.catalogs.read(tmp_path)
    (tmp_path / "sessions.csv").unlink()
    assert hm.catalogs.read(tmp_path).variables["condition"].values.tolist() == ["talk", "talk"]


EAF = """<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR TIME_ORIGIN="500"/></HEADER><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="2000"/></TIME_ORDER>
<TIER TIER_ID="task"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="1" TIME_SLOT_REF1="a"
TIME_SLOT_REF2="b">
<ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="face" PARTICIPANT="Wife"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="2" ANNOTATION_REF="1">
<ANNOTATION_VALUE>smile</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""


def test_elan_tiers_give_people_and_children_take_their_parents_times(tmp_path):
    (tmp_path / "a.eaf").write_text(EAF)
    events = hm.catalogs.read(study(tmp_path, events="session,file,tier\n007,a.eaf,\nNA,a.eaf,Task\n")).events
    assert events.to_numpy().tolist() == [
        ["007", "", "task", 1.5, 2.5],
        ["007", "wife", "smile", 1.5, 2.5],
        ["NA", "", "task", 1.5, 2.5],
    ]


def test_a_folder_gives_a_session_for_each_recording(tmp_path):
    for name in ("a.MP4", "a.csv", "b.csv", "c.mp4", "c.mov", "notes.txt", "._a.MP4", "photo.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "sessions.csv").write_text("session,group\na,1\n")
    catalog = hm.catalogs.read(tmp_path, people=["wife", "husband"])
    assert [(s.name, len(s.problems)) for s in catalog.sessions] == [("a", 0), ("b", 0), ("c", 1)]
    assert catalog.sessions[0].recordings[0].people == {"wife": "left", "husband": "right"}
    assert catalog.variables["group"].values.tolist() == ["1", "", ""]
    assert hm.catalogs.read(tmp_path / "b.csv").sessions[0].recordings[0].people == {}
    with pytest.raises(InputError, match="each of several once"):
        hm.catalogs.read(tmp_path, people=["a", "b", "a"])
    with pytest.raises(InputError, match="9 people are named, and a file can give 8"):
        hm.catalogs.read(tmp_path, people=list("abcdefghi"))
    with pytest.raises(InputError, match="in reading order"):
        hm.catalogs.read(tmp_path, people={"wife": "right", "husband": "left"})
    with pytest.raises(InputError, match=r'does not exist. Did you mean "c\.mp4"'):
        hm.catalogs.read(tmp_path / "cc.mp4")


def test_exclusions_come_back_as_the_review_page_wrote_them(tmp_path):
    path = tmp_path / "marks.csv"
    header = b"\xef\xbb\xbfsession,spouse,start,end,reason\r\n"
    path.write_bytes(header + b'"\'=x","wife",1.5,1:02,"\'-blur, ""bad"""\r\n"007","",,,""\r\n')
    expected = [["=x", "wife", 1.5, 62, '-blur, "bad"'], ["007", "", np.nan, np.nan, ""]]
    table = hm.catalogs.read_exclusions(path)
    pd.testing.assert_frame_equal(
        table, pd.DataFrame(expected, pd.Index([2, 3], name="row"), table.columns), check_dtype=False
    )
    path.write_bytes(header)
    assert hm.catalogs.read_exclusions(path).shape == (0, 5)
    path.write_text("session,strat,end\n007,1,2\n")
    with pytest.raises(InputError, match='Did you mean "start"'):
        hm.catalogs.read_exclusions(path)


@pytest.mark.parametrize("template", ["couples", "infants", "conversations"])
def test_a_template_is_a_valid_catalog_and_never_overwrites(tmp_path, template):
    import inspect

    written = hm.catalogs.init(tmp_path / "new", template)
    catalog = hm.catalogs.read(tmp_path / "new")
    assert all(session.problems for session in catalog.sessions)
    (tmp_path / "new" / "videos").mkdir()
    for session in catalog.sessions:
        (tmp_path / "new" / "videos" / f"{session.name}.mp4").touch()
    assert not any(session.problems for session in hm.catalogs.read(tmp_path / "new").sessions)
    for name, parameters in dataclasses.asdict(catalog)["analyses"].items():
        inspect.signature(getattr(hm.analyses, name)).bind(None, **parameters)
    written[0].unlink()
    written[1].write_text("mine")
    with pytest.raises(InputError, match="already has"):
        hm.catalogs.init(tmp_path / "new", template)
    assert (written[0].exists(), written[1].read_text()) == (False, "mine")
