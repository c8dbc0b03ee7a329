"""Which files are joined end to end, and where."""

import json
from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pytest
from encoding import encode, with_bad_packet
from tracker_files import openface, saved

import hmstore as hm
from hmstore import readers, schema
from hmstore.catalogs import Recording
from hmstore.errors import InputError
from hmstore.ingesting import sequence
from hmstore.ingesting.job import entry_of
from hmstore.readers import naming
from hmstore.tracking import video

TIME = np.arange(60) / 30
COUNTS = np.arange(60) * 7 % 50


@pytest.fixture
def ingest(tmp_path):
    def run(rows, header="session,spouse,file", **tables):
        for name, table in tables.items():
            saved(pd.DataFrame(table), tmp_path, f"{name}.csv")
        (tmp_path / "recordings.csv").write_text("\n".join([header, *rows.split()]))
        return hm.ingest(tmp_path, tmp_path / "s.hm", workers=1, fps=30)

    return run


def offsets(store):
    return store.origins()["s"]["offsets"]


def test_each_variable_carries_on_from_its_own_file(ingest):
    pulse, smile = {"time": TIME, "pulse": 60}, {"time": TIME[:30], "smile": 0.5}
    store = ingest("s,p,a.csv s,p,b.csv s,p,c.csv s,p,d.csv", a=pulse, b=smile, c=pulse, d=smile)
    assert offsets(store) == pytest.approx([0, 0, 2, 1])


def test_files_that_share_only_some_variables_need_an_offset(ingest):
    with pytest.raises(InputError, match=r"not `smile`.*`offset`"):
        ingest(
            "s,p,a.csv s,p,b.csv", a={"time": TIME, "pulse": 60}, b={"time": TIME, "pulse": 60, "smile": 1}
        )


@pytest.mark.parametrize(("names", "rows"), [(["part1", "part2"], 60), (["before", "after"], 45)])
def test_the_parts_of_a_recording_of_motion_energy_are_joined(ingest, names, rows):
    tables = dict(zip(names, [{"head": COUNTS}, {"head": COUNTS[:rows]}], strict=True))
    assert offsets(ingest(" ".join(f"s,p,{name}.csv" for name in names), **tables)) == pytest.approx([0, 2])


def test_two_unnamed_signals_of_one_length_are_not(ingest):
    with pytest.raises(InputError, match="`variable`"):
        ingest("s,p,head.csv s,p,hands.csv", head={"a": COUNTS}, hands={"a": COUNTS})


def test_openface_is_joined_where_it_shows_that_it_wrote_every_frame(ingest):
    table = openface(TIME).assign(success=(TIME < 1.5).astype(int))
    assert offsets(ingest("s,p,a.csv s,p,b.csv", a=table, b=table)) == pytest.approx([0, 2])


def test_a_face_that_comes_late_is_not_taken_for_a_clock_that_runs_on(ingest):
    with pytest.raises(InputError, match="`offset`"):
        ingest("s,p,a.csv s,p,b.csv", a=openface(TIME).iloc[:10], b=openface(TIME).iloc[30:])


def test_a_time_of_day_places_the_next_file(ingest):
    a, b = ({"time": 1.7e9 + start + TIME, "pulse": 60} for start in (0, 5))
    assert offsets(ingest("s,p,a.csv s,p,b.csv", a=a, b=b)) == pytest.approx([0, 5])


def test_what_an_earlier_reader_stored_is_read_again_and_keeps_its_place(ingest, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(readers, "VERSION", None)
        earlier.setattr(sequence, "offset_of", lambda piece, placed: 2.0 * len(placed))
        ingest("s,p,a.csv s,p,b.csv", a=openface(TIME), b=openface(-TIME))
    with pytest.warns(UserWarning, match=r"`offset`.*stays at 2 s"):
        store = ingest("s,p,a.csv s,p,b.csv")
    assert not store.failures and offsets(store) == [0, 2]
    assert store.origins()["s"]["recipe"]["reader_version"] == readers.VERSION


def test_a_clock_of_another_day_says_nothing_of_the_distance(ingest):
    a, b = ({"time": 1.7e9 + start + TIME, "pulse": 60} for start in (0, 400_000))
    assert offsets(ingest("s,p,a.csv s,p,b.csv", a=a, b=b)) == pytest.approx([0, 2])


def test_two_people_whose_times_of_day_disagree_need_an_offset(ingest):
    a, b = ({"time": 1.7e9 + start + TIME, "pulse": 60} for start in (0, 0.5))
    with pytest.raises(InputError, match=r"starts at 0\.500 s.*`offset`"):
        ingest("s,p,a.csv s,q,b.csv", a=a, b=b)
    assert offsets(ingest("s,p,a.csv, s,q,b.csv,0.5", "session,spouse,file,offset")) == [0, 0.5]


@pytest.mark.parametrize("rows", ["s,p,a.csv s,p,b.csv", "s,p,b.csv s,p,a.csv"])
def test_times_of_day_that_agree_to_a_frame_of_the_slower_table_need_no_offset(ingest, rows):
    a, b = {"time": 1.7e9 + TIME, "smile": 1}, {"time": 1.7e9 + 0.02 + np.arange(500) / 250, "pulse": 60}
    assert offsets(ingest(rows, a=a, b=b)) == [0, 0]


def test_two_files_with_the_same_bytes_keep_their_own_offsets(ingest):
    table = {"time": TIME, "pulse": 60}
    ingest("s,p,a.csv s,p,b.csv s,q,c.csv", a=table, b=table, c=table)
    assert offsets(ingest("s,q,c.csv s,p,a.csv s,p,b.csv")) == pytest.approx([0, 0, 2])


def test_stored_energy_that_is_read_again_under_another_name_gets_a_warning(ingest, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(readers, "VERSION", None)
        earlier.setattr(naming, "quantity", lambda headers: "")
        ingest("s,p,a.csv,Tanz", "session,spouse,file,column", a={"time": TIME, "Tanz": COUNTS})
    with pytest.warns(UserWarning, match="give energy as its `variable`"):
        assert "tanz" in ingest("s,p,a.csv,Tanz", "session,spouse,file,column")


def test_a_person_has_a_row_for_each_column_and_keeps_them_under_another_role(ingest):
    table = {"Zeit": TIME * 1000, "P": 0.1, "Y": 0.2, "R": 0.3, "other": 1}
    rows = "s,{0},a.csv,P,pitch,Zeit,ms,rad s,{0},a.csv,Y,-yaw,,, s,{0},a.csv,R,roll,,,"
    header = "session,spouse,file,column,variable,time_column,time_unit,angle_unit"
    store = ingest(rows.format("mother"), header, a=table)
    np.testing.assert_allclose(store["pose"][0, 0], np.degrees([[0.1, -0.2, 0.3]] * 60), rtol=1e-6)
    assert "other" not in store
    with pytest.warns(UserWarning, match="without tracking"):
        assert ingest(rows.format("parent"), header)["pose"].sel(spouse="parent").notnull().all()


def test_settings_of_tables_that_are_unset_leave_a_videos_entry_as_it_was(tmp_path):
    recording = Recording(tmp_path / "a.mp4")
    assert list(entry_of(recording, "9f")) == ["file", "people", "columns", "fps", "offset", "version", "fov"]
    assert "ms" in json.dumps(entry_of(replace(recording, time_unit="ms"), "9f"))


def camcorder(path, start):
    pictures = np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8)
    return encode(path, pictures, times=start + TIME)


def start_after(first, second):
    def piece(path):
        data = schema.recording([frame.time for frame in video.frames(path)], ["p"])
        return sequence.Piece.of(path, data, "mesh", 30)

    return sequence.offset_of(piece(second), [(piece(first), 0.0)])


@pytest.mark.parametrize("size", [None, 192 * 300, 192 * 401, 70_001])
def test_a_truncated_part_shifts_nothing(tmp_path, size):
    first = camcorder(tmp_path / "1.mts", 5)
    first.write_bytes(first.read_bytes()[:size])
    assert start_after(first, camcorder(tmp_path / "2.mts", 7)) == pytest.approx(2, abs=1e-3)
    restarted = camcorder(tmp_path / "3.mts", 5)
    if size is None:
        assert start_after(first, restarted) == pytest.approx(2, abs=1e-3)
    else:
        with pytest.raises(InputError, match=r'"1.mts" is truncated.*`offset`'):
            start_after(first, restarted)


def test_a_part_that_is_cut_between_two_pictures_is_seen_to_be_truncated(tmp_path):
    first = camcorder(tmp_path / "1.mts", 5)
    with av.open(first) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    whole, restarted = first.read_bytes(), camcorder(tmp_path / "2.mts", 5)
    for start in starts[30:33]:
        first.write_bytes(whole[: start - start % 192])
        with pytest.raises(InputError, match="truncated"):
            start_after(first, restarted)


@pytest.mark.parametrize(("bad", "sound"), [(40, 0), (40, 3), (None, 3)])
def test_damage_up_to_the_end_of_a_video_is_missing_and_does_not_shorten_it(
    ingest, tmp_path, monkeypatch, bad, sound
):
    def track(path, people, **_):
        time = [frame.time for frame in video.frames(path)]
        return schema.recording(time, list(people), confidence=np.ones((1, len(time))))

    monkeypatch.setattr(hm.tracking, "track", track)
    options = {"g": "100", "sc_threshold": "1000000000"}
    pictures = np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8)
    path = encode(tmp_path / "a.mkv", pictures, codec="msmpeg4", options=options, sound=sound)
    if bad:
        with_bad_packet(path, bad)
    tracked = ingest("s,p,a.mkv")["confidence"].notnull().values.ravel()
    assert tracked.tolist() == [n < (bad or 60) for n in range(60)]
