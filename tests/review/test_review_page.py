"""What the review page plays and draws, and how it holds up with many people, sessions and minutes."""

import json
import re

import cv2
import numpy as np
import pandas as pd
import pytest
from pages_data import FPS, origin, session, store_of, tracks
from reviewer import Reviewer, expect

import hmstore as hm
from hmstore import schema

VIDEO = "player.screens[0].video"


def grey_level(page):
    shot = cv2.imdecode(np.frombuffer(page.locator(".view").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    return shot[20, shot.shape[1] // 2]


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
        ada.until(f"Math.abs(player.screens[0].shown - {moment}) < 0.05")
        assert grey_level(ada.page) == pytest.approx(int(moment) * 20, abs=5)


def test_the_box_the_points_and_the_axes_are_drawn_where_the_head_is(ada):
    inked = """([x, y]) => {
        const canvas = document.querySelector(".view canvas");
        const fit = Math.min(canvas.width / 320, canvas.height / 240);
        const at = [canvas.width / 2 + fit * (x - 160), canvas.height / 2 + fit * (y - 120)];
        return canvas.getContext("2d").getImageData(at[0] - 1, at[1] - 1, 2, 2).data.some(Boolean);
    }"""
    box = tracks()["box"][1, 0]
    centre = (box[:2] + box[2:]) / 2
    ada.until("player.screens[0].shown === 0")
    # A clockwise quarter turn takes the point at (0.5, 0.2) to (-0.2, 0.5), and "up" to the right.
    steps = [(-45, 0), (-12, 30), (20, 0), (30, 12), (0, -20)]
    assert [ada.page.evaluate(inked, (centre + step).tolist()) for step in steps] == [True] * 3 + [False] * 2
    ada.press("h")
    assert not ada.page.evaluate(inked, (centre + steps[0]).tolist())


def test_a_clip_of_the_gallery_plays_and_opens_at_its_person_and_window(ada):
    ada.click("Motion types")
    expect(ada.page.locator(".type .centroid")).to_have_count(4)
    ada.until("document.querySelector('.clip video').currentTime > gallery.types[0].clips[0].start + 0.2")
    clip = ada.page.locator(".clip").filter(has_text="husband").first
    start, end = re.search(r"([\d.]+) to ([\d.]+) s", clip.inner_text()).groups()
    clip.click()
    ada.loaded("shaky")
    ada.press("o")
    ada.sees(f"Rejected husband, {start} to {end} s")
    assert ada.page.evaluate("player.time") == pytest.approx(float(start), abs=1e-3)


def test_a_camera_each_gives_two_videos_on_one_clock_of_which_one_is_heard(visit, film, tmp_path):
    store = store_of(tmp_path / "s.hm")
    store.write(
        session("a", tracks()), origins={"a": origin((["wife"], film, 0.0), (["husband"], film, 2.0))}
    )
    ada = Reviewer(visit(hm.report.write_review(store, tmp_path / "review")))
    ada.page.evaluate("for (const { view } of player.screens) view.sound = true")
    ada.press("Space")
    ada.until("player.screens.every(({ video }) => video.currentTime > 1)")
    first, second = ada.page.evaluate("player.screens.map(({ video }) => video.currentTime)")
    assert first == pytest.approx(second, abs=0.4)
    muted = "player.screens.map(({ video }) => video.muted)"
    assert ada.page.evaluate(muted) == [False, True]
    ada.click("Mute")
    assert ada.page.evaluate(muted) == [True, True]


def test_the_traces_work_while_the_video_is_prepared(served, visit):
    ada, held = Reviewer(visit(served.start())), []
    ada.page.route("**/*.mp4", lambda route: held.append(route))
    ada.page.route("**/*.progress", lambda route: route.fulfill(json={"done": 0.4}))
    ada.reload()
    expect(ada.page.locator("#stage")).to_contain_text("Preparing the video: 40%")
    ada.press("n d")
    served.save(ada)
    ada.page.route("**/*.mp4", lambda route: route.continue_())
    held.pop().continue_()
    ada.until("Math.abs(player.screens[0].shown - 4.5) < 0.05")
    assert grey_level(ada.page) == pytest.approx(4 * 20, abs=5)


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
    ada.page.get_by_label("Person to swap with").select_option("person3")
    ada.press("s 1")
    ada.page.get_by_label("Person to swap with").select_option("person2")
    ada.press("Shift+S")
    ada.sees("Swapped person1 and person2, whole session", "Swapped person3 and person8, 10 to 20 s")
    ada.press("4")
    ada.page.get_by_label("Person to swap with").select_option("person3")
    ada.click("Swap in the whole session")
    expect(ada.status).to_contain_text("Nobody can be in two swaps at once")
    assert (
        seconds_of_work(ada, "for (let n = 0; n < 20; n++) { player.seek(n * 97 % 600); timeline.follow(); }")
        < 2
    )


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


def test_every_control_has_a_name_and_the_figures_say_whose_they_are(ada):
    ada.press("n d")
    controls = re.findall(
        r"- (?:button|textbox|combobox|searchbox)\b.*", ada.page.locator("body").aria_snapshot()
    )
    assert len(controls) > 30
    assert [control for control in controls if not re.search(r'"\W*\w', control)] == []
    expect(ada.row("shaky")).to_contain_text("wife 80%, husband 81%")
    ada.click("Help")
    expect(ada.page.locator("#meanings dt")).to_have_text(["motion", "pose"])
