import numpy as np
import pytest

from hmstore import tabular
from hmstore.errors import InputError

SAVED = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), SAVED)
def test_text_is_the_same_however_it_was_saved(tmp_path, mark, encoding, end):
    text = "Zoé 笑 🙂\n" * 100_000
    (tmp_path / "a.txt").write_bytes((mark + text.replace("\n", end)).encode(encoding))
    assert tabular.read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("rows", [5, 20_000])
@pytest.mark.parametrize(("mark", "encoding"), SAVED)
def test_tables_are_the_same_however_they_were_saved(tmp_path, mark, encoding, rows):
    text = "time\tqui\tvalué\r\n" + "\r\n".join(f"{n}\tZoé\t{n / 4}" for n in range(rows))
    (tmp_path / "a.txt").write_bytes((mark + text).encode(encoding))
    values = tabular.read(tmp_path / "a.txt", known=["time"]).numbers(["time", "valué"])
    np.testing.assert_array_equal(values, [np.arange(rows), np.arange(rows) / 4])


def test_other_encodings_are_not_guessed(tmp_path):
    (tmp_path / "a.txt").write_bytes("Zoé laughs".encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.txt is not UTF-8 or UTF-16 text \(near 'Zo"):
        tabular.read_text(tmp_path / "a.txt")


def test_a_text_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("a" * 11)
    with pytest.raises(InputError, match="over the limit"):
        tabular.read_text(tmp_path / "a.txt", max_bytes=10)


@pytest.mark.parametrize("text", ["time,x\n0,1\n", "\u7b11,x\n0,1\n", "time,Zoé\n0,1\n"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_is_refused_as_such(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match=r"without a byte-order mark.*Save it as UTF-8"):
        tabular.read(tmp_path / "a.csv", known=["time"])


@pytest.mark.parametrize("text", ['"time,x"\n"0,1"\n', '"a;""b""";;\n"0,5;1";;\n', '"1\t2"\n"3\t4"\n'])
def test_a_table_whose_whole_lines_are_quoted_is_refused_as_such(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match="each whole line in quotes"):
        tabular.read(tmp_path / "a.csv", known=["time"])


def test_one_column_with_decimal_commas_may_be_quoted(tmp_path):
    (tmp_path / "a.csv").write_text('"value"\n"0,5"\n"1,25"\n')
    assert tabular.read(tmp_path / "a.csv", known=["value"]).numbers(["value"]).tolist() == [[0.5, 1.25]]
