from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from encoding import FAST_H264, encode, with_bad_packet

from hmstore import schema
from hmstore.errors import InputError
from hmstore.tracking import video
from hmstore.tracking.video.picture import Display

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 120, 3), np.uint8), (1200, 120))


def panning(shifts):
    return [TEXTURE[:, shift : shift + 160] for shift in shifts]


def times(path):
    return np.array([frame.time for frame in video.frames(path)])


FORMS = {
    "a.mp4": {"muxer": {"movflags": "faststart"}},
    "b.mov": {"codec": "mjpeg", "pixels": "yuvj422p"},
    "c.mkv": {},
    "d.avi": {},
    "e.avi": {"codec": "mpeg4", "options": {"bf": "2", "qmax": "3"}},
    "f.wmv": {"codec": "wmv2"},
    "g.webm": {"codec": "libvpx", "options": {"deadline": "realtime"}},
    "h.flv": {},
    "i.mts": {},
    "j.mpg": {"codec": "mpeg2video", "options": {"bf": "2", "qmax": "3"}},
    "k.webm": {"codec": "libvpx", "options": {"deadline": "realtime"}, "muxer": {"live": "1"}},
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("fps", [25, Fraction(30000, 1001)])
def test_every_container_gives_each_frame_its_time(tmp_path, name, fps):
    path = encode(tmp_path / name, panning(range(0, 180, 2)), fps=fps, **FORMS[name])
    np.testing.assert_allclose(times(path), np.arange(90) / float(fps), atol=1e-6)
    info = video.probe(path)
    assert (info.width, info.height) == (160, 120)
    assert info.fps == pytest.approx(fps, rel=3e-4)
    assert info.duration == pytest.approx(90 / fps, abs=0.15)


@pytest.mark.parametrize("name", ["a.mp4", "c.mkv", "f.wmv", "h.flv", "i.mts"])
@pytest.mark.parametrize("start", [0.7, 15 * 3600])
def test_uneven_times_are_kept_and_count_from_the_first_frame(tmp_path, name, start):
    true = start + np.random.default_rng(1).uniform(0.02, 0.09, 40).cumsum()
    path = encode(tmp_path / name, panning(range(40)), times=true, **FORMS[name])
    np.testing.assert_allclose(times(path), true - true[0], atol=0.002)


def test_streams_that_were_joined_end_to_end_carry_on_in_time(tmp_path):
    part = encode(tmp_path / "a.mts", panning(range(60))).read_bytes()
    (tmp_path / "joined.mts").write_bytes(part + part)
    np.testing.assert_allclose(times(tmp_path / "joined.mts"), np.arange(120) / 30, atol=1e-6)
    assert video.probe(tmp_path / "joined.mts").duration == pytest.approx(4)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.avi", "a.wmv"])
def test_sound_that_outlasts_the_picture_is_no_truncation(tmp_path, name):
    assert len(times(encode(tmp_path / name, panning(range(30)), sound=4))) == 30


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_picture_is_turned_as_its_file_says(tmp_path, degrees, mirrored):
    shown = TEXTURE[:, :160]
    stored = np.rot90(shown[:, ::-1] if mirrored else shown, -degrees // 90)
    path = encode(tmp_path / "a.mov", [stored] * 2, rotation=(degrees, mirrored), options={"qp": "0"})
    frame = next(video.frames(path))
    assert np.abs(frame.rgb(np.eye(2, 3), (160, 120)) - shown[..., ::-1].astype(int)).mean() < 4
    crop = frame.rgb(np.array([[0, 1, 40], [1, 0, 20]]), 51)
    assert np.abs(crop - shown[20:71, 40:91, ::-1].transpose(1, 0, 2).astype(int)).mean() < 4
    assert np.abs(frame.yuv(160, 120).to_ndarray(format="bgr24") - shown.astype(int)).mean() < 5


@pytest.mark.parametrize("pixels", ["yuv420p10le", "gray", "yuv444p", "bgr0", "yuv411p"])
def test_any_pixel_format_gives_the_same_brightness(tmp_path, pixels):
    path = encode(tmp_path / "a.mkv", panning([0, 5]), codec="ffv1", pixels=pixels)
    expected = 16 + cv2.cvtColor(TEXTURE[:, :160], cv2.COLOR_BGR2GRAY) * (219 / 255)
    luma = next(video.frames(path)).luma
    assert luma.dtype == np.uint8 and np.corrcoef(luma.ravel(), expected.ravel())[0, 1] > 0.999


def test_wide_pixels_become_square_and_a_huge_picture_is_reduced(tmp_path):
    wide = encode(tmp_path / "a.mp4", panning([0, 5]), aspect=Fraction(3, 2))
    assert next(video.frames(wide)).luma.shape == (120, 240) and video.probe(wide).width == 240
    huge = encode(tmp_path / "b.mp4", [np.zeros((64, 3840, 3), np.uint8)] * 2)
    frame = next(video.frames(huge))
    assert (frame.scale, frame.luma.shape, video.probe(huge).width) == (2, (32, 1920), 3840)


def test_interlaced_fields_leave_no_comb(tmp_path):
    comb = np.zeros((120, 160, 3), np.uint8)
    comb[::2] = 200
    options = {"flags": "+ildct+ilme", "qmax": "2"}
    path = encode(tmp_path / "a.mpg", [comb] * 3, codec="mpeg2video", options=options)
    assert np.ptp(next(video.frames(path)).luma) < 8


@pytest.mark.parametrize("name", [name for name in FORMS if name < "i"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.85])
def test_a_truncated_file_is_refused_by_name(tmp_path, name, share):
    path = encode(tmp_path / name, panning(range(0, 900, 5)), **FORMS[name])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f'^"{name}" [^\n]*(truncated|no picture|no video)[^\n]*$'):
        times(path)


def damaged(path, share):
    data = bytearray(encode(path, panning(range(0, 900, 3)), options=FAST_H264 | {"g": "10"}).read_bytes())
    start, size = len(data) // 4, int(share * len(data))
    data[start : start + size] = bytes(size)
    path.write_bytes(data)
    return path


def test_brief_damage_leaves_a_gap_and_no_false_picture(tmp_path):
    frames = list(video.frames(damaged(tmp_path / "a.mp4", 0.01)))
    assert 285 <= len(frames) < 300
    for frame in frames:
        expected = panning([3 * round(frame.time * 30)])[0][..., ::-1].astype(int)
        assert np.abs(frame.rgb(np.eye(2, 3), (160, 120)) - expected).mean() < 8


@pytest.mark.parametrize("codec", ["msmpeg4v2", "msmpeg4", "wmv1", "flv"])
@pytest.mark.parametrize("bad", [0, 4, 47])
def test_one_bad_frame_costs_those_up_to_the_next_key_frame_and_moves_no_other(tmp_path, codec, bad):
    options = {"g": "10", "qmax": "2", "sc_threshold": "1000000000"}
    path = with_bad_packet(encode(tmp_path / "a.avi", panning(range(90)), codec=codec, options=options), bad)
    kept = [n for n in range(90) if n < bad or n // 10 > bad // 10]
    np.testing.assert_allclose(times(path), np.array(kept) / 30, atol=1e-6)
    assert video.probe(path).fps == pytest.approx(30)


def test_one_bad_frame_between_rare_key_frames_is_borne_unless_it_takes_most_of_the_video(tmp_path):
    options = {"g": "100", "qmax": "2", "sc_threshold": "1000000000"}
    path = encode(tmp_path / "a.avi", panning(range(120)), codec="msmpeg4", options=options)
    assert len(times(with_bad_packet(path, 60))) == 80
    with pytest.raises(InputError, match=r'"a.avi" is damaged: 90 of 120'):
        times(with_bad_packet(path, 10))


def test_a_decoders_code_for_bad_data_is_not_taken_for_a_lack_of_permission(shared):
    assert len(times(shared / "data/faults/video/one_damaged_frame_msmpeg4.avi")) == 148


@pytest.mark.parametrize("name", ["a.mts", "a.mp4", "a.mkv"])
def test_fields_in_packets_of_their_own_are_not_counted_as_frames(shared, tmp_path, name):
    with (
        av.open(str(shared / "data/faults/video/paff_25fps.mts")) as source,
        av.open(str(tmp_path / name), "w") as copy,
    ):
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    info = video.probe(tmp_path / name)
    assert (info.fps, info.duration) == (pytest.approx(25), pytest.approx(2, abs=0.05))


def test_the_last_frames_keep_the_pace_where_the_declared_rate_is_not_the_frames(tmp_path):
    true = np.arange(40) / 30
    options = {"codec": "mpeg4", "options": {"bf": "2", "qmax": "3"}}
    path = encode(tmp_path / "a.avi", panning(range(40)), times=true, fps=120, **options)
    np.testing.assert_allclose(np.diff(times(path))[-5:], 1 / 30, atol=1e-3)
    assert video.probe(path).fps == pytest.approx(30, rel=1e-3)


@pytest.mark.parametrize(("one_in", "fps"), [(40, 30), (5, 24)])
def test_a_rare_dropped_frame_leaves_the_rate_and_a_regular_one_lowers_it(tmp_path, one_in, fps):
    kept = np.array([n for n in range(121) if n % one_in != 2])
    assert video.probe(encode(tmp_path / "a.mp4", panning(kept), times=kept / 30)).fps == pytest.approx(fps)


def test_long_damage_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'"a.mp4" is damaged'):
        times(damaged(tmp_path / "a.mp4", 0.3))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"notes\n" * 900, "not a video"),
        ("picture", "not a video"),
    ],
)
def test_what_is_no_video_is_named(tmp_path, content, reason):
    if content is not None:
        picture = cv2.imencode(".png", TEXTURE)[1].tobytes()
        (tmp_path / "a.mp4").write_bytes(picture if content == "picture" else content)
    with pytest.raises(InputError, match=f'"a.mp4".* {reason}'):
        video.probe(tmp_path / "a.mp4")


def test_sound_alone_and_a_single_picture_are_named(tmp_path):
    with av.open(str(tmp_path / "sound.mp4"), "w") as container:
        stream = container.add_stream("aac", 48000)
        frame = av.AudioFrame.from_ndarray(np.zeros((2, 4800), np.float32), "fltp", "stereo")
        frame.sample_rate = 48000
        container.mux([*stream.encode(frame), *stream.encode()])
    with pytest.raises(InputError, match=r'"sound.mp4" holds no video'):
        video.probe(tmp_path / "sound.mp4")
    with pytest.raises(InputError, match=r'"still.mp4" holds a single picture'):
        video.probe(encode(tmp_path / "still.mp4", panning([0])))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.mts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_is_not_followed(tmp_path, playlist, name):
    encode(tmp_path / "other.mts", panning(range(30)))
    (tmp_path / name).write_text(playlist)
    with pytest.raises(InputError, match="not a video"):
        video.probe(tmp_path / name)


@pytest.mark.parametrize("name", ["take %03d.mp4", "séance #1 [a].MP4"])
def test_a_name_is_only_a_name(tmp_path, name):
    encode(tmp_path / "a.mp4", panning(range(5))).rename(tmp_path / name)
    assert (tmp_path / name).suffix.lower() in schema.VIDEO_SUFFIXES and len(times(tmp_path / name)) == 5


def test_a_video_past_the_limit_is_refused_at_once(tmp_path):
    path = encode(tmp_path / "a.mkv", panning(range(14)), times=np.arange(14) * 3600)
    with pytest.raises(InputError, match="over 12 hours"):
        video.probe(path)


def test_few_frames_are_read_ahead_when_a_small_picture_grows():
    small, large = av.VideoFrame(160, 90, "yuv420p"), av.VideoFrame(1920, 1080, "yuv420p")
    display = Display.of(small, 1)
    source = (video.Frame(large if n else small, n, display) for n in range(50))
    ahead = video.read_ahead(source)
    assert next(ahead).time == 0
    unread = next(source).time
    assert unread < 10
    assert [frame.time for frame in ahead] == [n for n in range(1, 50) if n != unread]
