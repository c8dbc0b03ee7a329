"""The review page in a real browser."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from pages_data import FPS, SPOUSES, grey_video, origin, session, store_of, tracks
from turned_heads import rotations

import hmstore as hm
from hmstore.cli import main

HOSTILE = ["<script>alert(1)</script>", "../x", '=1+1,"é"']


def command(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return grey_video(tmp_path_factory.mktemp("film") / "film.avi", np.arange(10 * FPS) // FPS * 20)


@pytest.fixture(scope="module")
def study(tmp_path_factory, film):
    """Worst first: "shaky" with two gaps, "gap" with one and no video, then the hostile names."""
    root = tmp_path_factory.mktemp("study")
    store = hm.create(root / "study.hm", fps=FPS)
    for n, name in enumerate(["shaky", "gap", *HOSTILE]):
        values = tracks(seed=n)
        if name == "shaky":
            values["pose"][0, 60:120] *= 1 + 4 * np.hanning(60)[:, None]
            values["motion"][1, 150:180] = values["motion"][0, 240:285] = np.nan
            values["pose"][1] = [0, 0, 90]
            values["landmarks"] = np.broadcast_to([0.5, 0.2, 0], (2, 300, 49, 3))
        values["motion"][0, 90:120] *= np.nan if name == "gap" else 1
        origins = {} if name == "gap" else {name: origin((SPOUSES, film, 0.0))}
        store.write(session(name, values), origins=origins)
    store.apply(hm.ops.spectrum, "motion")
    store.apply(hm.ops.fit_codebook(store["spectrum"], k=2).label, "spectrum", name="cluster")
    command("review", root / "study.hm", "-o", root / "out" / "review")
    return root


@pytest.fixture
def page(visit, study):
    page = visit(study / "out" / "review" / "index.html")
    page.wait_for_function("player.videos[0]?.readyState > 1")
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def opened(page, name):
    page.wait_for_function("name => $('name').textContent === name", arg=name)


def test_the_video_plays_at_up_to_ten_times_and_the_playhead_follows(page):
    press(page, "Space")
    page.wait_for_function("player.videos[0].currentTime > 0.3 && player.time > 0.3")
    press(page, "ArrowUp " * 6)
    assert page.evaluate("player.videos[0].playbackRate") == 10
    page.get_by_text("0:10.0 / 0:10.0").wait_for()
    assert page.evaluate("player.videos[0].getVideoPlaybackQuality().totalVideoFrames") > 5


def test_an_interval_marked_with_keys_changes_the_rms_once_applied(page, study, download):
    press(page, "1 ArrowRight ArrowRight i ArrowRight ArrowRight o")
    page.reload()
    assert page.locator("#marks li").inner_text().startswith("wife, 0:02.0 to 0:04.0")
    marks, store = download(page.locator("#download")), hm.open(study / "study.hm")
    before = store.compute(hm.ops.rms, "pose").sel(session="shaky", derivative="displacement")
    command("exclude", store.location, marks)
    after = store.compute(hm.ops.rms, "pose").sel(session="shaky", derivative="displacement")
    command("exclude", store.location, marks, "--undo")
    kept = np.delete(tracks()["pose"][0], np.s_[60:120], axis=0)
    offsets = (rotations(kept).mean().inv() * rotations(kept)).as_rotvec(degrees=True)
    assert after[0].values == pytest.approx(np.sqrt((offsets**2).mean(axis=0)), rel=1e-4)
    assert (after[0] < 0.8 * before[0]).all()
    assert after[1].equals(before[1])
    assert store.exclusions.empty


def test_people_and_sessions_are_rejected_and_their_names_stay_text(page, study, download):
    listed = page.locator("#sessions .name").all_inner_texts()
    assert sorted(listed[2:]) == sorted(HOSTILE)
    press(page, "2 p x u")
    for name in listed[2:]:
        page.get_by_title(name, exact=True).first.click()
        opened(page, name)
        page.fill("#reason", "=hand, <b>x</b>")
        press(page, "Enter x")
    saved = download(page.locator("#download"))
    marks = hm.catalogs.read_exclusions(saved)
    assert marks[["session", "spouse"]].to_numpy().tolist() == [
        ["shaky", "husband"],
        *([n, ""] for n in listed[2:]),
    ]
    assert marks[["start", "end"]].isna().all(axis=None)
    assert marks["reason"].iloc[-1] == "=hand, <b>x</b>"
    assert '"=' not in saved.read_text(encoding="utf-8")
    assert sorted(path.name for path in study.iterdir()) == ["out", "study.hm"]
    assert [path.name for path in (study / "out").iterdir()] == ["review"]


def test_a_key_goes_through_the_doubts_and_on_to_a_session_without_video(page):
    times = []
    for key in ["n", "n", "Shift+N", "n"]:
        press(page, key)
        times.append(page.evaluate("player.time"))
    assert times == pytest.approx([4.5, 7.5, 4.5, 7.5])
    press(page, "n")
    opened(page, "gap")
    press(page, "d Space")
    assert page.locator("#marks li").inner_text().startswith("wife, 0:03.0 to 0:04.0")
    assert "no video" in page.locator("#stage").inner_text()
    page.wait_for_function("player.time > 2.7")


@pytest.mark.parametrize("canvas", ["#traces", "#strips"])
def test_a_click_on_a_trace_shows_that_moment(page, canvas):
    gutter, width = page.evaluate("GUTTER"), page.locator(canvas).bounding_box()["width"]
    page.locator(canvas).click(position={"x": gutter + 0.65 * (width - gutter), "y": 10})
    page.wait_for_function("!player.videos[0].seeking && Math.abs(player.time - 6.5) < 0.05")
    shot = cv2.imdecode(np.frombuffer(page.locator(".view").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    level = shot[20, shot.shape[1] // 2]
    assert level == pytest.approx(6 * 20, abs=5)


def test_the_box_the_points_and_the_axes_are_drawn_where_the_head_is(page):
    inked = """([x, y]) => {
        const canvas = document.querySelector(".view canvas");
        const fit = Math.min(canvas.width / 320, canvas.height / 240);
        const at = [canvas.width / 2 + fit * (x - 160), canvas.height / 2 + fit * (y - 120)];
        return canvas.getContext("2d").getImageData(at[0] - 1, at[1] - 1, 2, 2).data.some(Boolean);
    }"""
    box = tracks()["box"][1, 0]
    centre = (box[:2] + box[2:]) / 2
    page.wait_for_function(inked, arg=[box[0], centre[1]])
    # A clockwise quarter turn takes the point at (0.5, 0.2) to (-0.2, 0.5), and "up" to the right.
    found = [
        page.evaluate(inked, (centre + step).tolist()) for step in [(-12, 30), (20, 0), (30, 12), (0, -20)]
    ]
    assert found == [True, True, False, False]


def test_the_gallery_plays_clips_and_keeps_the_names_given_to_them(page, download):
    page.get_by_text("Motion types").click()
    assert page.locator(".type .centroid").count() == 4
    page.wait_for_function("""() => {
        const clip = document.querySelector(".clip");
        return clip.querySelector("video").currentTime > Number(clip.dataset.start) + 0.2;
    }""")
    page.locator(".type input").first.fill("nod")
    page.reload()
    page.get_by_text("Motion types").click()
    lines = download(page.locator("#download-names")).read_text(encoding="utf-8-sig").splitlines()
    assert lines[:2] == ["axis,cluster,name", '"x",0,"nod"']
    clip = page.locator(".clip").first
    clip.click()
    opened(page, clip.get_attribute("title"))
    page.wait_for_function(f"player.time === {clip.get_attribute('data-start')}")


def test_a_camera_each_gives_two_videos_on_one_clock(visit, film, tmp_path):
    store = store_of(tmp_path / "s.hm")
    store.write(
        session("a", tracks()), origins={"a": origin((["wife"], film, 0.0), (["husband"], film, 2.0))}
    )
    page = visit(hm.report.write_review(store, tmp_path / "review"))
    page.wait_for_function("player.videos.length === 2")
    press(page, "Space")
    page.wait_for_function("player.videos.every((video) => video.currentTime > 1)")
    first, second = page.evaluate("player.videos.map((video) => video.currentTime)")
    assert first == pytest.approx(second, abs=0.4)
