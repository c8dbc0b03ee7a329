"""Making, editing and taking back marks on the review page."""

import pandas as pd
import pytest
from reviewer import FAILED_REQUEST, HOSTILE, Reviewer, expect, in_force

import hmstore as hm


def test_the_mouse_rejects_and_edits_and_every_step_is_undone_and_redone(ada):
    ada.drag(ada.lane("husband"), 4, 2)
    ada.click("Reject the stretch")
    ada.sees("Rejected husband, 2 to 4 s")
    ada.drag(ada.lane("husband"), 4, 4.5 + 1 / 30)
    ada.sees("Rejected husband, 2 to 4.533 s")
    ada.type("From", "0:01,25")
    ada.type("Reason", "a hand")
    ada.type("to", "1")
    expect(ada.status).to_have_text("The end must come after the start.")
    expect(ada.page.get_by_label("to", exact=True)).to_have_value("4.533")
    ada.click("wife", "Reject the person", "Reject the session")
    everything = [
        "Rejected wife, whole session",
        "Rejected everyone, whole session",
        "Rejected husband, 1.25 to 4.533 s",
    ]
    ada.sees(*everything)
    ada.reload()
    ada.click(*["Undo"] * 5)
    ada.sees("Rejected husband, 2 to 4 s")
    ada.press("u")
    ada.sees()
    expect(ada.button("Undo")).to_be_disabled()
    ada.press("Shift+U " * 6)
    ada.sees(*everything)
    expect(ada.page.locator("#marks .reason").last).to_have_text("a hand")


def test_the_keys_mark_and_a_double_click_removes_one_mark(ada):
    ada.press("1" + " ArrowRight i ArrowRight o" * 3)
    marks = [f"Rejected wife, {start} to {start + 1} s" for start in (1, 3, 5)]
    ada.sees(*marks)
    ada.page.locator("#marks .remove").first.dblclick()
    ada.sees(*marks[1:])
    ada.press("u")
    ada.sees(*marks)
    ada.press("p x p x i ArrowRight Escape o")
    ada.sees(*marks)


def test_the_next_session_clears_the_reason_and_keeps_the_person(ada):
    ada.type("Reason (optional)", "a toy")
    ada.press("2 j")
    ada.loaded("gaps")
    expect(ada.page.locator("#reason")).to_have_value("")
    expect(ada.button("husband")).to_have_attribute("aria-pressed", "true")


def test_the_doubt_at_the_playhead_is_the_chosen_persons(ada):
    ada.open("gaps")
    ada.seek(0.6)
    ada.press("2 d")
    ada.sees("Rejected husband, 0.3 to 1 s")
    ada.press("d")
    expect(ada.status).to_contain_text("No doubt about husband")
    ada.click("wife", "Reject the doubt here")
    ada.sees("Rejected wife, 0 to 1.7 s", "Rejected husband, 0.3 to 1 s")
    expect(ada.row("gaps")).not_to_contain_text("doubt")


def test_in_a_home_video_where_both_are_lost_the_childs_doubt_is_rejected(shared, served, visit, tmp_path):
    families, name = shared / "data" / "families", "2UWdXP-joke4-rep3"
    recordings = pd.read_csv(families / "recordings.csv").query(f"session == '{name}'")
    (tmp_path / "home").mkdir()
    files = [families / file for file in recordings["file"]]
    recordings.assign(file=files).to_csv(tmp_path / "home" / "recordings.csv", index=False)
    served.store = tmp_path / "home.hm"
    store = hm.ingest(tmp_path / "home", served.store, workers=1)
    doubts = hm.analyses.quality(store).doubts.query("start <= 0.6 < end").set_index("spouse")
    assert sorted(doubts.index) == ["child", "parent"]
    ada = Reviewer(visit(served.start()))
    ada.click("child")
    ada.seek(0.6)
    ada.press("d")
    served.save(ada)
    ((spouse, *times),) = in_force(served.store, "spouse", "start", "end")
    assert spouse == "child"
    assert times == pytest.approx(doubts.loc["child", ["start", "end"]].tolist(), abs=1e-3)


def test_overlapping_doubts_come_each_in_turn_and_on_into_the_next_session(ada):
    steps = [
        ("n", "husband, 5 to 6 s"),
        ("n", "wife, 7.5 to 9.5 s"),
        ("ArrowRight n", "husband, 7.6 to 8.5 s"),
        ("Shift+N", "wife, 7.5 to 9.5 s"),
        ("d n", "husband, 7.6 to 8.5 s"),
        ("n", "wife, 0 to 1.7 s"),
        ("n", "husband, 0.3 to 1 s"),
    ]
    for keys, doubt in steps:
        ada.press(keys)
        expect(ada.status).to_contain_text(f"not tracked, {doubt}")


def test_nothing_acts_on_a_session_that_is_loading_or_failed_to(way, visit):
    ada = Reviewer(visit(way.start(sessions=["shaky", "gaps"]), expected=FAILED_REQUEST))
    data = ada.page.evaluate("STUDY.sessions[1].data")
    ada.page.evaluate("STUDY.sessions[1].data = `data/${'0'.repeat(20)}.js`")
    # In one go, so that the second key comes while the session loads.
    ada.page.evaluate("for (const key of 'jx') onKey({ key, target: document.body, preventDefault() {} })")
    expect(ada.page.locator("#stage")).to_contain_text("This session's data")
    ada.press("x p r Shift+S")
    expect(ada.button("Reject the session")).to_be_disabled()
    ada.page.evaluate("(file) => (STUDY.sessions[1].data = file)", data)
    ada.click("Try again")
    ada.loaded("gaps")
    ada.press("r")
    way.save(ada)
    assert in_force(way.store, "session", "kind") == [("gaps", "reviewed")]


def test_what_users_wrote_stays_text(ada, download):
    for name in HOSTILE:
        ada.open(name)
        ada.type("Reason (optional)", "=hand, <b>x</b>")
        ada.press("x")
    ada.type("Your name", "<i>@da")
    expect(ada.page.locator("#marks")).to_contain_text("=hand, <b>x</b><i>@da")
    saved = download(ada.button("Download"))
    marks = hm.catalogs.read_exclusions(saved)
    assert marks[["session", "reason", "by"]].to_numpy().tolist() == [
        [n, "=hand, <b>x</b>", "<i>@da"] for n in HOSTILE
    ]
    assert '"=' not in saved.read_text(encoding="utf-8")
