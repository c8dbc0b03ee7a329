"""The review's videos: pictures and sound that tell their own time."""

import av
import numpy as np
import pytest
from pages_data import grey_video

from hmstore.review import proxies, sound


def film(path, *, seconds=3, beeps=(), codecs=("libx264", "aac"), start=0.0, sound_start=0.0, **options):
    """25 pictures a second whose grey level is 40 + 20 t, and a 0.1 s beep at each of some t."""
    with av.open(str(path), "w") as container:
        pictures = container.add_stream(codecs[0], 25, {"qmax": "4", "g": "25"} | options)
        pictures.width, pictures.height = 96, 64
        heard = container.add_stream(codecs[1], 48_000, {"b": "128k"}, layout="stereo")
        for n in range(25 * seconds):
            picture = av.VideoFrame.from_ndarray(np.full((64, 96, 3), round(40 + 0.8 * n), np.uint8), "rgb24")
            picture.pts = round(25 * start) + n
            container.mux(pictures.encode(picture))
            time = np.arange(1920 * n, 1920 * (n + 1)) / 48_000
            if time[0] >= sound_start:
                wave = np.sin(5000 * time) * sum((time >= at) & (time < at + 0.1) for at in beeps) / 2
                piece = av.AudioFrame.from_ndarray(np.float32([wave, wave]), "fltp", "stereo")
                piece.sample_rate, piece.pts = 48_000, round(48_000 * start) + 1920 * n
                container.mux(heard.encode(piece))
        container.mux([*pictures.encode(), *heard.encode()])
    return path


def copy(folder, files, duration, *, clip=None, **options):
    camera = proxies.Camera("a", ("wife",), tuple((offset, str(file)) for offset, file in files))
    proxy = proxies.Proxy.of(camera, duration)
    proxies.write(proxy.cut(*clip) if clip else proxy, folder / "copy.mp4", **options)
    return folder / "copy.mp4"


def seen(path):
    """The times and the grey levels of a copy's frames."""
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = [(f.time, f.to_ndarray(format="rgb24").mean()) for f in container.decode(video=0)]
    return np.array(frames).T


def beeps(path):
    with av.open(path) as container:
        pieces = list(container.decode(audio=0))
    loud = np.flatnonzero(np.abs(np.concatenate([piece.to_ndarray()[0] for piece in pieces])) > 0.2)
    return pieces[0].time + loud[np.diff(loud, prepend=-sound.RATE) > 1000] / sound.RATE


@pytest.mark.parametrize("cores", [1, 4])
@pytest.mark.parametrize("offset", [-0.52, 0.0, 1.0])
def test_a_copy_of_split_files_runs_on_the_sessions_clock(tmp_path, offset, cores):
    first = grey_video(tmp_path / "1.wmv", 40 + 4 * np.arange(25), fps=25, codec="wmv2")
    second = grey_video(tmp_path / "2.avi", 150 + 4 * np.arange(12), fps=12, size=(160, 120))
    times, levels = seen(copy(tmp_path, [(offset, first), (3.0, second)], 5, cores=cores))
    expected = np.select(
        [(times >= max(offset, 0)) & (times < offset + 1), (times >= 3) & (times < 4)],
        [40 + 100 * (times - offset), 150 + 48 * (times - 3)],
    )
    assert times[0] == 0
    assert times[-1] >= 5
    assert levels == pytest.approx(expected, abs=3.5)


def test_fast_video_is_thinned(tmp_path):
    times, levels = seen(copy(tmp_path, [(0.0, grey_video(tmp_path / "1.avi", [200] * 60, fps=60))], 1))
    assert np.count_nonzero(levels > 100) == 30
    assert times[:3] == pytest.approx([0, 1 / 30, 2 / 30], abs=1e-3)


@pytest.mark.parametrize("offset", [-0.7, 0.0, 1.3])
def test_sound_keeps_its_place_across_offsets_gaps_and_silent_files(tmp_path, offset):
    files = [
        (offset, film(tmp_path / "1.mp4", beeps=[0.2, 2.0])),
        (5.0, grey_video(tmp_path / "2.avi", [90] * 30)),
        (
            7.0,
            film(
                tmp_path / "3.mts", beeps=[1.0, 2.5], codecs=("mpeg2video", "ac3"), start=20, sound_start=0.6
            ),
        ),
    ]
    expected = [time for time in (offset + 0.2, offset + 2, 8.0) if time >= 0]
    assert beeps(copy(tmp_path, files, 9)) == pytest.approx(expected, abs=0.02)


def test_a_recording_that_starts_again_keeps_its_sound_in_step(tmp_path):
    part = film(tmp_path / "1.ts", beeps=[1.0], codecs=("mpeg2video", "mp2")).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    assert beeps(copy(tmp_path, [(0.0, tmp_path / "joined.ts")], 6)) == pytest.approx([1, 4], abs=0.04)


@pytest.mark.parametrize("start", [0, 4])
def test_playable_pictures_are_passed_on_as_they_are_and_on_time(tmp_path, start):
    source = film(tmp_path / "1.mp4", beeps=[1.5], start=start)
    made = copy(tmp_path, [(0.0, source)], 3, quickly=True)
    times, levels = seen(made)
    assert times == pytest.approx(np.arange(75) / 25)
    assert levels.tolist() == seen(source)[1].tolist()
    assert beeps(made) == pytest.approx([1.5], abs=0.02)


def damaged(source, picture):
    with av.open(source) as container:
        place = [packet.pos for packet in container.demux(video=0)][picture]
    with source.open("r+b") as file:
        file.seek(place)
        file.write(b"\x7f\xff\xff\xff")
    return source


@pytest.mark.parametrize("cores", [1, 4])
def test_a_session_that_starts_late_in_its_file_is_shown_past_damage(tmp_path, cores):
    source = damaged(film(tmp_path / "1.mp4", seconds=8), 120)
    times, levels = seen(copy(tmp_path, [(-4.0, source)], 4, cores=cores))
    later = (times > 1.1) & (times < 3.9)
    assert levels[later] == pytest.approx(40 + 20 * (times[later] + 4), abs=3)
    assert np.count_nonzero(later) == 70


@pytest.mark.parametrize("cores", [1, 4])
def test_pictures_that_a_browser_would_stop_at_are_encoded_again(tmp_path, cores):
    source = damaged(film(tmp_path / "1.mp4"), 20)
    times, levels = seen(copy(tmp_path, [(0.0, source)], 3, quickly=True, cores=cores))
    assert levels[times < 3] == pytest.approx(40 + 20 * times[times < 3], abs=3)


@pytest.mark.parametrize(
    ("name", "codecs"),
    [("1.mp4", ("libx264", "aac")), ("1.avi", ("mpeg4", "mp2")), ("1.ts", ("mpeg2video", "mp2"))],
)
def test_a_clip_holds_only_its_seconds_at_their_place(tmp_path, name, codecs):
    source = film(tmp_path / name, seconds=9, codecs=codecs)
    times, levels = seen(copy(tmp_path, [(1.0, source)], 10, clip=(7, 9)))
    inside = (times >= 7) & (times <= 9)
    assert (times[0], np.count_nonzero(inside)) == (0, pytest.approx(50, abs=1))
    assert len(times) < 70
    assert levels[inside] == pytest.approx(40 + 20 * (times[inside] - 1), abs=2.5)
