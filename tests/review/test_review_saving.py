"""The review page's marks on their way to the store, and back to the next reviewer."""

import re

import numpy as np
import pytest
import xarray as xr
from pages_data import tracks
from reviewer import FAILED_REQUEST, Reviewer, command, expect, in_force
from turned_heads import rotations

import hmstore as hm


def test_a_mark_outlives_a_restart_is_reported_and_is_lifted_by_a_colleague(way, visit, tmp_path):
    ada = Reviewer(visit(way.start()), "Ada")
    ada.type("Reason (optional)", "a wild sway")
    ada.press("1 ArrowRight ArrowRight i ArrowRight ArrowRight o 2 . i ArrowRight o")
    ada.click("Mark as reviewed")
    way.save(ada)
    rms = hm.open(way.store).compute(hm.ops.rms, "pose").sel(session="shaky", derivative="displacement")
    kept = np.delete(tracks()["pose"][0], np.s_[60:120], axis=0)
    offsets = (rotations(kept).mean().inv() * rotations(kept)).as_rotvec(degrees=True)
    assert rms[0].values == pytest.approx(np.sqrt((offsets**2).mean(axis=0)), rel=1e-4)

    ada.leave()
    ada = Reviewer(visit(way.start(), beside=ada.page))
    ada.open("shaky")
    ada.sees("Rejected wife, 2 to 4 s", "Rejected husband, 4.033 to 5.033 s")
    expect(ada.page.locator("#marks .state")).to_have_text([way.stored] * 2)
    expect(ada.page.locator("#marks .reason")).to_have_text(["a wild sway"] * 2)
    expect(ada.page.locator(".bar.unsaved")).to_have_count(0)
    hm.report.write_report(hm.open(way.store).select(session="shaky"), tmp_path / "report.html")
    assert "a wild sway" in (tmp_path / "report.html").read_text(encoding="utf-8")

    ada.leave()
    way.stop()
    way.store = way.store.rename(tmp_path / "moved.hm")
    bo = Reviewer(visit(way.start()), "Bo")
    expect(bo.row("shaky")).to_contain_text("✓ Ada")
    expect(bo.page.locator("#progress")).to_have_text("1 of 6 reviewed")
    bo.open("gaps")
    expect(bo.page.locator("#reviews")).to_have_text("Not reviewed yet")
    bo.open("shaky")
    expect(bo.page.locator("#marks li").first).to_contain_text("a wild swayAda, ")
    bo.click("Lift rejected: wife, 2 to 4 s")
    way.save(bo)
    assert in_force(way.store, "kind", "spouse", "start", "by") == [
        ("rejected", "husband", 4.033, "Ada"),
        ("reviewed", "", 0, "Ada"),
    ]
    last = hm.open(way.store).marks(history=True).iloc[-1]
    assert last[["spouse", "lifted", "by"]].tolist() == ["wife", True, "Bo"]


def test_a_mark_is_undone_by_the_times_that_the_page_shows(served, visit, tmp_path):
    hm.open(served.store).mark({"session": "shaky", "spouse": "wife", "start": 1 / 30, "end": 2 / 3})
    ada = Reviewer(visit(served.start(sessions=["shaky"])))
    ada.press("u")
    expect(ada.status).to_have_text("There is nothing to undo here.")
    ada.drag(ada.lane("husband"), 2 + 1 / 30, 4 + 2 / 30)
    ada.press("o")
    served.save(ada)
    shown = [re.fullmatch(r"Rejected (\w+), (.+) to (.+) s", text) for text in ada.marks.all_inner_texts()]
    file = tmp_path / "undo.csv"
    file.write_text("session,spouse,start,end\n" + "".join(f"shaky,{','.join(m.groups())}\n" for m in shown))
    assert "2 lifted" in command("exclude", served.store, file, "--undo", "--workers", 1)
    ada.sees()
    again = hm.open(served.store).mark(hm.catalogs.read_exclusions(file), undo=True)
    assert ["no such mark" in refusal for refusal in again.refused] == [True, True]


def test_batches_download_together_and_a_lifted_mark_does_not_come_back(folder, visit, tmp_path):
    ada = Reviewer(visit(folder.start(worst=1)), "Ada")
    ada.press("n d")
    ada = Reviewer(visit(folder.start(sessions=["gaps"]), beside=ada.page))
    ada.press("x")
    expect(ada.page.locator("#marks .state")).to_have_text("to download")
    file = folder.save(ada)
    expect(ada.page.locator("#marks .state")).to_have_text("downloaded")
    assert in_force(folder.store, "session", "start", "end") == [("gaps", 0, None), ("shaky", 5, 6)]

    command("exclude", folder.store, file, "--workers", 1)
    lifts = hm.open(folder.store).marks().assign(lifted=True, by="Bo", at="2030-01-01T00:00:00.000Z")
    hm.open(folder.store).mark(lifts)
    folder.store = folder.store.rename(tmp_path / "moved.hm")
    ada = Reviewer(visit(folder.start(sessions=["gaps"]), beside=ada.page))
    expect(ada.page.locator("#saving")).to_have_text("Nothing to download")
    ada.sees()
    ada.press("r")
    folder.save(ada)
    assert in_force(folder.store, "kind") == [("reviewed",)]


def test_a_full_browser_says_so_and_applied_changes_make_room(folder, visit):
    fill = """for (let size = 2 ** 22; size > 1; size /= 2)
        try { localStorage.setItem(Math.random(), "x".repeat(size)); size *= 2; } catch {}"""
    ada = Reviewer(visit(folder.start(sessions=["shaky"])), "Ada")
    ada.press("n d n d")
    ada.page.evaluate(fill)
    ada.press("r")
    expect(ada.page.locator("#trouble")).to_contain_text("cannot keep your changes")
    folder.save(ada)
    assert in_force(folder.store, "kind") == [("rejected",), ("rejected",), ("reviewed",)]
    folder.start(sessions=["shaky"])
    ada.reload()
    ada.press("x")
    expect(ada.page.locator("#trouble")).to_be_empty()
    ada.reload()
    expect(ada.page.locator("#saving")).to_have_text("1 change to download")


def test_the_worst_session_is_one_that_still_needs_a_look(way, visit):
    ada = Reviewer(visit(way.start(worst=1)))
    ada.loaded("shaky")
    ada.press("n d n d n d")
    way.save(ada)
    ada.leave()
    Reviewer(visit(way.start(worst=1))).loaded("gaps")


def test_two_tabs_of_a_folder_lose_nothing(ada, visit, written, download):
    other = Reviewer(visit(written, beside=ada.page))
    ada.press("1 p")
    other.press("2 p")
    for tab in (ada, other):
        tab.sees("Rejected wife, whole session", "Rejected husband, whole session")
    marks = hm.catalogs.read_exclusions(download(other.button("Download")))
    assert marks["spouse"].tolist() == ["wife", "husband"]


def test_a_colleagues_marks_arrive_and_leave_what_is_being_typed(served, visit):
    address = served.start()
    ada, bo = Reviewer(visit(address)), Reviewer(visit(address), "Bo")
    ada.press("n d")
    ada.page.get_by_label("Reason", exact=True).fill("half a tho")
    bo.press("1 p")
    for each in (ada, bo):
        each.sees("Rejected wife, whole session", "Rejected husband, 5 to 6 s")
    ada.page.keyboard.type("ught\n")
    served.save(ada)
    assert in_force(served.store, "reason", "by") == [
        ("half a thought", "login"),
        ("rejected in review", "Bo"),
    ]


def test_a_change_that_cannot_be_saved_is_shown_kept_and_sent_later(served, visit):
    ada = Reviewer(visit(served.start(), expected=FAILED_REQUEST))
    served.stop()
    ada.press("x")
    expect(ada.page.locator("#trouble")).to_contain_text("not saved yet")
    expect(ada.page.locator("#marks .state")).to_have_text("not saved")
    expect(ada.button("Download")).to_be_visible()
    ada.leave()
    ada = Reviewer(visit(served.start(), beside=ada.page))
    served.save(ada)
    assert in_force(served.store, "session", "kind") == [("shaky", "rejected")]


def test_a_mark_that_the_store_refuses_is_taken_off_the_page_with_the_reason(served, visit):
    ada = Reviewer(visit(served.start()))
    ada.page.evaluate("review.entry.track = 'an older track'")
    ada.press("n d")
    expect(ada.page.locator("#refusals")).to_contain_text("tracked again")
    ada.sees()


def test_the_names_of_types_reach_the_report_an_export_and_the_next_review(analysed_way, visit, tmp_path):
    way = analysed_way
    ada = Reviewer(visit(way.start(worst=1)), "Ada")
    ada.press("n d")
    ada.click("Motion types")
    for name in ["sway", "slow sway", "fast"]:
        ada.type("Name of Type 1, axis x", name)
    ada.click("Undo")
    way.save(ada)
    ada.leave()
    way.stop()

    store = hm.open(way.store)
    hm.report.write_report(store.select(session="shaky"), tmp_path / "report.html")
    assert "slow sway" in (tmp_path / "report.html").read_text(encoding="utf-8")
    store.export(tmp_path / "shared.zarr")
    assert "slow sway" in str(xr.open_zarr(tmp_path / "shared.zarr")["cluster"].attrs["type_names"])

    bo = Reviewer(visit(way.start(sessions=["gaps"])))
    bo.click("Motion types")
    expect(bo.page.get_by_label("Name of Type 1, axis x")).to_have_value("slow sway")
    expect(bo.page.locator(".type").nth(1)).to_contain_text("Ada, ")
