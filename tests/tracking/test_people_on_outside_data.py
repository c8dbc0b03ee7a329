import numpy as np
import pytest
from known_motion import PAIR, track_rendered

from hmstore.errors import InputError
from hmstore.tracking import TRACKERS, count_people

both = pytest.mark.parametrize("tracker", TRACKERS)


@pytest.fixture
def fault(shared):
    return lambda name: shared / "data" / "faults" / "video" / f"{name}.mp4"


def centres(result, *edges):
    return result["box"].sel(edge=list(edges)).mean("edge").median("frame").values


@both
def test_three_tiles_are_three_people(fault, tracker):
    result = track_rendered(fault("three_tiles"), {}, tracker=tracker)
    assert centres(result, "left", "right") == pytest.approx([176, 572, 968], abs=15)
    with pytest.raises(InputError, match="three faces"):
        track_rendered(fault("three_tiles"), PAIR, tracker=tracker)


@both
def test_a_mirror_is_a_question(fault, tracker):
    with pytest.raises(InputError, match=r"face 2 [^;]*the mirror image of 1"):
        track_rendered(fault("mirror"), {}, tracker=tracker)


@both
@pytest.mark.parametrize("people", [{}, PAIR])
def test_speakers_are_each_missing_while_away(fault, tracker, people):
    seen = track_rendered(fault("speaker_view"), people, tracker=tracker)["box"].notnull().all("edge").values
    shown = np.arange(240) // 70 % 2 == np.array([[0], [1]])
    assert not (seen & ~shown).any() and seen.sum() > 0.9 * shown.sum()


@both
def test_a_stacked_call_needs_no_boxes(fault, tracker):
    result = track_rendered(fault("stacked"), PAIR, tracker=tracker)
    assert centres(result, "top", "bottom") == pytest.approx([180, 540], abs=15)


def test_a_parent_who_is_found_late_is_counted(shared):
    assert count_people(next((shared / "data" / "families").glob("2UWdXP.joke1.rep2.*"))) == 2
