import numpy as np
import pytest

from hmstore import readers
from hmstore.errors import InputError

ONE, TWO = {"solo": None}, {"wife": "left", "husband": "right"}
CARMA = (
    "Time of Rating,01-Jan-2020 10:00:00\nMultimedia File,a.mp4\nLower Label,bad\nUpper Label,good\n"
    "Minimum Value,-100\nMaximum Value,100\nNumber of Steps,9\nSecond,Rating\n%%%%%%,%%%%%%\n"
)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text)
        return tmp_path / "t.csv"

    return write


def test_columns_of_motion_energy_are_people_in_their_order(file):
    path = file("1 2 3\n4 5 6\n")
    everyone = readers.read(path, {}, fps=25)["energy"].to_pandas()
    assert everyone[0].to_dict() == {"person1": 1, "person2": 2, "person3": 3}
    assert readers.read(path, {"c": 3, "a": 1}, fps=25)["energy"].values.tolist() == [[3, 6], [1, 4]]
    with pytest.raises(InputError, match="whose columns are whose"):
        readers.read(path, TWO, fps=25)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('"a" "b"\n1 2\n3 4\n', {}),
        ("1\t2\t\n3\t4\t\n", {}),
        ("Dyad 12\n\na,b,note\n1,2,x\n3,4,y\n", {}),
        ("Husband,Wife\n2,1\n4,3\n", {}),
        ("9 2 1\n9 4 3\n", {"wife": "3", "husband": "2"}),
        ("frame;Head A;Head B;wall\n1;2;1;0\n2;4;3;0\n", {"wife": "head b", "husband": "Head A"}),
    ],
)
def test_each_person_gets_their_column_of_energy(file, text, columns):
    data = readers.read(file(text), TWO, columns=columns, fps=25)
    assert data["energy"].values.tolist() == [[1, 3], [2, 4]]
    assert data["time"].values.tolist() == [0, 0.04]


def test_columns_that_start_with_a_persons_name_are_theirs(file):
    data = readers.read(
        file("time_ms,wife_hr,p2_hr,note\n0,60,70,x\n100,61,NA,y\n"), TWO, columns={"husband": "p2"}
    )
    assert list(data) == ["hr"]
    np.testing.assert_array_equal(data["hr"], [[60, 61], [70, np.nan]])
    assert data["time"].values.tolist() == [0, 0.1]


def test_columns_become_schema_variables_or_keep_clear_of_them(file):
    data = readers.read(file("time,Roll,Yaw,Pitch,box,Grip (N)\n0,3,2,1,0,5\n0.1,3,2,1,0,5\n"), ONE)
    assert list(data) == ["pose", "box_column", "grip_n"]
    assert data["pose"][0, 0].values.tolist() == [1, 2, 3]


def test_an_uneven_clock_is_kept_and_a_date_starts_at_zero(file):
    data = readers.read(file("timestamp,x\n1700000000.0,1\n1700000000.1,1\n1700000000.35,1\n"), ONE, fps=30)
    np.testing.assert_allclose(data["time"], [0, 0.1, 0.35], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "people", "options", "message"),
    [
        ("a b\n1 2\n3 4\n", TWO, {}, "no usable clock.*fps"),
        ("time,x\n0,1\n33,1\n67,1\n", ONE, {}, "steps by 33.5 s"),
        ("a,b\n?,2\n3,4\n5,6\n", TWO, {"fps": 25}, "row 2.*not a number"),
        ("a b c\n1 2 3\n", TWO, {"fps": 25}, "whose columns"),
        ("a b\n1 2\n", ONE, {"fps": 25}, "whose columns"),
        ("time,x,y\n0,1,2\n0.1,1,2\n", TWO, {}, "whose columns"),
        ("pat th\n1 2\n", ONE, {"fps": 25, "columns": {"solo": "patt"}}, 'Did you mean "pat"'),
        ("a b\n1 2\n-1 2\n", TWO, {"fps": 25}, "row 3: motion energy cannot be negative"),
        ("time,x\n0,1\n0.2,1\n0.1,1\n", ONE, {}, "row 4: its time"),
        ("time,x\n0,1\n,1\n", ONE, {}, "row 3: time is empty"),
        ("frame,x\n0,1\n99999999,1\n", ONE, {"fps": 30}, "over the limit of 24"),
        ("frame,x\n0,1\n", ONE, {"fps": 0}, "above 0"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(file, text, people, options, message):
    with pytest.raises(InputError, match=message):
        readers.read(file(text), people, **options)


def test_carmas_current_layout_with_an_empty_bin_and_a_delay(file):
    bins = readers.read_ratings(file(CARMA + "0.5,10\n1,NaN\n1.5,-20\n2,0\n3,5\n"), delay=0.25)
    expected = [[0, 0.5, 10], [0.5, 1, np.nan], [1, 1.5, -20], [1.5, 2, 0], [2.5, 3, 5]]
    np.testing.assert_array_equal(bins, np.array(expected) - [0.25, 0.25, 0])


def test_a_plain_rating_holds_until_the_next(file):
    bins = readers.read_ratings(
        file("time,valence,arousal\n0:00,1,7\n0:02,2,8\n0:04,3,9\n"), column="arousal"
    )
    assert bins.to_numpy().tolist() == [[0, 2, 7], [2, 4, 8], [4, 6, 9]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CARMA + "1,10\n2,101\n", {}, "t.csv, row 11: the rating 101 is off the scale of -100 to 100"),
        ("time,value\n0,1\n1,10\n", {"scale": (1, 9)}, "row 3.*off the scale"),
        ("time,a,b\n0,1,2\n1,1,2\n", {}, "2 columns that could be the rating"),
        ("frame,rating\n0,1\n1,1\n", {}, "no time column"),
        ("time,value\n1,1\n0,1\n", {}, "row 3: its time"),
    ],
)
def test_a_faulty_rating_file_is_named(file, text, options, message):
    with pytest.raises(InputError, match=message):
        readers.read_ratings(file(text), **options)
