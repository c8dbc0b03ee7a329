"""A smoke test of the review page in Firefox."""

from browser import PATIENCE
from marionette_driver import By, Wait
from reviewer import in_force

DRAWN = """[...document.querySelectorAll(".view canvas")].some((canvas) =>
    canvas.getContext("2d").getImageData(0, 0, 1000, 1000).data.some(Boolean))"""


def mark_and_play(firefox, address):
    def until(condition):
        Wait(firefox, timeout=PATIENCE).until(lambda _: firefox.execute_script(f"return {condition}"))

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    firefox.navigate(address)
    until(DRAWN)
    lane, mouse = find('[data-spouse="husband"] .track'), firefox.actions.sequence("pointer", "mouse")
    # Offsets are from the lane's centre, which is at 5 of the session's 10 s.
    second = lane.rect["width"] / 10
    mouse.pointer_move(round(-3 * second), 0, origin=lane).pointer_down()
    mouse.pointer_move(round(-second), 0, origin=lane).pointer_up().perform()
    find('[data-do="reject-stretch"]').click()
    firefox.actions.sequence("key", "keyboard").send_keys(" ").perform()
    until("document.querySelector('video').currentTime > 4.2")
    firefox.refresh()
    until(f"{DRAWN} && document.getElementById('saving').textContent !== 'Saving…'")
    return find("#marks .what").text


def test_a_stretch_is_dragged_rejected_and_kept_and_the_video_plays(firefox, written, served):
    firefox.set_window_rect(width=1280, height=900)
    for address in [written.as_uri(), served.start()]:
        assert mark_and_play(firefox, address) == "Rejected husband, 2 to 4 s"
    assert in_force(served.store, "spouse", "start", "end", "by") == [("husband", 2, 4, "login")]
