import json
from dataclasses import asdict

from hmstore.ingesting.origin import Origin

#: As format 1 holds it, with sorted keys.
STORED = {
    "faults": [],
    "files": {"/study/a.mp4": [2048, 1700000000000000000, "9f"]},
    "frames": 120,
    "notes": ['husband was not found in "a.mp4".'],
    "offsets": [0.5],
    "rating_notes": [],
    "ratings": [],
    "recipe": {
        "fps": None,
        "recordings": [{"file": "9f", "people": {"husband": [0.5, 0, 1, 1], "wife": "left"}}],
        "tracker": "mesh",
    },
    "recordings": [
        {"file": "/study/a.mp4", "offset": 0.5, "spouse": spouse, "video": True}
        for spouse in ("wife", "husband")
    ],
    "source": "/study",
    "variables": {"energy": ["spouse", "frame"]},
}
#: What format 1 does not say. Its ratings are those of its source.
UNSAID = {"tracked": None, "listed": None, "rated_by": "/study", "settings": [], "parked": []}
UNSAID |= {"shots": [], "faceless": []}


def test_a_stored_origin_is_written_back_as_it_was():
    stored = (
        STORED
        | UNSAID
        | {"fov": 65.0, "recipe": STORED["recipe"] | {"tracker_version": 2, "reader_version": 2}}
    )
    assert json.loads(json.dumps(asdict(Origin.of(stored)))) == stored


def test_a_track_that_states_no_version_is_of_the_first():
    expected = (
        STORED
        | UNSAID
        | {"fov": None, "recipe": STORED["recipe"] | {"tracker_version": 1, "reader_version": None}}
    )
    assert json.loads(json.dumps(asdict(Origin.of(STORED)))) == expected


def test_people_come_back_in_the_order_in_which_they_were_named():
    assert list(Origin.of(STORED).people.items()) == [("wife", "left"), ("husband", (0.5, 0, 1, 1))]


def test_a_users_own_record_is_not_taken_for_an_ingest():
    assert Origin.of({"source": "a colleague", "files": 3}) == Origin()
