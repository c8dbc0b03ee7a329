import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmstore import tabular
from hmstore.errors import InputError
from hmstore.tabular import cells, columns, table

CLEAN = "time,value\n0,1.5\n0.5,NA\n61.25,-2000\n"
VALUES = [[0, 0.5, 61.25], [1.5, np.nan, -2000]]


@pytest.fixture(autouse=True, scope="module", params=["cell by cell", "Arrow"])
def parser(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "SMALL", 0 if request.param == "Arrow" else 10**9)
        yield


def numbers(path):
    return tabular.read(path, known=["time", "value"]).numbers(["time", "value"], times=["time"])


def written(folder, content, name="t.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", ").replace("NA", "#NULL!"),
        CLEAN.replace("\n", ",\n") + ",,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"Study, wave 1\nand 2"\nTime,12\n\n' + CLEAN,
        " TIME ,Value\u00a0\n\n0,1.5\n   \n,\n0.5,\n61.25,-2e3\n",
        '"","value","time"\n"1","1,5",0\n"2",NA,"0,5"\n"3",-2000,"61,25"\n',
        "time,value\n0:00,1.5\n00:00.5,NaN\n0:01:01.25,-2000\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    np.testing.assert_array_equal(numbers(written(tmp_path, text)), VALUES)


def test_a_workbook_reads_like_text_from_whichever_sheet_has_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    times = [0, datetime.timedelta(seconds=0.5), datetime.time(0, 1, 1, 250000)]
    for row in [["Title"], [], ["Time", "Value"], *zip(times, [1.5, None, "-2000"], strict=True)]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    np.testing.assert_array_equal(numbers(tmp_path / "t.xlsx"), VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,value\n", "no rows"),
        ("a,b\nc,d\n", "no header"),
        ("time,valeu\n0,1\n", 'no column "value". Did you mean "valeu"'),
        ("time,value,value\n0,1,2\n", "2 columns named"),
        ("time,value\n\n0,about 3\n", 'row 3: value "about 3" is not a number'),
        ("time,value\n0,inf\n", "row 2.*not a number"),
        ("time,value\n1:75,0\n", "row 2.*not a time"),
        ("time,value\n0,1\n1,2,5\n", "row 3.*more cells"),
        ("time,value\n0,1\n1", "row 3.*fewer cells"),
        ('time,value\n0,"1\n1,2\n', "row 2.*quote"),
        ('time,value\n0,"1,234"\n', "decimal or thousands"),
        ("time;value\n0,5;1.234\n", "decimal or thousands"),
        ("time;value\n0;1.234\n", "decimal or thousands"),
        ("time\tvalue\n0\t1,234\n", "decimal or thousands"),
        ("time,value,who\n0,1,Zoé\n".encode("cp1252"), "not UTF-8"),
        ("time,value\n".encode("utf-16")[:-1], "not UTF-8 or UTF-16"),
        pytest.param("x" * 2_000_000, "line of 1,000,000", id="long line"),
        pytest.param("time," + "a," * 6000, "over 5,000 columns", id="wide"),
    ],
)
def test_what_cannot_be_read_gets_one_line_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"^t\.csv.*{message}") as caught:
        numbers(written(tmp_path, content))
    assert "\n" not in str(caught.value)


def test_files_past_the_limit_are_refused_unread(tmp_path):
    with pytest.raises(InputError, match="over the limit"):
        tabular.read(written(tmp_path, CLEAN), known=["time"], max_bytes=10)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 10**6)
    with pytest.raises(InputError, match="over the limit"):
        tabular.read(tmp_path / "t.xlsx", known=["time"], max_bytes=10**4)
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        numbers(written(tmp_path, CLEAN, "text.xlsx"))


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=20), st.sampled_from([",.", ";,", ";.", "\t."]))
def test_numbers_survive_any_separator(tmp_path_factory, values, marks):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    pd.DataFrame({"time": 0.5, "value": values}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    np.testing.assert_allclose(numbers(path)[1], values, rtol=5e-16)


TIDY = ["1", "-0.25", "+2", "1e3", "2E-02", ".5", "7.", "NA", "nan", "NaN", "#N/A", "9" * 20]
UNTIDY = ["", " 3", '"4"', "x", "1e", "-", "1 2", "inf", "-nan", "1e999", "0x1", "1_0"]
NOTES = ["a", '"a,b"', '"a""b"']
ODD_NOTES = ['"a\n1,2,b"', '"open', 'a"b', ""]


def with_arrow(folder, rows, separator):
    """A table of these rows, and what Arrow alone makes of its first two columns."""
    text = "time,value,note\n" + "".join(f"{time},{value},{note}{end}" for time, value, note, end in rows)
    found = tabular.read(written(folder, text.replace(",", separator)), known=["time"])
    return found, columns.read(found.source, [1, 0], skip=1, width=3, mark=".", limit=9)


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(0, 99), *map(st.sampled_from, [TIDY, NOTES])), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", ",\n", ",,\r\n", "\n  \n"]),
    st.sampled_from([",", ", ", ";", "\t", " ", "  "]),
)
def test_arrow_reads_every_tidy_table(tmp_path_factory, rows, end, separator):
    _, quick = with_arrow(tmp_path_factory.getbasetemp(), [(*row, end) for row in rows], separator)
    values = [np.nan if value in ("NA", "#N/A") else float(value) for _, value, _ in rows]
    assert quick is not None
    np.testing.assert_array_equal(quick, [values, [time for time, *_ in rows]])


@pytest.mark.parametrize("separator", ", \t")
def test_what_arrow_reads_of_an_untidy_table_is_what_its_cells_say(tmp_path, separator):
    odd = [(1, value, "a", "\n") for value in UNTIDY] + [(1, 2, note, "\n") for note in ODD_NOTES]
    odd += [(1, 2, "a", end) for end in ("\r", ",\n", ",1\n", "\n\n", "\n,,\n", "\n3\n")]
    read = 0
    for row in odd:
        found, quick = with_arrow(tmp_path, [(0, 1, "a", "\n"), row, (2, 3, "a", "\n")], separator)
        if quick is not None:
            np.testing.assert_array_equal(quick, found.numbers(["value", "time"], first=9))
            read += 1
    assert 0 < read < len(odd)


def test_a_file_of_many_blocks_is_parsed_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK", 10_000)
    values = np.random.default_rng(0).normal(0, 100, (2, 50_000)).round(4)
    pd.DataFrame({"time": values[0], "value": values[1]}).to_csv(tmp_path / "t.csv", lineterminator="\r\n")
    np.testing.assert_array_equal(numbers(tmp_path / "t.csv"), values)


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    texts = ["=1+1", "+a", "-b", "@c", "\t=d", "a=b", None]
    frame = pd.DataFrame(
        {"=name": texts, "kind": pd.Categorical(texts), "mixed": [*texts[:-1], 1], "x": -1.5}
    )
    buffer = io.BytesIO()
    tabular.write_csv(frame, buffer)
    saved = pd.read_csv(io.BytesIO(buffer.getvalue()))
    for column in ("'=name", "kind", "mixed"):
        assert saved[column].tolist()[:6] == ["'=1+1", "'+a", "'-b", "'@c", "'\t=d", "a=b"]
    assert saved["x"].tolist() == [-1.5] * 7
    assert saved["kind"].isna().tolist() == [False] * 6 + [True]


@given(st.text("'=+-@a,;\"é", min_size=1, max_size=6))
def test_the_guard_against_formulas_comes_off_again(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    tabular.write_csv(pd.DataFrame({"name": [text], "value": 1}), path)
    ((_, row),) = tabular.read(path, known=["name"]).rows()
    assert row[0][0] not in "=+-@"
    assert cells.clean(row[0]) == text
