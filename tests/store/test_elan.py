"""ELAN files that an independent library reads, and that come back corrected."""

import warnings

import gesturing as made
import numpy as np
import pandas as pd
import pympi
import pytest
from click.testing import CliRunner
from gesturing import FPS, coded, marks, rows

import hmstore as hm
from hmstore.cli import main
from hmstore.errors import InputError, StaleError

HEADER = "session,spouse,file,tier,recording,label,start,end\n"
TYPED = "s,parent,,,,speech,5.0004,6.5\ns,parent,,,,speech,6,7\ns,,,,,bell,8,8\n"
NOD = "child: nod (detected)"

pytestmark = pytest.mark.filterwarnings("ignore:Withdrew", "ignore:Left out")


def ingest(folder, events=TYPED, offsets=(4, 4)):
    """Two recordings of 10 s. In its own, the child nods from frame 32 to 62 and from 5 to 6 s."""
    poses = {"parent": marks(10, [(2, 3)]), "child": marks(10, [(32 / FPS, 62 / FPS), (5, 6)], [(8, 9)])}
    lines = ["session,spouse,file,fps,offset"]
    for (name, pose), offset in zip(poses.items(), offsets, strict=True):
        pd.DataFrame(pose, columns=["pitch", "yaw", "roll"]).to_csv(folder / f"smith_{name}.csv", index=False)
        lines.append(f"s,{name},smith_{name}.csv,{FPS},{offset}")
    (folder / "recordings.csv").write_text("\n".join(lines))
    (folder / "events.csv").write_text(HEADER + events)
    store = hm.ingest(folder, folder / "s.hm", workers=1)
    store.apply(made.marked, "pose", name="gestures")
    assert not store.failures
    return store


def tiers(path):
    document = pympi.Elan.Eaf(str(path))
    return {name: sorted(document.get_annotation_data_for_tier(name)) for name in document.get_tier_names()}


def events(store):
    return sorted(rows(store.events, "spouse", "label", "start", "end"))


def test_a_tier_for_each_person_and_kind_on_the_recordings_clock(tmp_path):
    ingest(tmp_path)
    result = CliRunner().invoke(main, ["export", str(tmp_path / "s.hm"), str(tmp_path / "coding.eaf")])
    assert result.exit_code == 0, result.output
    assert tiers(tmp_path / "coding.eaf") == {
        "everyone: bell (coded)": [(4000, 4001, "bell")],
        "parent: nod (detected)": [(2000, 3000, "nod")],
        "parent: shake (detected)": [],
        "parent: speech (coded)": [(1000, 2500, "speech")],
        "parent: speech (coded) 2": [(2000, 3000, "speech")],
        NOD: [(1066, 2066, "nod"), (5000, 6000, "nod")],
        "child: shake (detected)": [(8000, 9000, "shake")],
    }
    assert pympi.Elan.Eaf(str(tmp_path / "coding.eaf")).get_parameters_for_tier(NOD)["PARTICIPANT"] == "child"
    assert "smith" not in (tmp_path / "coding.eaf").read_text()


def test_corrections_come_back_as_coded_events_and_stay_apart(tmp_path):
    store = ingest(tmp_path)
    before = events(store)
    document = pympi.Elan.Eaf(str(store.export(tmp_path / "first.eaf")))
    document.remove_annotation(NOD, 5500)
    document.add_annotation(NOD, 7000, 7500, "")
    document.add_annotation(NOD, 3000, 4000, "shake")
    document.to_file(str(tmp_path / "corrected.eaf"))
    store = ingest(tmp_path, TYPED + "s,,corrected.eaf,,,,,\n")
    confirmed = [("nod", 5.066, 6.066), ("nod", 11, 11.5), ("shake", 7, 8), ("shake", 12, 13)]
    expected = sorted([*before, ("parent", "nod", 6, 7), *(("child", *event) for event in confirmed)])
    assert events(store) == expected
    kept = slice(0, 8 * FPS)
    masks = [(store.event_mask(label) == 1).isel(frame=kept) for label in ("nod", "gestures.nod")]
    np.testing.assert_array_equal(*masks)

    again = tiers(store.export(tmp_path / "second.eaf"))
    assert again[NOD] == tiers(tmp_path / "first.eaf")[NOD]
    assert again["child: nod (coded)"] == [(1066, 2066, "nod"), (7000, 7500, "nod")]
    with pytest.warns(UserWarning, match=r"Left out .*child: nod \(detected\)"):
        assert events(ingest(tmp_path, "s,,second.eaf,,,,,\n")) == expected


def edited(path, name, removed=(), added=()):
    document = pympi.Elan.Eaf(str(path))
    for annotation in removed:
        document.remove_annotation(*annotation)
    for annotation in added:
        document.add_annotation(*annotation)
    document.to_file(str(path.with_name(name)))
    return f"s,,{name},,,,,\n"


@pytest.mark.filterwarnings("error:.*overlap")
def test_corrections_take_the_place_of_the_coded_events_that_were_exported(tmp_path):
    speech, bell = "parent: speech (coded)", "everyone: bell (coded)"
    store = ingest(tmp_path)
    before = events(store)
    exported = store.export(tmp_path / "1.eaf", variables="events")
    first = edited(exported, "first.eaf", [(f"{speech} 2", 2800), (bell, 4000)], [(speech, 2600, 3500)])
    later = "s,parent,,,,speech,12,13\n"
    store = ingest(tmp_path, TYPED + later + first)
    assert rows(store.intervals(["speech"]), "start", "end") == [(5, 6.5), (6.6, 7.5), (12, 13)]
    assert set(store.events["label"]) == {"speech"}
    assert store.events["start"].min() == 5.0004

    second = edited(store.export(tmp_path / "2.eaf", variables="events"), "second.eaf", [(speech, 3000)])
    for listed in (first + second, second + first):
        assert rows(ingest(tmp_path, TYPED + listed).intervals("speech"), "start") == [(5,), (12,)]
    assert events(ingest(tmp_path, TYPED + f"s,,first.eaf,{bell},,,,\n")) == before[1:]
    assert events(ingest(tmp_path)) == before


def test_events_that_count_twice_are_pointed_out(tmp_path):
    store = ingest(tmp_path).set_events(coded(("s", "child", "smile", 5, 6)))
    smile = "child: smile (coded)"
    row = edited(store.export(tmp_path / "1.eaf"), "first.eaf", [(smile, 1500)], [(smile, 1200, 2200)])
    with pytest.warns(UserWarning) as caught:
        ingest(tmp_path, TYPED + "s,child,,,,nod,9.2,9.8\n" + row)
    said = " ".join(str(warning.message) for warning in caught)
    assert "labelled nod in first.eaf overlap" in said
    assert "you have set overlap 1 event" in said


def test_neither_of_two_detectors_is_confirmed_unless_it_is_named(tmp_path):
    store = ingest(tmp_path, "s,,,,,bell,8,8\n")
    store.apply(made.marked, "pose", name="lab")
    store.export(tmp_path / "both.eaf")
    with pytest.warns(UserWarning, match=r"Left out .*nod \(detected\).*nod \(detected in lab\)"):
        assert set(ingest(tmp_path, "s,,both.eaf,,,,,\n").events["label"]) == {"bell"}
    store = ingest(tmp_path, "s,,both.eaf,child: nod (detected in lab),,,,\n")
    assert rows(store.events, "spouse", "label") == [("child", "nod")] * 2


def test_the_users_own_events_are_not_doubled(tmp_path):
    store = ingest(tmp_path).set_events(
        coded(("s", "child", "smile", 16 / 3, 20 / 3), ("s", "", "end", 9, None))
    )
    before = store.events.sort_values("start", ignore_index=True)
    store.export(tmp_path / "coding.eaf", variables="events")
    for listed in ["s,,coding.eaf,,,,,\n", "s,,coding.eaf,,,,,\n", ""]:
        after = ingest(tmp_path, TYPED + listed).events.sort_values("start", ignore_index=True)
        pd.testing.assert_frame_equal(after, before)


def test_recordings_that_start_apart_get_a_file_each(tmp_path):
    store = ingest(tmp_path, offsets=(1, 3))
    with pytest.warns(UserWarning, match="a file of its own"):
        folder = store.export(tmp_path / "coding")
    assert tiers(folder / "s.1.eaf")["parent: nod (detected)"] == [(2000, 3000, "nod")]
    assert tiers(folder / "s.2.eaf")[NOD][1] == (5000, 6000, "nod")
    with pytest.warns(UserWarning, match="seconds of the first"):
        assert tiers(store.export(tmp_path / "one.eaf"))[NOD][1] == (7000, 8000, "nod")
    store = ingest(tmp_path, f"s,,coding/s.2.eaf,{NOD},smith_child.csv,,,\n", offsets=(1, 3))
    assert events(store) == [("child", "nod", 4.066, 5.066), ("child", "nod", 8, 9)]


@pytest.mark.filterwarnings("ignore:The recordings of", "error:s. ")
def test_the_parts_of_a_split_recording_come_back_side_by_side(tmp_path):
    for n in (1, 2):
        pd.DataFrame(marks(10, [(n, 4)]), columns=["pitch", "yaw", "roll"]).to_csv(
            tmp_path / f"{n}.csv", index=False
        )
    (tmp_path / "recordings.csv").write_text("session,spouse,file,fps\ns,child,1.csv,30\ns,child,2.csv,30\n")
    store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    store.apply(made.marked, "pose", name="gestures")
    store.export(tmp_path / "coding")
    (tmp_path / "events.csv").write_text(
        HEADER + "s,,coding/s.1.eaf,,1.csv,,,\ns,,coding/s.2.eaf,,2.csv,,,\n"
    )
    store = hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)
    assert events(store) == [("child", "nod", 1, 4), ("child", "nod", 12, 14)]


def test_nothing_of_anyone_left_out_and_no_free_text(tmp_path):
    store = ingest(tmp_path, TYPED + "s,child,,,,see /home/smith/notes.txt,5,6\n")
    with pytest.warns(UserWarning, match="of the `events`"):
        text = store.select(spouse="child").export(tmp_path / "child.eaf").read_text()
    assert "bell" in text
    assert not any(word in text for word in ("parent", "speech", "smith"))


def test_what_your_function_makes_is_withheld_where_someone_is_left_out(tmp_path):
    child = ingest(tmp_path).select(spouse="child")
    with warnings.catch_warnings(action="ignore"):
        assert NOD not in tiers(child.export(tmp_path / "unasked.eaf"))
        table = pd.read_csv(child.export_table(hm.analyses.measures(child), tmp_path / "measures.csv"))
    assert table.filter(like="gestures").isna().all(axis=None)
    assert len(tiers(child.export(tmp_path / "asked.eaf", variables="gestures"))[NOD]) == 2


def test_exclusions_apply_and_outdated_events_are_not_served(tmp_path):
    store = ingest(tmp_path).exclude(
        pd.DataFrame({"session": ["s"], "spouse": "child", "start": 4, "end": 8})
    )
    with pytest.warns(UserWarning, match="out of date: `gestures`"):
        assert NOD not in tiers(store.export(tmp_path / "stale.eaf"))
    with pytest.raises(StaleError):
        store.export(tmp_path / "named.eaf", variables="gestures")
    store.apply(made.marked, "pose", name="gestures")
    assert tiers(store.export(tmp_path / "fresh.eaf"))[NOD] == [(5000, 6000, "nod")]


def test_several_sessions_need_a_folder_and_videos_are_linked_only_if_asked(tmp_path):
    video = tmp_path / "my video.mp4"
    origins = {
        "a": {
            "recipe": {},
            "recordings": [{"spouse": "child", "file": str(video), "offset": 0, "video": True}],
        }
    }
    poses = {name: [marks(2), marks(2, [(0, 1)])] for name in ("a", "../b")}
    store = hm.create(tmp_path / "s.hm").write(made.dataset(poses), origins=origins)
    with pytest.raises(InputError, match="no events"):
        store.export(tmp_path / "none")
    store.apply(made.marked, "pose", name="gestures")
    with pytest.raises(InputError, match="folder"):
        store.export(tmp_path / "coding.eaf")
    assert not (tmp_path / "coding.eaf").exists()
    (tmp_path / "plain").mkdir()
    folder = store.export(tmp_path / "plain")
    with pytest.raises(InputError, match="exists"):
        store.export(folder)
    assert sorted(file.name for file in folder.iterdir()) == ["%2E.%2Fb.eaf", "a.eaf"]
    assert "video" not in (folder / "a.eaf").read_text()
    linked = pympi.Elan.Eaf(str(store.export(tmp_path / "linked", media=True) / "a.eaf"))
    assert [medium["MEDIA_URL"] for medium in linked.get_linked_files()] == [video.as_uri()]
