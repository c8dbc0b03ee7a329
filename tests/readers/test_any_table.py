"""Other trackers' tables, in the layouts that those write, with simulated values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tracker_files import saved

from hmstore import readers
from hmstore.errors import InputError
from hmstore.tabular import table as tables
from hmstore.tabular import totals

ONE, TWO = {"p": None}, {"wife": "left", "husband": "right"}
N = 90
FRAMES = np.arange(N)
TIME, WAVE = FRAMES / 30, np.sin(FRAMES / 5)
COUNTS = FRAMES * 7 % 50


@pytest.fixture(autouse=True, scope="module", params=["cell by cell", "Arrow"])
def parser(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "SMALL", 0 if request.param == "Arrow" else 10**9)
        yield


@pytest.fixture
def read(tmp_path):
    def run(content, people=ONE, **options):
        if isinstance(content, dict):
            content = pd.DataFrame(content).to_csv(index=False)
        (tmp_path / "t.csv").write_text(content)
        return readers.read(tmp_path / "t.csv", people, **options)

    return run


DATES = pd.Timestamp("2024-03-01 23:59:59") + pd.to_timedelta(TIME, unit="s")


@pytest.mark.parametrize(
    ("clock", "options"),
    [
        ({"Time (ms)": TIME * 1000}, {}),
        ({"timestamp": TIME * 1000}, {"fps": 30}),
        ({"timestamp": (TIME * 1000).astype(int)}, {"time_unit": "milliseconds"}),
        ({"timestamp": TIME * 1e6}, {"default_fps": 30}),
        ({"timestamp": DATES}, {}),
        ({"timestampMs": TIME * 1000}, {}),
        ({"Zeit (min)": TIME / 60}, {"time_column": "Zeit (min)"}),
        ({"Zeit [ms]": TIME * 1000}, {"time_column": "zeit ms"}),
        ({"when": TIME / 60}, {"time_column": "1", "time_unit": "min"}),
        ({"picture": FRAMES}, {"time_column": "picture", "time_unit": "frames", "fps": 30}),
        ({"frame_idx": FRAMES, "frame_time_in_ms": TIME * 1000}, {}),
        ({"frame_idx": FRAMES, "frame_time_in_ms": TIME}, {}),
        ({"frame": FRAMES, "time": "soon"}, {"fps": 30}),
        ({"Video Time": [f"00:00:{t:06.3f}" for t in TIME]}, {}),
        ({"Timecode": [f"12:27:{n // 60:02}:{n % 60:02}.169" for n in 47 + 2 * FRAMES]}, {"fps": 30}),
        ({"Timecode": [f"00:00:{n // 30:02}:{n % 30:02}" for n in FRAMES]}, {}),
    ],
)
def test_every_clock_gives_the_videos_seconds_and_keeps_a_gap(read, clock, options):
    table = pd.DataFrame(clock | {"smile": WAVE}).drop(index=[20, *range(40, 52)])
    data = read(table.to_csv(index=False), **options)
    np.testing.assert_allclose(data["time"], TIME, atol=1e-6)
    np.testing.assert_allclose(data["smile"][0], table["smile"].reindex(FRAMES), atol=1e-6)


@given(st.sampled_from([10, 24, 25, 29.97, 30, 60]), st.sets(st.integers(1, N - 2), max_size=20))
def test_rounded_milliseconds_with_any_rows_skipped_keep_their_frames(tmp_path_factory, fps, skipped):
    table = pd.DataFrame({"timestamp_ms": (FRAMES * 1000 / fps).round(), "x": WAVE}).drop(index=list(skipped))
    data = readers.read(saved(table, tmp_path_factory.getbasetemp()), ONE)
    np.testing.assert_allclose(data["x"][0], table["x"].reindex(FRAMES), atol=1e-6)


@pytest.mark.parametrize(
    ("columns", "options", "advice", "followed"),
    [
        ({"time": TIME * 1000}, {"default_fps": 15}, "milliseconds.*`time_unit`", {"time_unit": "ms"}),
        ({"frame": FRAMES, "time": TIME * 1000}, {}, "`time_unit`", {"time_unit": "ms"}),
        ({"Zeit": TIME}, {"fps": 25}, '"Zeit" rises.*`time_column`', {"time_column": "Zeit"}),
        ({"timestamp": 1.7e9 + TIME * 6}, {"fps": 30}, "`time_column` as none", {"time_column": "none"}),
    ],
)
def test_the_advice_on_a_doubtful_clock_leads_to_the_right_one(read, columns, options, advice, followed):
    with pytest.raises(InputError, match=advice):
        read(columns | {"smile": WAVE}, **options)
    data = read(columns | {"smile": WAVE}, **options, **followed)
    np.testing.assert_allclose(data["time"], TIME, atol=1e-6)
    assert list(data) == ["smile"]


@pytest.mark.parametrize("rest", [0, np.pi - 0.3])
def test_radians_are_refused_by_name_and_then_read(read, rest):
    table = {"time": TIME, "pitch": rest + 0.2 * WAVE, "yaw": 0.5, "roll": 0.1}
    with pytest.raises(InputError, match=r"radians.*`angle_unit`"):
        read(table)
    np.testing.assert_allclose(read(table, angle_unit="rad")["pose"][0, :, 1], 28.64789, rtol=1e-6)
    assert read(table, angle_unit="degrees")["pose"][0, 0, 1] == 0.5
    with pytest.raises(InputError, match="cannot be radians"):
        read(table | {"yaw": 20}, angle_unit="radians")


@pytest.mark.parametrize(
    ("scale", "names"), [(20, ["gaze"]), (0.5, ["gaze_x", "gaze_y"]), (900, ["gaze_x", "gaze_y"])]
)
def test_a_place_on_a_screen_is_no_gaze_direction(read, scale, names):
    assert list(read({"time": TIME, "gaze_x": scale * WAVE, "gaze_y": scale})) == names


@pytest.mark.parametrize(
    ("headers", "clock", "values", "name"),
    [
        (["loudness"], True, COUNTS, "loudness"),
        (["loudness"], False, COUNTS, "loudness"),
        (["Loudness_sma3"], True, WAVE, "loudness_sma3"),
        (["wife_loudness", "husband_loudness"], True, COUNTS, "loudness"),
        (["loudA", "loudB"], False, WAVE, "loud"),
        (["db1", "db2"], True, COUNTS, "db"),
        (["f0_left", "f0_right"], True, COUNTS, "f0"),
        (["ROI1", "ROI2"], True, COUNTS / 3, "energy"),
        (["Kopf_P", "Kopf_T"], False, COUNTS, "energy"),
        (["wife", "husband"], True, COUNTS, "energy"),
    ],
)
def test_a_column_is_energy_only_if_its_name_says_nothing_else(read, headers, clock, values, name):
    people = dict(list(TWO.items())[: len(headers)])
    table = ({"time": TIME} if clock else {}) | dict.fromkeys(headers, values)
    columns = dict(zip(people, headers, strict=True))
    data = read(table, people, columns=columns, fps=30)
    assert list(data) == [name]
    assert data[name].notnull().all()
    named = {spouse: {column: "Voice level"} for spouse, column in columns.items()}
    assert list(read(table, people, variables=named, fps=30)) == ["voice_level"]


def test_decibels_under_the_peoples_names_need_a_variable(read):
    table = {"time": TIME, "wife": WAVE - 30, "husband": WAVE - 20}
    with pytest.raises(InputError, match=r"negative.*`variable`"):
        read(table, TWO)
    data = read(table, TWO, variables={spouse: {"": "loudness"} for spouse in TWO})
    assert data["loudness"][:, 0].values.tolist() == [-30, -20]


def test_live_links_angles_become_a_pose_and_its_bare_rows_are_missing(read):
    rows = [f"10:00:{n // 60:02}:{n % 60:02}.1," + ("0" if n == 7 else "61,0.5,0.1,0.2,0.3") for n in FRAMES]
    text = "\n".join(["Timecode,BlendShapeCount,JawOpen,HeadYaw,HeadPitch,HeadRoll", *rows])
    named = {"": "", "HeadYaw": "-yaw", "HeadPitch": "pitch", "HeadRoll": "roll"}
    data = read(text, variables={"p": named}, angle_unit="radians")
    assert list(data) == ["pose", "jawopen"]
    np.testing.assert_allclose(data["pose"][0, 0], np.degrees([0.2, -0.1, 0.3]), rtol=1e-6)
    assert np.flatnonzero(data["jawopen"].isnull()).tolist() == [7]


def test_columns_that_nobody_asked_for_never_stop_the_rest(read):
    failed = FRAMES < 60
    table = {
        "time": TIME,
        "happy": np.where(failed, "FIT_FAILED", "0.5"),
        "gender": np.where(failed, "FIND_FAILED", "Female"),
        "pulse": np.where(FRAMES == 70, "6o", "60"),
        "points": "[1, 2]",
    }
    data = read(table)
    assert list(data) == ["happy"] and data["happy"].count() == 30
    assert data.attrs["notes"] == [
        "t.csv, row 72: pulse is not a number, so that column is left out. "
        "To store it, correct the cell or leave it empty."
    ]
    with pytest.raises(InputError, match='row 72: pulse "6o"'):
        read(table, columns={"p": "pulse"})


def test_zeros_in_rows_that_are_flagged_as_faceless_are_missing(read):
    seen = FRAMES % 10 > 0
    data = read({"time": TIME, "face_detected": seen, "nose": seen * 0.5})
    np.testing.assert_array_equal(data["nose"][0], np.where(seen, 0.5, np.nan))


def test_one_of_two_columns_of_a_name_is_taken_by_its_number(read):
    text = "time,eye,eye\n0,1,2\n0.1,1,2\n"
    with pytest.raises(InputError, match="its number as `column`"):
        read(text)
    assert read(text, variables={"p": {"3": "right_eye"}})["right_eye"].values.tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"V1" "V2"\n', '"{n}" {a} {b}'),
        ("V1\tV2\n", "{n}\t{a}\t{b}"),
        ('"","V1","V2"\n', '"{n}",{a},{b}'),
        ("Unnamed: 0,V1,V2\n", "{n},{a},{b}"),
        ("", '"{n}" {a} {b}'),
        (",0,1\n", "{n},{a},{b}"),
        ("0,1,2\n", "{a},{b},0"),
        ("", "{a} {b} 0 0 0 0 0 0 "),
    ],
)
@pytest.mark.parametrize("columns", [{}, {"wife": "1", "husband": "2"}])
def test_row_names_and_unused_regions_are_nobodys_energy(read, header, row, columns):
    text = header + "\n".join(row.format(n=n, a=a, b=a + 5) for n, a in enumerate(COUNTS, 1))
    np.testing.assert_array_equal(read(text, TWO, columns=columns, fps=25)["energy"], [COUNTS, COUNTS + 5])


@pytest.mark.parametrize("other", [{"frame_count": N}, {"frame_id": [f"f{n}.jpg" for n in FRAMES]}])
def test_a_column_that_is_only_named_like_a_frame_number_is_no_clock(read, other):
    np.testing.assert_allclose(read({"time": TIME, "smile": WAVE} | other, fps=30)["time"], TIME)


def test_a_miswritten_angle_is_named_and_not_left_out(read):
    with pytest.raises(InputError, match=r'row 2: yaw "\(2.0\)" is not a number'):
        read({"time": TIME, "pitch": 10 * WAVE, "yaw": "(2.0)", "roll": 1})


@pytest.mark.parametrize("clock", [{}, {"time": TIME}])
@pytest.mark.parametrize(
    ("headers", "columns", "names"),
    [
        (["loudness", "pitch"], {"wife": "loudness"}, ["loudness"]),
        (["LoudnessA", "LoudnessB"], {"wife": "LoudnessA", "husband": "LoudnessB"}, ["loudness"]),
        (["dB_1", "dB_2"], {"wife": "dB_1", "husband": "dB_2"}, ["db"]),
        (["loudness", "volume"], {"wife": "loudness", "husband": "volume"}, ["loudness", "volume"]),
        (["loudness", "pitch"], {}, ["loudness", "pitch"]),
        (["loudness", "f0", "other"], {}, ["loudness", "f0", "other"]),
    ],
)
def test_a_measure_in_whole_numbers_is_no_motion_energy(read, clock, headers, columns, names):
    data = read(clock | dict.fromkeys(headers, COUNTS), dict.fromkeys(columns), columns=columns, fps=30)
    assert list(data) == names
    assert data.sizes["spouse"] == max(len(columns), 1)


def test_a_coordinate_is_no_motion_energy(read):
    assert list(read({"time": TIME, "head_x": WAVE + 2}, columns={"p": "head_x"})) == ["head_x"]


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"pitch": 130 + WAVE, "AU12": WAVE}, ["pitch", "au12"]),
        ({"face_score": 0.9, "ear": WAVE}, ["face_score", "ear"]),
        ({"success": 1, "x_0": WAVE, "y_0": WAVE}, ["success", "x_0", "y_0"]),
        ({"frame": [f"f{n}.jpg" for n in FRAMES], "ear": WAVE}, ["ear"]),
    ],
)
def test_one_familiar_header_does_not_make_a_scripts_table_another_tools(read, columns, names):
    assert list(read({"timestamp": TIME} | columns, fps=30)) == names


def test_a_clock_among_the_other_columns_is_noticed(read):
    table = pd.DataFrame({"smile": WAVE, "pos_msec": TIME * 1000, "ear": 0.3}).drop(index=range(70, 80))
    for columns in ({}, {"p": "smile"}):
        with pytest.raises(InputError, match='"pos_msec" rises'):
            read(table.to_csv(index=False), columns=columns, fps=30)
    assert read(table.to_csv(index=False), time_column="pos_msec")["smile"].isnull().sum() == 10


def test_an_unknown_clock_without_gaps_does_not_stop_a_named_column(read):
    data = read({"Zeit": TIME, "pat": COUNTS, "th": 0}, columns={"p": "pat"}, fps=30)
    np.testing.assert_array_equal(data["energy"][0], COUNTS)


@pytest.mark.parametrize(
    "times", [[f"00:{t:04.1f}" for t in TIME], [f"01/02/2024 10:00:{t:06.3f}" for t in TIME]]
)
def test_the_advice_on_times_that_are_of_no_use_leads_to_the_frames(read, times):
    with pytest.raises(InputError, match=r"`fps`.*`time_column` as none"):
        read({"Video Time": times, "happy": WAVE}, fps=30)
    data = read({"Video Time": times, "happy": WAVE}, fps=30, time_column="none")
    np.testing.assert_allclose(data["time"], TIME)


def test_two_angles_of_three_are_turned_into_degrees_too(read):
    data = read({"time": TIME, "pitch": np.pi / 6, "yaw": WAVE}, angle_unit="radians")
    np.testing.assert_allclose(data["pitch"], 30, rtol=1e-6)


def test_columns_that_were_added_to_openfaces_are_kept(read):
    table = {"timestamp": TIME, "AU12_r": 1, "loudness": COUNTS, "spoilt": np.where(FRAMES == 5, "6o", "60")}
    assert list(read(table)) == ["action_units", "loudness"]
    data = read(table | {"success": FRAMES > 0}, columns={"p": "loudness"})
    np.testing.assert_array_equal(data["loudness"][0], [np.nan, *COUNTS[1:]])


def test_py_feats_headers_may_be_respelled_but_its_frames_must_count(read):
    table = {"frame": FRAMES, "Face Score": 0.75, "Pitch": 10, "Yaw": 5, "Roll": 1}
    assert (read(table, fps=30)["confidence"] == 0.75).all()
    with pytest.raises(InputError, match="the same frame"):
        read(table | {"frame": 0 * FRAMES}, fps=30)


@pytest.mark.parametrize(
    ("headers", "people", "names", "count"),
    [
        (["steps_a", "steps_b"], TWO, ["steps"], 2),
        (["Schritte1", "Schritte2"], {}, ["schritte"], 2),
        (["steps", "score"], {}, ["steps", "score"], 1),
        (["steps", "score", "errors"], ONE, ["steps", "score", "errors"], 1),
        (["nose_x", "nose_y"], {}, ["nose_x", "nose_y"], 1),
        (["Körper_Pat", "Körper_Th"], {}, ["energy"], 2),
    ],
)
def test_whole_numbers_under_an_unknown_header_are_no_motion_energy(read, headers, people, names, count):
    data = read(dict.fromkeys(headers, COUNTS), people, fps=30)
    assert (list(data), data.sizes["spouse"]) == (names, count)


def test_a_signal_that_only_peoples_names_head_is_said_to_be_taken_for_energy(read):
    table = {"Anna": COUNTS, "Ben": COUNTS}
    assert "one person's variables" in read(table, {}, fps=30).attrs["notes"][0]
    assert "stored as `energy`" in read(table, TWO, fps=30).attrs["notes"][0]
    assert "notes" not in read(table, TWO, fps=30, variables={name: {"": "energy"} for name in TWO}).attrs


@pytest.mark.parametrize("clock", [{}, {"time": TIME}, {"frame": FRAMES}])
@pytest.mark.parametrize("statistics", [["sum"], ["mean"], ["mean", "std"], ["sum", "mean", "min", "max"]])
@pytest.mark.parametrize("label", ["none", "in a column of its own", "in the first column"])
def test_totals_below_a_table_are_no_frames(read, clock, statistics, label):
    table = pd.DataFrame(clock | {"trial": "a", "smile": (WAVE + 1).round(3), "steps": COUNTS})
    below = table.drop(columns="trial").agg(statistics).round(4).astype(object)
    if label != "none":
        below["trial" if "own" in label else table.columns[0]] = below.index.str.title()
    text = (
        table.to_csv(index=False)
        + "\n"
        + below.reindex(columns=table.columns).to_csv(index=False, header=False)
    )
    assert read(text, fps=30).identical(read(table.to_csv(index=False), fps=30))


def test_totals_above_a_table_are_refused(read):
    text = ",V1,V2\nTotal,90,180\n" + "".join(f"{n},1,2\n" for n in FRAMES)
    with pytest.raises(InputError, match="row 2: it sums up"):
        read(text, TWO, fps=30)


def test_a_first_frame_may_be_marked_with_a_word_for_a_total(read):
    assert read({"time": TIME, "marker": ["count", *[""] * (N - 1)], "force": WAVE}).sizes["frame"] == N


@pytest.mark.parametrize("names", [["pat"], ["pat", "th"]])
@pytest.mark.parametrize("below", ["", ",\n,\n", ",\nTotal,1\n"])
def test_without_a_clock_a_row_of_empty_cells_is_a_missing_frame(read, names, below):
    energy = np.where(FRAMES % 30 < 4, np.nan, COUNTS)
    text = pd.DataFrame(dict.fromkeys(names, energy)).to_csv(index=False)
    found = read(text + below, names, fps=30)["energy"].sel(spouse="pat")
    np.testing.assert_array_equal(found, energy)
    np.testing.assert_allclose(found["time"], TIME)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("missing", ["", "NA"])
@pytest.mark.parametrize(("separator", "width"), [(" ", 2), (" ", 4), (",", 2), ("\t", 3), (",", 1)])
def test_missing_frames_keep_their_place_in_any_layout(read, separator, width, missing, header):
    energy, names = np.where(FRAMES % 30 < 4, np.nan, COUNTS), ["pat", "th", "mum", "dad"][:width]
    table = pd.DataFrame(dict.fromkeys(names, energy))
    text = table.to_csv(index=False, sep=separator, na_rep=missing, header=header)
    found = read("\n" + text + "\n", {"pat": 1}, columns={"pat": "1"}, fps=30)["energy"].sel(spouse="pat")
    np.testing.assert_array_equal(found, energy)


@pytest.mark.parametrize(("gap", "is_in_doubt"), [(",\n", True), ("NA,NA\n", False), ("\n", False)])
def test_an_empty_row_that_counts_as_a_frame_is_named(read, gap, is_in_doubt):
    found = read("pat,th\n" + "3,4\n8,1\n" * 19 + "NA,NA\n8,1\n" + gap + "5,2\n", ["pat", "th"], fps=30)
    assert (
        any("row 42 and any later empty row" in note for note in readers.Facts.of(found).notes) == is_in_doubt
    )


@pytest.mark.parametrize("gap", [",\n", "NA,NA\n"])
def test_a_missing_frame_does_not_let_a_clock_pass_for_a_signal(read, gap):
    with pytest.raises(InputError, match="rises like one"):
        read(gap + pd.DataFrame({"a": TIME, "b": COUNTS}).to_csv(index=False, header=False), TWO, fps=30)


@pytest.mark.parametrize("last", [3, 40])
def test_a_condition_that_is_named_like_a_total_keeps_its_frames(read, last):
    table = {"time": TIME, "effort": np.where(N - last > FRAMES, "rest", "max"), "force": WAVE}
    assert read(table).sizes["frame"] == N


@pytest.mark.parametrize("most", [1, 2, 10, 5000])
def test_a_last_frame_is_not_taken_for_a_total_by_chance(most):
    for counts in np.random.default_rng(0).integers(0, most + 1, (100, 2, 15)).astype(float):
        assert totals.without_unlabelled(counts).shape == counts.shape
        assert totals.without_unlabelled(counts[:1]).shape[1] == 15


@pytest.mark.parametrize("first", ["px,px", "1 550,6 948"])
def test_a_row_of_units_or_of_grouped_numbers_does_not_pass_for_the_header(read, first):
    with pytest.raises(InputError, match="row 2: pat"):
        read(f"pat,th\n{first}\n1,2\n3,4\n", TWO, fps=25)


def test_people_may_be_a_list_or_come_with_their_columns(read):
    table = {"pat": COUNTS, "th": COUNTS + 1}
    expected = read(table, TWO, fps=25)
    assert read(table, list(TWO), fps=25).identical(expected)
    assert read(table, None, columns={"wife": 1, "husband": "th"}, fps=25).identical(expected)
    with pytest.raises(InputError, match='Did you mean "wife"'):
        read(table, TWO, columns={"wfe": 1}, fps=25)
