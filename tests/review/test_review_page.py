"""What the review page plays and draws, and how it holds up with many people, sessions and minutes."""

import json
import re

import cv2
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pages_data import FPS, SPOUSES, grey_video, origin, session, store_of, tracks
from reviewer import Reviewer, expect

import hmstore as hm
from hmstore import schema

VIDEO = "player.screens[0].video"


def sees_grey(reviewer, *levels):
    """The film's grey tells its time. The screen may lag a moment behind the video."""

    def level(view):
        shot = cv2.imdecode(np.frombuffer(view.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        return int(shot[shot.shape[0] // 2, shot.shape[1] // 2 + 2])

    views = reviewer.page.locator(".view").all()
    reviewer.until(lambda: [level(view) for view in views] == pytest.approx(levels, abs=5))


def test_the_video_plays_at_up_to_ten_times_and_on_into_a_session_without_one(ada):
    ada.click("Next frame")
    ada.press("Space")
    ada.until(f"{VIDEO}.currentTime > 0.3 && player.time > 0.3")
    ada.press("ArrowUp " * 6)
    assert ada.page.evaluate(f"{VIDEO}.playbackRate") == 10
    expect(ada.page.locator("#time")).to_have_text("10.000 / 10.0 s")
    ada.press("j")
    expect(ada.page.locator("#stage")).to_contain_text("no video")
    ada.until("player.time > 1")


def test_the_picture_is_that_of_the_moment_at_which_scrubbing_stops(ada):
    for track, moment in [("#ruler", 6.5), ("#window", 2.5)]:
        ada.drag(ada.page.locator(track), 9, moment)
        ada.until_picture_of(moment)
        sees_grey(ada, int(moment) * 20)


def test_the_boxes_follow_a_seek_whose_picture_is_not_announced(ada):
    ada.until_picture_of(0)
    ada.page.evaluate("player.screens[0].followPictures = () => {}")
    for moment in (3, 7):
        ada.seek(moment)
        ada.until_picture_of(moment)


def test_the_box_the_points_and_the_axes_are_drawn_where_the_head_is(ada):
    inked = """([x, y]) => {
        const canvas = document.querySelector(".view canvas");
        const fit = Math.min(canvas.width / 320, canvas.height / 240);
        const at = [canvas.width / 2 + fit * (x - 160), canvas.height / 2 + fit * (y - 120)];
        return canvas.getContext("2d").getImageData(at[0] - 1, at[1] - 1, 2, 2).data.some(Boolean);
    }"""
    box = tracks()["box"][1, 0]
    centre = (box[:2] + box[2:]) / 2
    ada.until_picture_of(0)
    # A clockwise quarter turn takes the point at (0.5, 0.2) to (-0.2, 0.5), and "up" to the right.
    steps = [(-45, 0), (-12, 30), (20, 0), (30, 12), (0, -20)]
    assert [ada.page.evaluate(inked, (centre + step).tolist()) for step in steps] == [True] * 3 + [False] * 2
    ada.press("h")
    assert not ada.page.evaluate(inked, (centre + steps[0]).tolist())


def test_the_gallery_has_the_whole_stores_shares_and_a_clip_opens_at_its_place(analysed_way, visit):
    labels = hm.open(analysed_way.store)["cluster"].transpose("axis", ...).values.reshape(2, -1)
    shares = [np.mean(own[own >= 0] == cluster) for own in labels for cluster in (0, 1)]
    ada = Reviewer(visit(analysed_way.start(sessions=["shaky", "nods"])))
    ada.open("nods")
    ada.click("Motion types")
    expect(ada.page.locator(".share")).to_have_text([f"{s:.0%} of the store's windows" for s in shares])
    clip = ada.page.locator(".clip").filter(has_text="husband").first
    start, end = re.search(r"([\d.]+) to ([\d.]+) s", clip.inner_text()).groups()
    clip.scroll_into_view_if_needed()
    played = "({ played }) => (played.length ? [played.start(0), played.end(0)] : [0, 0])"
    ada.until(lambda: np.diff(clip.locator("video").evaluate(played)) > 0.2)
    assert clip.locator("video").evaluate(played)[0] == pytest.approx(float(start), abs=0.1)
    clip.click()
    ada.loaded("shaky")
    ada.until_picture_of(start)
    ada.press("o")
    ada.sees(f"Rejected husband, {start} to {end} s")


def test_a_camera_each_gives_two_videos_on_one_clock_of_which_one_is_heard(visit, film, tmp_path):
    store = store_of(tmp_path / "s.hm")
    store.write(
        session("a", tracks()), origins={"a": origin((["wife"], film, 0.0), (["husband"], film, 2.0))}
    )
    ada = Reviewer(visit(hm.report.write_review(store, tmp_path / "review")))
    ada.page.evaluate("for (const { view } of player.screens) view.sound = true")
    ada.press("h")
    ada.seek(4.5)
    sees_grey(ada, 4 * 20, 2 * 20)
    ada.press("Space")
    ada.until(
        "player.screens.every(({ video }) => Math.abs(video.currentTime - Math.max(player.time, 5.5)) < 0.3)"
    )
    muted = "player.screens.map(({ video }) => video.muted)"
    assert ada.page.evaluate(muted) == [False, True]
    ada.click("Mute")
    assert ada.page.evaluate(muted) == [True, True]


def test_the_traces_work_while_the_video_is_prepared(served, visit):
    ada, held = Reviewer(visit(served.start())), []
    ada.until_picture_of(0)
    ada.page.route("**/*.mp4", lambda route: held.append(route))
    ada.page.route("**/*.progress", lambda route: route.fulfill(json={"done": 0.4}))
    ada.reload()
    expect(ada.page.locator("#stage")).to_contain_text("Preparing the video: 40%")
    ada.press("n d")
    served.save(ada)
    ada.page.route("**/*.mp4", lambda route: route.continue_())
    held.pop().continue_()
    ada.until_picture_of(4.5)
    sees_grey(ada, 4 * 20)


def test_eight_people_a_transcript_and_ten_minutes_fit_800_pixels_and_seek_quickly(visit, tmp_path):
    people, rng = [f"person{n}" for n in range(1, 9)], np.random.default_rng(0)
    motion = rng.normal(0, 0.1, (8, 600 * FPS, 2))
    long = schema.recording(np.arange(600 * FPS) / FPS, people, motion=motion).expand_dims(session=["call"])
    store = store_of(tmp_path / "s.hm", long)
    starts = np.arange(0, 590, 0.5)
    said = {"spouse": rng.choice(people, len(starts)), "label": [f"line {start}" for start in starts]}
    store.set_events(pd.DataFrame({"session": "call", "start": starts, "end": starts + 3, **said}))
    ada = Reviewer(visit(hm.report.write_review(store, tmp_path / "review")))
    ada.page.set_viewport_size({"width": 800, "height": 800})
    for person in people:
        expect(ada.lane(person)).to_be_in_viewport(ratio=0.99)
    assert ada.page.evaluate(
        "[...document.querySelectorAll('html, main > *')].every((n) => n.scrollWidth <= n.clientWidth)"
    )
    assert ada.page.locator("#event-filter option").count() < 30
    ada.drag(ada.lane("person8"), 10, 20)
    ada.press("s")
    expect(ada.status).to_contain_text("Choose whom person8 is swapped with")
    ada.page.get_by_label("Person to swap with").select_option("person3")
    ada.press("s 1")
    ada.page.get_by_label("Person to swap with").select_option("person2")
    ada.press("Shift+S")
    ada.sees("Swapped person1 and person2, whole session", "Swapped person3 and person8, 10 to 20 s")
    ada.press("4")
    ada.page.get_by_label("Person to swap with").select_option("person3")
    ada.click("Swap in the whole session")
    expect(ada.status).to_contain_text("Nobody can be in two swaps at once")
    seeks = "for (let n = 0; n < 20; n++) { player.seek(n * 97 % 600); timeline.follow(); }"
    assert seconds_of_work(ada, seeks) < 2
    ada.page.set_viewport_size({"width": 800, "height": 560})
    for key in "18":
        ada.press(key)
        expect(ada.lane(f"person{key}")).to_be_in_viewport(ratio=0.99)


def test_a_ten_minute_video_shows_each_moment_that_is_sought(way, visit, tmp_path):
    # Two pictures a second keep the test quick.
    film = grey_video(tmp_path / "long.avi", np.arange(1200) // 120 * 20, fps=2, size=(64, 48))
    hm.open(way.store).write(session("long", tracks(600)), origins={"long": origin((SPOUSES, film, 0.0))})
    ada = Reviewer(visit(way.start(sessions=["long"])))
    ada.press("h")
    for moment in (570, 90, 330):
        ada.page.evaluate(f"player.seek({moment})")
        ada.until_picture_of(moment)
        sees_grey(ada, moment // 60 * 20)
    ada.press("Space")
    ada.until(f"{VIDEO}.currentTime > 330.5")


def seconds_of_work(reviewer, script):
    """The processor time that the page takes, which a busy machine does not inflate."""
    tools = reviewer.page.context.new_cdp_session(reviewer.page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def used():
        return next(
            m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime"
        )

    before = used()
    reviewer.page.evaluate(script)
    return used() - before


def test_a_list_of_thousands_is_searched_and_does_not_slow_marking(visit, written):
    page = written.read_text(encoding="utf-8")
    more = [{"name": f"s{n}", "coverage": "", "flags": "", "doubts": 0} for n in range(5734)]
    many = written.with_name("many.html")
    many.write_text(
        page.replace("const BLANK_MARK", f"STUDY.sessions.push(...{json.dumps(more)});const BLANK_MARK"),
        "utf-8",
    )
    ada = Reviewer(visit(many))
    assert seconds_of_work(ada, "for (let n = 0; n < 11; n++) toggleReviewed()") < 1
    expect(ada.page.locator("#progress")).to_have_text("1 of 5,740 reviewed")
    ada.page.locator("#scroller").evaluate("(list) => (list.scrollTop = list.scrollHeight)")
    expect(ada.row("s5733")).to_be_in_viewport()
    ada.type("Find", "S573")
    expect(ada.page.locator("#sessions .name")).to_have_text(["s573", "s5730", "s5731", "s5732", "s5733"])


def test_every_control_has_a_name(ada):
    ada.press("n d")
    controls = re.findall(
        r"- (?:button|textbox|combobox|searchbox)\b.*", ada.page.locator("body").aria_snapshot()
    )
    assert len(controls) > 30
    assert [control for control in controls if not re.search(r'"\W*\w', control)] == []


def test_the_page_says_what_to_look_for_and_whose_each_figure_is(visit, tmp_path):
    values = tracks()
    values["motion"][0, :60] = np.nan
    widths = xr.DataArray([[60.0, 30.0]], dims=["session", "spouse"])
    store = store_of(tmp_path / "s.hm", session("a", values, source_fps=12.0).assign(face_width=widths))
    ada = Reviewer(visit(hm.report.write_review(store, tmp_path / "review")))
    assert "Look for a box" in ada.status.evaluate("(line) => getComputedStyle(line, '::before').content")
    expect(ada.row("a")).to_contain_text("wife 80%, husband 100%")
    expect(ada.page.locator("#strips .label")).to_have_text(["wife 80% tracked", "husband 100% tracked"])
    expect(ada.page.locator("#flags")).to_have_text("Low frame rate: everyone. Small face: husband.")
    ada.press("Shift+S")
    expect(ada.page.locator("#strips .label")).to_have_text(["wife 100% tracked", "husband 80% tracked"])
    expect(ada.page.locator("#flags")).to_contain_text("Small face: wife.")
    ada.click("Help")
    expect(ada.page.locator("#meanings dt")).to_have_text(["motion", "pose"])
