"""Each tool's files give the annotations that were written into them."""

import itertools
from functools import partial

import coding_files as write
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmstore.catalogs.coding import formats
from hmstore.catalogs.coding.tiers import Medium
from hmstore.errors import InputError

ROWS = [
    ("infant", "1", 500, 61_250),
    ("mother", "smile", 1000, 2500),
    ("mother", "Lächeln", 3_700_040, 3_700_999),
]
POINTS = [*ROWS, ("clicks", "tap", 2500, 2500)]
WITH_POINTS = {
    "a.eaf": write.eaf,
    "old.tsv": write.boris_tabular_7,
    "new.csv": write.boris_tabular,
    "aggregated.tsv": write.boris_aggregated,
    "a.boris": write.boris_project,
    "long.csv": write.datavyu_long,
    "cells.csv": write.datavyu_cells,
    "database.csv": write.datavyu_database,
    "long.TextGrid": write.textgrid,
    "short.TextGrid": partial(write.textgrid, long=False),
}
WRITERS = WITH_POINTS | {"rows.txt": write.elan_rows, "columns.txt": write.elan_columns}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The observations of a text that is saved under a name."""
    folder = tmp_path_factory.mktemp("coding")

    def saved(name, text, encoding="utf-8"):
        (folder / name).write_bytes(text.encode(encoding))
        return formats.read(folder / name)

    return saved


def rows(observations):
    """The one observation's annotations in milliseconds of its first medium."""
    (observation,) = observations
    assert not observation.fault
    zero = observation.media[0].origin if observation.media else 0
    return sorted(
        (tier.name, text, round((start + zero) * 1000), round((end + zero) * 1000))
        for tier in observation.tiers
        for text, start, end in tier.annotations
    )


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_every_format_gives_its_annotations_however_it_is_saved(read, name, encoding, ending):
    given = POINTS if name in WITH_POINTS else ROWS
    text = WRITERS[name](given).rstrip("\n").replace("\n", ending)
    assert rows(read(name, text, encoding)) == sorted(given)


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "2", "y z"]), st.integers(50, 10**5)),
        min_size=1,
    )
)
def test_all_formats_agree_on_any_coding(read, steps):
    ends = itertools.accumulate((length + 1 for *_, length in steps), initial=1000)
    given = [
        (tier, text, end + 1, end + 1 + length)
        for (tier, text, length), end in zip(steps, ends, strict=False)
    ]
    for name, writer in WRITERS.items():
        assert rows(read(name, writer(given))) == sorted(given), name
    assert rows(read("a.rttm", write.rttm(given))) == sorted((t, "speech", s, e) for t, _, s, e in given)


def test_unaligned_slots_divide_their_parent_level_by_level(read):
    slots = {"a": 1000, "b": None, "c": None, "d": None, "e": 4000}
    words = [write.aligned(n, f"w{n}", *ends) for n, ends in enumerate(["ac", "cd", "de"], 1)]
    sounds = [write.aligned(4, "h", "a", "b"), write.aligned(5, "i", "b", "c")]
    tiers = [
        write.tier("sounds", sounds, parent_ref="words"),
        write.tier("turn", [write.aligned(0, "all", "a", "e")]),
        write.tier("words", words, parent_ref="turn"),
    ]
    assert [row[1:] for row in rows(read("a.eaf", write.document(slots, tiers)))] == [
        *[("h", 1000, 1500), ("i", 1500, 2000), ("all", 1000, 4000)],
        *[("w1", 1000, 2000), ("w2", 2000, 3000), ("w3", 3000, 4000)],
    ]


def test_symbolic_parts_follow_their_links_and_pass_their_times_on(read):
    parts = [
        write.referring("c", "third", "p", "b"),
        write.referring("a", "first", "p"),
        write.referring("b", "second", "p", "a"),
    ]
    tiers = [
        write.tier("t", [write.aligned("p", "whole", "s", "e")]),
        write.tier("u", parts, parent_ref="t"),
        write.tier("v", [write.referring("g", "gloss", "b")], parent_ref="u"),
    ]
    found = {
        text: times for _, text, *times in rows(read("a.eaf", write.document({"s": 0, "e": 900}, tiers)))
    }
    assert found == {
        "whole": [0, 900],
        "first": [0, 300],
        "second": [300, 600],
        "third": [600, 900],
        "gloss": [300, 600],
    }


TIME_FORMATS = [c for n in range(1, 5) for c in itertools.combinations(write.FORMATS, n) if c != ("PAL",)]


@pytest.mark.parametrize("chosen", TIME_FORMATS, ids="+".join)
def test_an_elan_export_is_read_with_any_choice_of_columns(read, chosen):
    for duration, participant in itertools.product([True, False], ["", "Anna", "01", None]):
        found = read("a.txt", write.elan_rows(ROWS, chosen, duration=duration, participant=participant))
        assert rows(found) == sorted(ROWS), (duration, participant)
        assert found[0].tiers[0].participant == (participant or "")
    french = ("Temps de départ", "temps de fin", "Durée")
    assert rows(read("a.txt", write.elan_columns(ROWS, chosen, french))) == sorted(ROWS)


def test_an_elan_export_may_have_a_title_or_no_rows(read):
    text = write.elan_columns(ROWS)
    assert rows(read("a.txt", "Our study\twave 1\n\n" + text)) == sorted(ROWS)
    assert rows(read("a.txt", text.partition("\n")[0] + "\n")) == []


def test_an_elan_export_may_have_stray_quotes_media_lines_and_several_files(read):
    quoted = [("mother", '"look" she said', 1000, 2500), ("mother", '"and', 3000, 4000)]
    media = '"#file:///a%20b.mp4 -- offset: 0"\n"#file:///c.mp4 -- offset: 5000, duration: 00:01:00.000"\n\n'
    found = read("a.txt", media + write.elan_rows(quoted))
    assert rows(found) == sorted(quoted) and found[0].media == [
        Medium("file:///a b.mp4"),
        Medium("file:///c.mp4", 5),
    ]
    assert "offset" in read("a.txt", media.replace(": 0", ": 40") + write.elan_rows(ROWS))[0].fault
    in_rows = "".join(f'"#{name}.eaf"\n{write.elan_rows(ROWS)}\n' for name in "xy")
    in_columns = "".join(write.elan_rows(ROWS).replace("\n", f"\t{name}.eaf\n") for name in "xy")
    for text in (in_rows, in_columns):
        assert {each.name: rows([each]) for each in read("a.txt", text)} == dict.fromkeys(
            ["x.eaf", "y.eaf"], sorted(ROWS)
        )
    assert rows(read("a.csv", '"mother","",1.0,2.5,1.5,"a, ""b"""\n')) == [("mother", 'a, "b"', 1000, 2500)]


@pytest.mark.parametrize("writer", [write.boris_aggregated, write.elan_columns])
def test_an_export_may_be_a_workbook(tmp_path, writer):
    book = openpyxl.Workbook()
    for line in writer(ROWS).splitlines():
        book.active.append(line.split("\t"))
    book.save(tmp_path / "a.xlsx")
    assert rows(formats.read(tmp_path / "a.xlsx")) == sorted(ROWS)


@pytest.mark.parametrize("name", ["old.tsv", "new.csv", "aggregated.tsv", "a.boris"])
def test_the_time_offset_of_a_boris_observation_is_taken_off(read, name):
    assert rows(read(name, WRITERS[name](POINTS, 100))) == sorted(POINTS)


def test_boris_pairs_states_by_subject_and_modifier_and_knows_its_players(read):
    presses = [
        "1,a,look,toy,START",
        "2,a,look,None,START",
        "3,No focal subject,bell,,POINT",
        "4,a,look,toy,STOP",
        "5,a,look,None,STOP",
    ]
    found = read("a.csv", "\n".join(["Time,Subject,Behavior,Modifier #1,Behavior type", *presses]))
    assert rows(found) == [
        ("a", "look", 2000, 5000),
        ("a", "look:toy", 1000, 4000),
        ("bell", "bell", 3000, 3000),
    ]
    two = {"file": {"1": ["a.mp4", "b.mp4"], "2": ["c.mp4"]}, "media_info": {"offset": {"1": 0, "2": 3}}}
    assert read("a.boris", write.boris_project(ROWS, 10, **two))[0].media == [
        Medium("a.mp4", -10),
        Medium("c.mp4", -13),
    ]
    unpaired = read("a.csv", "\n".join(["Time,Subject,Behavior,Modifier 1,Status", *presses[:-1]]))
    assert 'STOP of "look" at 2 s that lacks' in unpaired[0].tiers[0].fault
    assert rows(unpaired) == rows(found)[1:]


def test_datavyu_gives_each_code_of_each_cell_once(read, tmp_path):
    header = "nFrame,time,arm.ordinal,arm.onset,arm.offset,arm.side,arm.look,\n"
    frames = '1,1000,1,1000,1070,"left","1",\n2,1033,1,1000,1070,"left","1",\n'
    frames += '3,1100,,,,,,\n4,2000,2,2000,0,"","0",\n'
    expected = [
        ("arm", "look:0", 2000, 2000),
        ("arm", "look:1", 1000, 1070),
        ("arm", "side:left", 1000, 1070),
    ]
    assert rows(read("a.csv", header + frames)) == expected
    database = (
        "#4\nid (MATRIX,true,)-born|NOMINAL\n00:00:00:000,00:00:00:000,(2020)\n"
        "arm (MATRIX,true,)-side|NOMINAL,look|NOMINAL\n00:00:03:000,00:00:03:070,(left,1)\n"
        "00:00:04:000,00:00:00:000,(<side>,0)\ntalk (TEXT,true,)\n00:00:02:000,00:00:03:000,so\\, well\n"
    )
    path = write.save_opf(tmp_path / "a.opf", database, offset=2000)
    assert rows(formats.read(path)) == [*expected, ("talk", "so, well", 0, 1000)]


def test_a_textgrid_may_have_quotes_line_breaks_exponents_and_old_points(read):
    text = write.textgrid([("a", 'say "hi"\nnow', 0.05, 1000), ("b", "", 2000, 2000)]).replace(
        "number =", "time ="
    )
    assert "5e-05" in text
    assert rows(read("a.TextGrid", text)) == [("a", 'say "hi" now', 0, 1000), ("b", "", 2000, 2000)]


@pytest.mark.parametrize("long", [True, False])
def test_a_textgrid_may_start_before_0_and_have_comments(read, long):
    given = [("a", "item [2]! 3", -1500, -500), ("a", "x", -500, 1000), ("b", "tap", -200, -200)]
    text = write.textgrid(given, long=long).replace("<exists>", '<exists> ! 7 "tiers"')
    assert rows(read("a.TextGrid", text)) == given


def test_an_annotation_that_elan_repeats_beside_those_it_spans_counts_once(read):
    lines = ["0,9000,play,", "1000,2000,play,nod", "2000,3000,play,nod", "9000,9500,play,"]
    assert rows(read("a.csv", "\n".join(["Begin Time - msec,End Time - msec,phase,head", *lines]))) == [
        *[("head", "nod", 1000, 2000), ("head", "nod", 2000, 3000)],
        *[("phase", "play", 0, 9000), ("phase", "play", 9000, 9500)],
    ]


def test_a_header_or_a_total_that_a_user_adds_to_an_elan_export_is_no_coding(read):
    text = write.elan_rows(ROWS, ["ss.msec"], participant="Anna")
    header = "Tier\tParticipant\tBegin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tWhat\n"
    total = "Total\t\t3701.54\t3764.749\t63.209\t\n"
    for edited in (header + text, text + total, header + text + total):
        found = read("a.txt", edited)
        assert rows(found) == sorted(ROWS) and {tier.participant for tier in found[0].tiers} == {"Anna"}


@pytest.mark.parametrize("writer", [write.elan_columns, write.datavyu_cells, write.datavyu_long])
def test_columns_before_a_tools_own_tell_sessions_apart_and_are_no_coding(read, writer):
    header, *lines = writer(ROWS).replace("\t", ",").replace("file,", "").replace("one,", "").splitlines()
    added = [f"{name},JM,{line}" for name in ("07", "08") for line in lines]
    found = read("a.csv", "\n".join([f"ID,coder,{header}", *added]))
    assert {each.name: rows([each]) for each in found} == dict.fromkeys(["07", "08"], sorted(ROWS))


def test_each_sheet_of_a_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Coded in March"])
    texts = [write.boris_aggregated(ROWS[:1]), write.elan_columns(ROWS[1:]), write.datavyu_cells(ROWS)]
    for title, text in zip("abc", texts, strict=True):
        sheet = book.create_sheet(title)
        for line in text.replace('"', "").replace(",", "\t").splitlines():
            sheet.append(line.split("\t"))
    book.save(tmp_path / "a.xlsx")
    found = {each.name: rows([each]) for each in formats.read(tmp_path / "a.xlsx")}
    assert found == {"one": ROWS[:1], "b": sorted(ROWS[1:]), "c": sorted(ROWS)}


@pytest.mark.parametrize("mark", ".,")
def test_a_boris_export_may_be_saved_with_semicolons(read, mark):
    text = write.boris_aggregated(ROWS[1:2]).replace("\t", ";").replace(".", mark)
    assert rows(read("a.csv", text + "Total;;;;;1;2;3\n")) == ROWS[1:2]


def test_a_variable_of_a_boris_project_may_be_named_as_a_column_is(read):
    text = "Subject,Time,Subject,Behavior,Behavior type,Time\nP07,2,mother,tap,POINT,1.5\n"
    assert rows(read("a.csv", text)) == [("mother", "tap", 1500, 1500)]


def test_a_datavyu_cell_that_lacks_the_offset_which_others_have_is_pointed_out(read):
    header = "gaze.ordinal,gaze.onset,gaze.offset,gaze.code01\n"
    found = read("a.csv", header + "0,1000,2000,a\n1,3000,0,b\n2,4000,,c\n")
    assert rows(found)[1:] == [("gaze", "b", 3000, 3000), ("gaze", "c", 4000, 4000)]
    assert "2 cells with no offset, the first at 3 s" in found[0].tiers[0].note
    assert not read("a.csv", header + "0,1000,0,a\n1,3000,0,b\n")[0].tiers[0].note


def test_a_plain_table_says_its_unit_in_its_header(read):
    assert rows(read("a.csv", "Speaker;Start (ms);End (ms);Label\nmother;1000;2500;smile\n")) == [ROWS[1]]
    assert rows(read("a.csv", "tier,begin,end,annotation\nmother,0:01,0:02.5,smile\n")) == [ROWS[1]]
    assert rows(read("a.tsv", "onset\tduration\ttier\ttrial_type\n1\t1.5\tmother\tsmile\n")) == [ROWS[1]]
    assert rows(read("a.csv", "onset,offset,code\n00:00:01:000,00:00:02:500,x\n")) == [("", "x", 1000, 2500)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.eaf", write.eaf(ROWS)[:-30], "cannot be read as an ELAN file"),
        ("a.eaf", write.document({}, [write.tier("t", [write.referring("a", "", "a")])]), "ELAN file"),
        ("a.txt", write.elan_rows(ROWS, ["PAL"]), "in frames"),
        ("a.txt", write.elan_rows(ROWS).replace("2.5", "soon"), 'row 2: "soon" is not a time'),
        ("a.txt", write.elan_columns(ROWS, groups=("Begin Time", "Duration")), "lacks a begin or an end"),
        ("a.TextGrid", write.textgrid(ROWS, long=False)[:-30], "cut short"),
        ("a.TextGrid", write.textgrid(ROWS).partition("item [2]")[0], "cut short"),
        ("a.rttm", "SPEAKER one 1 0.5 1.0\n", "row 1: it ends before its speaker"),
        ("a.csv", "column,onset,offset,code\na,1.5,2.5,x\n", "not in whole milliseconds"),
        ("a.opf", "text", "Datavyu"),
        ("a.boris", "[]", "BORIS project"),
        ("a.csv", "Second,Rating\n1,5\n2,6\n", "not laid out as"),
        ("a.csv", "who,what,from,to\nmother,smile,1.5,2.5\n", "not laid out as"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_rightly_is_refused_by_name(read, name, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read(name, text)
    assert name in str(raised.value)


def with_columns(text, **columns):
    header, *lines = text.replace("\t", ",").replace("file,", "").replace("one,", "").splitlines()
    added = [",".join(row) for row in zip(lines, *columns.values(), strict=True)]
    return "\n".join([",".join([header, *columns]), *added])


@pytest.mark.parametrize("writer", [write.elan_columns, write.datavyu_long])
@pytest.mark.parametrize(
    ("columns", "asides"),
    [
        ({"Coder": ["JM"] * 3, "date": ["2024-03-01"] * 3}, []),
        ({"length": ["60.75", "1.5", "0.96"]}, []),
        ({"notes": ["", "check this", ""], "coder": ["JM", "JM", "AB"]}, ["notes", "coder"]),
    ],
)
def test_columns_that_a_user_adds_after_the_times_are_no_coding(read, writer, columns, asides):
    found = read("a.csv", with_columns(writer(ROWS), **columns))
    assert rows(found) == sorted(ROWS)
    assert [tier.name for tier in found[0].asides] == asides


@pytest.mark.parametrize("writer", [write.elan_columns, write.datavyu_long])
@pytest.mark.parametrize("name", ["session", "subject"])
def test_a_column_after_the_times_may_tell_sessions_apart(read, writer, name):
    found = read("a.csv", with_columns(writer(ROWS * 2), **{name: ["07"] * 3 + ["08"] * 3}))
    assert {each.name: rows([each]) for each in found} == dict.fromkeys(["07", "08"], sorted(ROWS))


@pytest.mark.parametrize("writer", [write.elan_columns, write.datavyu_long])
def test_a_code_that_never_changes_in_one_session_is_read_as_in_the_others(read, writer):
    steady, varied = (
        rows(read("a.csv", with_columns(writer(ROWS), hand=["left", "left", last]))) for last in ("left", "r")
    )
    (one,), (other,) = set(steady) - set(varied), set(varied) - set(steady)
    assert (one[1].removeprefix("hand:"), other[1].removeprefix("hand:")) == ("left", "r")


def test_a_tier_with_one_text_or_with_a_bookkeepers_name_is_still_coding(read):
    nods = [("head", "nod", start, start + 500) for start in (1000, 3000, 5000)]
    assert rows(read("a.txt", write.elan_columns(nods))) == nods
    noted = [*nods, ("notes", "phone rings", 6000, 7000)]
    assert rows(read("a.txt", write.elan_columns(noted))) == noted


def test_an_export_whose_whole_lines_are_quoted_is_refused_as_such(read):
    with pytest.raises(InputError, match="each whole line in quotes"):
        read("a.csv", "".join(f'"{line}"\n' for line in write.boris_tabular(ROWS).splitlines()))


def test_a_text_of_two_lines_is_told_from_two_rows_with_a_quote_each(read):
    texts = ['"look\nhere"', '"no', 'no"']
    text = write.elan_rows([("talk", text, 1000 * n, 1000 * n + 500) for n, text in enumerate(texts, 1)])
    assert [row[1] for row in sorted(rows(read("a.txt", text)), key=lambda row: row[2])] == [
        "look here",
        *texts[1:],
    ]
