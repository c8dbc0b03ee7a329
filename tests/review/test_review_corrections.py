"""Swapping people and judging events on the review page."""

import random
import shutil

import numpy as np
import pytest
from pages_data import tracks
from reviewer import Reviewer, expect, in_force

import hmstore as hm

BOX_COLOUR = """(x) => {
    const canvas = document.querySelector(".view canvas");
    const fit = Math.min(canvas.width / 320, canvas.height / 240);
    const at = [canvas.width / 2 + fit * (x - 160), canvas.height / 2 + fit * 20];
    return [...canvas.getContext("2d").getImageData(...at.map(Math.floor), 1, 1).data.slice(0, 3)];
}"""
BLUE, ORANGE = [0x56, 0xB4, 0xE9], [0xF0, 0xA8, 0x30]


def test_a_swap_shows_at_once_in_the_boxes_the_traces_and_the_doubts(ada):
    ada.press("ArrowRight " * 4)
    ada.until_picture_of(4)
    left_edge = tracks()["box"][0, 120, 0]
    assert ada.page.evaluate(BOX_COLOUR, left_edge) == pytest.approx(BLUE, abs=3)
    ada.drag(ada.lane("wife"), 3, 7)
    ada.click("Swap in the stretch")
    assert ada.page.evaluate("review.scene.gapsOf('wife', 'motion').sort()") == [[5, 6], [7.5, 9.5]]
    ada.press("Shift+ArrowLeft" + " ArrowRight" * 4)
    ada.until_picture_of(4)
    assert ada.page.evaluate(BOX_COLOUR, left_edge) == pytest.approx(ORANGE, abs=3)
    ada.press("n")
    expect(ada.status).to_contain_text("wife, 5 to 6 s")


def test_marks_stay_on_their_face_through_swaps_as_they_do_in_the_store(way, visit):
    ada = Reviewer(visit(way.start()), "Ada")
    ada.drag(ada.lane("wife"), 1, 4)
    ada.press("o")
    ada.drag(ada.lane("husband"), 2, 3)
    ada.press("s")
    ada.drag(ada.lane("husband"), 6, 2.5)
    ada.press("s u u Shift+U Shift+U")
    expected = ["Rejected wife, 1 to 2 s", "Rejected husband, 2 to 4 s", "Swapped husband and wife, 2 to 6 s"]
    ada.sees(*expected)
    ada.drag(ada.lane("wife"), 4.5, 5.5)
    ada.press("o")
    way.save(ada)
    ada.sees(*expected, "Rejected wife, 4.5 to 5.5 s")
    assert in_force(way.store, "kind", "spouse", "start", "end") == [
        ("rejected", "husband", 2, 4),
        ("rejected", "wife", 1, 2),
        ("rejected", "wife", 4.5, 5.5),
        ("swapped", "husband", 2, 6),
    ]
    ada.press("u u u")
    ada.sees("Rejected wife, 1 to 4 s")
    way.save(ada)
    assert in_force(way.store, "kind", "spouse", "start", "end") == [("rejected", "wife", 1, 4)]


ACT = """(steps) => {
    for (const [command, person, start, end, which] of steps) {
        const items = [...review.scene.items.values()];
        const item = items[which % items.length];
        choosePerson(person);
        review.update({ selection: { start, end }, pickedKey: item && keyOf(item) });
        if (command !== "move") COMMANDS[command].run();
        else if (item) edit(item, { start, end });
    }
    return ledger.of(review.scene.name);
}"""


def test_the_page_and_the_store_agree_after_a_random_run_of_actions(analysed_way, visit):
    commands = ["reject-stretch", "reject-person", "swap-stretch", "swap-session", "add-event", "confirm"]
    commands += ["remove", "move", "undo", "redo"]
    rng, columns = random.Random(0), ["kind", "spouse", "other", "start", "end", "label"]
    steps = [
        [rng.choice(commands), rng.randrange(3), *sorted(rng.sample(range(11), 2)), rng.randrange(100)]
        for _ in range(60)
    ]
    ada = Reviewer(visit(analysed_way.start(sessions=["nods"])), "Ada")
    ada.page.locator("#label").fill("nod")
    shown = {tuple(mark[column] for column in columns) for mark in ada.page.evaluate(ACT, steps)}
    analysed_way.save(ada)
    assert {kind for kind, *_ in shown} == {"rejected", "swapped", "event", "no event"}
    assert set(in_force(analysed_way.store, *columns)) == shown
    expect(ada.page.locator("#refusals li")).to_have_count(0)


def test_the_page_shows_no_detection_that_the_store_would_drop(analysed, folder, visit, tmp_path):
    folder.store = shutil.copytree(analysed, tmp_path / "analysed.hm")
    nod = {"session": "nods", "spouse": "wife", "label": "nod", "start": 2.2, "end": 3.2}
    hm.open(folder.store).mark(nod | {"kind": "no event"})
    assert hm.open(folder.store).select(session="nods").intervals("nod").empty
    ada = Reviewer(visit(folder.start(sessions=["nods"])))
    nods = ada.lane("wife", "events").locator(".event")
    expect(nods).to_have_text(["✕ nod"])
    ada.click("Lift deleted event “nod”: wife, 2.2 to 3.2 s")
    expect(nods).to_have_text(["nod"])
    ada.drag(ada.lane("wife"), 2.5, 5)
    ada.page.locator("#label").fill("nod")
    ada.click("Add the stretch as an event")
    expect(ada.status).to_contain_text("That overlaps “nod”: wife")
    expect(nods).to_have_text(["nod"])


def test_events_are_stepped_through_confirmed_moved_deleted_and_added(analysed_way, visit):
    way = analysed_way
    ada = Reviewer(visit(way.start(sessions=["nods"])))
    nods, jokes = (ada.lane(spouse, "events").locator(".event") for spouse in ("wife", "husband"))
    ada.press("e c")
    expect(nods).to_have_text("✓ nod")
    way.save(ada)
    assert in_force(way.store, "kind", "spouse", "label") == [("event", "wife", "nod")]
    ada.press("Delete e")
    expect(nods).to_have_text("✕ nod")
    ada.drag(ada.lane("husband", "events"), 6, 7)
    expect(jokes).to_have_text(["✕ joke", "+ joke"])
    ada.drag(ada.lane("husband"), 1, 2)
    ada.page.locator("#label").fill("nod")
    ada.click("Add the stretch as an event")
    ada.page.get_by_label("Events to show").select_option("Coded")
    expect(jokes).to_have_text(["✕ joke"])
    way.save(ada)
    ada.leave()
    way.stop()
    store = hm.open(way.store).select(session="nods")
    assert store.events.query("label == 'joke'")[["spouse", "start", "end"]].to_numpy().tolist() == [
        ["husband", 6, 8]
    ]
    nodding = store["gestures"].sel(session="nods", gesture="nod").values == 1
    assert [np.flatnonzero(own).tolist() for own in nodding] == [[], list(range(30, 60))]
