"""Coding and rating files in a store: whose their events are, and when."""

import shutil
import warnings
from pathlib import Path

import coding_files as write
import numpy as np
import pandas as pd
import pytest

import hmstore as hm

pytestmark = pytest.mark.filterwarnings("ignore")

HEADER = "session,spouse,file,column,fps,offset"
PAIR = f"{HEADER} s,mother,m.csv,x,10, s,infant,m.csv,y,10,"
SPLIT = f"{HEADER} s,infant,m.csv,x,10,{{}} s,infant,n.csv,x,10,"
PLAY = [("episode", "play", 1000, 3000)]
RATING = "Second,Rating 1,0 2,50 3,50 " + " ".join(f"{second},0" for second in range(4, 11))


@pytest.fixture
def ingest(tmp_path):
    """Save tables, with spaces between rows, and coding `files`; then ingest. A recording lasts 10 s."""
    for seed, name in enumerate("mn"):
        values = np.random.default_rng(seed).random((100, 2))
        pd.DataFrame(values, columns=["x", "y"]).to_csv(tmp_path / f"{name}.csv", index=False)

    def run(files=(), **tables):
        texts = {f"{name}.csv": text.replace(" ", "\n") for name, text in tables.items()}
        for name, text in (texts | dict(files)).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return hm.ingest(tmp_path, tmp_path / "s.hm", workers=1)

    return run


def events(store):
    return sorted(map(tuple, store.events[["spouse", "label", "start", "end"]].to_numpy().tolist()))


def rated(store):
    """When the rating is 50, from and until."""
    time = np.flatnonzero(store["ratings"].squeeze().values == 50) / store.fps
    return round(time[0], 2), round(time[-1] + 1 / store.fps, 2)


SMILE = [("mother", "smile", 1, 2.5)]
CASES = {
    "offset_catalog": [("", "still_face", 5, 7)],
    "elan_tiers_merge": [("infant", "smile:1", 3, 4), ("mother", "gaze:1", 1, 2)],
    "elan_unaligned_slot": [
        ("mother", "baby", 2, 3),
        ("mother", "hello", 1, 2),
        ("mother", "hello baby", 1, 3),
    ],
    "elan_tab_export": SMILE,
    "boris": SMILE,
    "datavyu": SMILE,
    "textgrid": [("mother", "talk", 0, 2.5)],
    "rttm": [("mother", "speech", 1, 2.5)],
    "events_point": [("mother", "nod", 2.5, 2.5)],
    "events_in_ms": [],
}


@pytest.mark.parametrize("case", CASES)
def test_the_reference_catalogs_give_their_right_values(shared, tmp_path, case):
    store = hm.ingest(shared / "data/faults/tables" / case, tmp_path / "s.hm", workers=1)
    assert events(store) == CASES[case]
    assert "milliseconds" in store.failures["s"] if case == "events_in_ms" else not store.failures
    if case == "offset_catalog":
        assert rated(store) == (5, 7)


@pytest.mark.parametrize(
    ("file", "video", "expected"),
    [
        ("elan_second_media_offset.eaf", "infant.mp4", [["still_face", 6, 8]]),
        ("elan_second_media_offset.eaf", "room.mp4", [["still_face", 1, 3]]),
        (
            "elan_symbolic_subdivision.eaf",
            "a.mp4",
            [["still_face", 1, 3], ["gaze_on", 1, 2], ["gaze_off", 2, 3]],
        ),
    ],
)
def test_the_reference_elan_files_give_their_right_values(shared, tmp_path, file, video, expected):
    shutil.copy(shared / "data/faults/tables" / file, tmp_path)
    (tmp_path / "recordings.csv").write_text(f"session,spouse,file\ns,infant,{video}\n")
    (tmp_path / "events.csv").write_text(f"session,file\ns,{file}\n")
    assert hm.catalogs.read(tmp_path).events[["label", "start", "end"]].to_numpy().tolist() == expected


def test_files_of_a_later_part_move_with_it_and_are_not_placed_by_a_guess(ingest):
    tables = {
        "events": "session,file,recording s,a.eaf,{}",
        "ratings": "session,spouse,rater,file,recording s,infant,r,r.csv,{}",
    }

    def belonging(recording, **more):
        return ingest(
            {"a.eaf": write.eaf(PLAY)}, **{k: v.format(recording) for k, v in tables.items()}, **more
        )

    store = belonging("n.csv", recordings=SPLIT.format(""), r=RATING)
    assert (events(store), rated(store)) == ([("", "play", 11, 13)], (11, 13))
    store = ingest(recordings=SPLIT.format(2))
    assert (events(store), rated(store)) == ([("", "play", 13, 15)], (13, 15))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        store = belonging("m")
    assert (events(store), rated(store)) == ([("", "play", 3, 5)], (3, 5))
    assert not [each for each in said if "than its recording" in str(each.message)]
    store = belonging("")
    assert store.failures["s"].count("Add a column `recording`") == 2
    assert not events(store) and not ("ratings" in store and store["ratings"].count())
    assert ingest().version == store.version


def test_an_elan_file_finds_its_recording_by_its_media(ingest):
    def linked(*media, row="session,file s,a.eaf"):
        return ingest({"a.eaf": write.eaf(PLAY, media)}, recordings=SPLIT.format(""), events=row)

    assert events(linked(("file:///C:/room.mp4", 0), ("file:///C:/N.MP4", 500))) == [("", "play", 11.5, 13.5)]
    assert "`recording`" in linked(("m.mp4", 0), ("n.mp4", 0)).failures["s"]
    strange = ("room.mp4", 0), ("close.mp4", 4000), ("room.wav", 0)
    assert "`media`" in linked(*strange, row="session,file,recording s,a.eaf,m.csv").failures["s"]
    assert events(linked(*strange, row="session,file,recording,media s,a.eaf,m.csv,close")) == [
        ("", "play", 5, 7)
    ]


@pytest.mark.parametrize(
    ("tier", "participant", "spouse"),
    [
        *[
            (name, "", "mother")
            for name in ("Mother", "mother_gaze", "MotherGaze", "gaze@mother", "mother to infant")
        ],
        *[
            (name, "", "")
            for name in ("episode", "looks_at_mother", "mother-infant", "motherese", "infant-directed speech")
        ],
        *[(name, "", None) for name in ("grandmother", "EXP", "FAT_gaze", "xds@MA1")],
        ("MOT", "", "mother"),
        *[(name, "", None) for name in ("experimenter", "father_gaze", "child", "Speaker 2")],
        ("gaze", "INFANT", "infant"),
        ("mother", "Anna", "mother"),
        ("gaze", "Anna", None),
        ("touch_infant", "experimenter", None),
    ],
)
def test_a_tier_is_the_persons_whom_it_names_and_a_strangers_is_nobodys(tmp_path, tier, participant, spouse):
    (tmp_path / "recordings.csv").write_text(PAIR.replace(" ", "\n"))
    (tmp_path / "events.csv").write_text("session,file\ns,a.eaf\n")
    (tmp_path / "a.eaf").write_text(write.eaf([(tier, "x", 0, 1000)], participants={tier: participant}))
    assert hm.catalogs.read(tmp_path).events["spouse"].tolist() == ([] if spouse is None else [spouse])


def test_the_catalog_says_which_speaker_is_which_role(ingest):
    turns = [(f"SPEAKER_0{n}", "", 1000 * n, 1000 * n + 500) for n in range(4)]
    files = {"a.rttm": write.rttm(turns, "s") + write.rttm(turns[:1], "other")}
    with pytest.warns(UserWarning, match='Left out "SPEAKER_00", "SPEAKER_01"'):
        assert not events(ingest(files, recordings=PAIR, events="session,file s,a.rttm"))
    rows = "s,a.rttm,speaker_00,mother, s,a.rttm,SPEAKER_01,infant,babble s,a.rttm,SPEAKER_02,mother,"
    store = ingest(events=f"session,file,tier,spouse,label {rows}")
    assert events(store) == [
        ("infant", "babble", 1, 1.5),
        ("mother", "speech", 0, 0.5),
        ("mother", "speech", 2, 2.5),
    ]
    assert events(ingest(events="session,file,spouse,observation s,a.rttm,mother,other")) == [
        ("mother", "speech", 0, 0.5)
    ]


def test_the_tiers_of_a_speaker_follow_the_one_that_the_catalog_names(ingest):
    turns = write.elan_rows([("FA1", "hi", 1000, 2000), ("MA1", "yes", 3000, 4000)], participant=None)
    text = turns + turns.replace("FA1", "xds@FA1").replace("MA1", "xds@MA1").replace("hi", "CDS")
    store = ingest(
        {"a.txt": text}, recordings=PAIR, events="session,file,tier,spouse s,a.txt,FA1,mother s,a.txt,,"
    )
    assert events(store) == [("mother", "CDS", 1, 2), ("mother", "hi", 1, 2)]


def test_a_column_of_several_speakers_gives_nobody_anothers_turns(ingest):
    table = (
        "column,onset,offset,speaker,word talk,1000,2000,mother,hi talk,3000,4000,c,ba talk,5000,6000,e,go"
    )

    def named(rows):
        return ingest(recordings=PAIR, a=table, events=f"session,file,tier,spouse {rows}")

    for row in ("s,a.csv,,", "s,a.csv,talk,", "s,a.csv,talk,mother"):
        assert events(named(row)) == [("mother", "hi", 1, 2)]
    assert "several people: mother, c, e" in named("s,a.csv,talk,infant").failures["s"]
    assert events(named("s,a.csv,c,infant")) == [("infant", "ba", 3, 4)]


def test_another_sessions_coding_is_not_taken_for_this_ones(ingest):
    recordings, files = f"{PAIR} t,infant,n.csv,x,10,", {"a.csv": "session,start,end,label\nt,1,2,play\n"}
    store = ingest(files, recordings=recordings, events="session,file s,a.csv t,a.csv")
    assert store.events["session"].tolist() == ["t"] and "the coding of t" in store.failures["s"]


@pytest.mark.parametrize("text", ["phase\t\t0\t4\tplay\n", "column,onset,offset,code\nphase,0,4,play\n"])
def test_whole_seconds_are_not_taken_for_milliseconds(ingest, text):
    store = ingest({"a.txt": text}, recordings=PAIR, events="session,file s,a.txt")
    assert not events(store) and "seem to be in seconds" in store.failures["s"]
    assert events(ingest({"a.txt": text.replace("4", "900")})) == [("", "play", 0, 0.9)]
    longer = text + text.splitlines()[-1].replace("phase", "other").replace("4", "9000")
    assert events(ingest({"a.txt": longer}, events="session,file,tier s,a.txt,phase")) == [
        ("", "play", 0, 0.004)
    ]


def test_milliseconds_with_a_decimal_point_are_not_taken_for_seconds(ingest):
    text = "".join(f"gaze\t\t{start}.0\t{start + 900}.0\ton\n" for start in (0, 3000, 6000))
    store = ingest({"a.txt": text}, recordings=PAIR, events="session,file s,a.txt")
    assert not events(store) and "seem to be in milliseconds" in store.failures["s"]


def test_a_boris_state_without_a_stop_costs_only_its_behaviour(ingest):
    text = write.boris_tabular([("mother", "smile", 1000, 2500), ("infant", "cry", 2000, 9000)])
    files = {"a.csv": text[: text.rindex("one,")]}
    store = ingest(files, recordings=PAIR, events="session,file s,a.csv")
    assert events(store) == SMILE and '"cry" at 2 s' in store.failures["s"]
    assert not ingest(events="session,file,tier s,a.csv,mother").failures


def test_boris_counts_on_through_the_files_of_a_player(ingest):
    rows, facts = [("mother", "smile", 61_000, 62_500)], {"length": {"x.mp4": 60, "m.mp4": 10}}
    exported = write.boris_tabular(rows).replace("v.mp4", "x.mp4;m.mp4").replace(",25,", ",60.000;10.000,")
    files = {
        "a.boris": write.boris_project(rows, file={"1": ["x.mp4", "m.mp4"]}, media_info=facts),
        "a.csv": exported.replace("FPS", "Media duration (s)"),
    }
    for name in files:
        assert events(ingest(files, recordings=PAIR, events=f"session,file s,{name}")) == SMILE


def test_a_behaviour_without_a_subject_is_everyones_until_the_catalog_says_whose(ingest):
    files = {"a.tsv": write.boris_aggregated([("", "BabyInView", 0, 1000), ("", "Holding", 2000, 3000)])}
    store = ingest(files, recordings=PAIR, events="session,file,tier,spouse s,a.tsv,, s,a.tsv,holding,mother")
    assert events(store) == [("", "BabyInView", 0, 1), ("mother", "Holding", 2, 3)]


def test_a_persons_own_file_gives_them_nobody_elses_tiers(ingest):
    rows = [(tier, tier, 0, 1000) for tier in ("gaze", "cry", "prompt", "notes", "father_gaze")]
    text = write.eaf(rows, participants={"gaze": "P07", "cry": "infant", "prompt": "Experimenter"})
    store = ingest({"a.eaf": text}, recordings=PAIR, events="session,spouse,file s,mother,a.eaf")
    assert events(store) == [("mother", "gaze", 0, 1), ("mother", "notes", 0, 1)]


def test_tiers_that_share_a_text_keep_their_names_in_every_session(ingest):
    first = [("mother", "smile"), ("infant", "smile"), ("infant_left", "reach"), ("infant_right", "reach")]
    files = {
        name: write.eaf([(*row, 0, 1000) for row in rows])
        for name, rows in (("a.eaf", first), ("b.eaf", first[2:3]))
    }
    store = ingest(files, recordings=f"{PAIR} t,infant,n.csv,x,10,", events="session,file s,a.eaf t,b.eaf")
    assert store.events["label"].tolist() == ["smile", "smile", "left:reach", "right:reach", "left:reach"]


def test_a_bad_file_stops_nothing_else_and_withdraws_nothing(ingest):
    files = {"a.eaf": write.eaf(PLAY), "b.eaf": "<"}
    store = ingest(
        files,
        recordings=f"{PAIR} t,infant,n.csv,x,10,",
        events="session,file s,a.eaf t,b.eaf t,a.eaf t,c.eaf",
    )
    assert list(store.failures) == ["t"] and store.events["session"].tolist() == ["s", "t"]
    assert (
        "row 3: b.eaf cannot be read" in store.failures["t"]
        and '"c.eaf" does not exist' in store.failures["t"]
    )
    store = ingest({"a.eaf": "", "b.eaf": write.eaf(PLAY)}, events="session,file s,a.eaf t,b.eaf")
    assert list(store.failures) == ["s"] and store.events["session"].tolist() == ["s", "t"]


def test_times_that_do_not_fit_the_session_are_named_and_the_advice_works(ingest):
    rating = "{},rating " + " ".join(f"{1000 * second},{50 * (second in (1, 2))}" for second in range(10))
    rows, ratings = "s,a,0,2500 s,b,4000,4000", "session,spouse,rater,file s,infant,r,r.csv"
    store = ingest(
        recordings=PAIR, events=f"session,label,start,end {rows}", ratings=ratings, r=rating.format("time")
    )
    assert (
        not events(store)
        and "start_ms and end_ms" in store.failures["s"]
        and "`time_ms`" in store.failures["s"]
    )
    store = ingest(events=f"session,label,start_ms,end_ms {rows}", r=rating.format("time_ms"))
    assert events(store) == [("", "a", 0, 2.5), ("", "b", 4, 4)] and rated(store.select(spouse="infant")) == (
        1,
        3,
    )
    with pytest.warns(UserWarning, match="Left out 1 event of events.csv as outside the session"):
        assert events(ingest(events="session,label,start,end s,a,1,2 s,b,11,12")) == [("", "a", 1, 2)]
    assert "all lie outside" in ingest(events="session,label,start,end s,b,11,12").failures["s"]
    store = ingest(
        {"a.eaf": write.eaf(PLAY)},
        recordings=f"{HEADER} s,infant,m.csv,x,10,-2",
        events="session,file s,a.eaf",
    )
    assert events(store) == [("", "play", 0, 1)]


def test_an_instant_lasts_for_the_frame_that_shows_it(ingest, tmp_path):
    store = ingest(
        recordings=PAIR, events="session,spouse,label,start,end s,mother,nod,2.55,2.55 s,,bell,0,0"
    )
    store.set_events(pd.DataFrame({"session": "s", "label": "tap", "start": [0.299, 7], "end": [0.299, 7]}))
    store.export(tmp_path / "shared.zip")
    for each in (store, hm.open(tmp_path / "shared.zip")):
        mask = each["events"].sel(session="s", spouse="mother")
        frames = {label: np.flatnonzero(mask.sel(event=label)).tolist() for label in ("bell", "nod", "tap")}
        assert frames == {"bell": [0], "nod": [25], "tap": [3, 70]} and (
            "mother",
            "nod",
            2.55,
            2.55,
        ) in events(each)
    assert store.select(event="nod")["energy"].count("frame").values.tolist() == [[1, 0]]
    assert hm.analyses.quality(store.select(event="tap"))["coverage"].tolist() == [1, 1]


def test_what_format_1_made_of_an_elan_file_gives_way_to_its_right_reading(tmp_path):
    """The store has `play` from 0 to 2 s in a, and `rest` from 1 to 3 s in b, both as everyone's."""
    shutil.unpack_archive(Path(__file__).parents[1] / "store/catalog_format1.zip", tmp_path)
    catalog = tmp_path / "catalog"
    media = [("room.mp4", 0), ("a.mp4", 2000)]
    (catalog / "a.eaf").write_text(write.eaf([("wife_task", "play", 0, 2000)], media))
    (catalog / "b.eaf").write_text(write.eaf([("experimenter", "rest", 1000, 3000)]))
    (catalog / "events.csv").write_text("session,file\na,a.eaf\nb,b.eaf\n")
    assert events(hm.ingest(catalog, tmp_path / "study.hm", workers=1)) == [("wife", "play", 2, 4)]


def test_a_transcript_floods_neither_the_summary_nor_memory(ingest, monkeypatch):
    rows = [("mother", f"sentence number {n} of a long talk", 20 * n, 20 * n + 20) for n in range(400)]
    store = ingest({"a.eaf": write.eaf([*rows, *PLAY])}, recordings=PAIR, events="session,file s,a.eaf")
    (line,) = [line for line in repr(store).splitlines() if line.startswith("Events:")]
    assert "401 labels, such as play" in line and len(line) < 200
    chosen = store["events"].sel(event=[rows[5][1], "play"], spouse="mother").squeeze()
    assert [np.flatnonzero(mask).tolist() for mask in chosen.values.T] == [[1], list(range(10, 30))]
    # The masks of all labels at once take gigabytes in a real study.
    monkeypatch.delattr("hmstore.store.queries.view.View._event_mask")
    by_event = hm.analyses.quality(store).by_event
    assert by_event["spouse"].value_counts().to_dict() == {"mother": 81, "infant": 1}


def test_a_column_that_was_added_to_an_export_is_read_only_if_named(ingest):
    header, *lines = write.elan_columns(
        [("head", "nod", n, n + 500) for n in (1000, 3000, 5000)]
    ).splitlines()
    files = {"a.txt": "\n".join([f"{header}\tnotes", f"{lines[0]}\tunsure", *lines[1:]])}
    with pytest.warns(UserWarning, match='Left out "notes" of a.txt.*as `tier`'):
        store = ingest(files, recordings=PAIR, events="session,file s,a.txt")
    assert set(store.events["label"]) == {"nod"}
    store = ingest(events="session,file,tier s,a.txt, s,a.txt,notes")
    assert set(store.events["label"]) == {"nod", "unsure"}


def test_roles_may_be_headed_and_called_as_the_lab_does(ingest):
    files = {"a.eaf": write.eaf([("baby_smile", "1", 1000, 2000), ("mom_gaze", "1", 3000, 4000)])}
    store = ingest(files, recordings=PAIR.replace("spouse", "Role"), events="session,file s,a.eaf")
    assert events(store) == [("infant", "smile:1", 1, 2), ("mother", "gaze:1", 3, 4)]
