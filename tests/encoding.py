"""Write pictures in the forms in which labs keep video."""

import itertools
from fractions import Fraction

import av
import numpy as np

FAST_H264 = {"preset": "superfast", "crf": "17"}


def decoded(path, start=0, stop=None):
    """Frames as BGR arrays, by PyAV alone."""
    with av.open(str(path)) as container:
        frames = itertools.islice(container.decode(video=0), start, stop)
        return [frame.to_ndarray(format="bgr24") for frame in frames]


def encode(
    path,
    pictures,
    *,
    times=None,
    fps=30,
    codec="libx264",
    pixels="yuv420p",
    options=None,
    muxer=None,
    aspect=None,
    rotation=None,
    sound=0,
):
    """`times` are seconds, `rotation` is (degrees anticlockwise, mirrored), `sound` seconds of silence."""
    pictures = iter(pictures)
    first = next(pictures)
    with av.open(f"file:{path}", "w", container_options=muxer or {}) as container:
        options = options or (FAST_H264 if codec == "libx264" else {"qmin": "2", "qmax": "2"})
        stream = container.add_stream(codec, Fraction(fps), {"threads": "1"} | options)
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = pixels
        tick = 1 / Fraction(fps) if times is None else Fraction(1, 60000)
        stream.codec_context.time_base = tick
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation[0], hflip=rotation[1])
        if sound:
            _add_silence(container, sound)
        for n, picture in enumerate(itertools.chain([first], pictures)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")
            frame.pts, frame.time_base = n if times is None else round(times[n] / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def with_bad_packet(path, number):
    """Overwrite the header of one picture."""
    with av.open(str(path)) as container:
        packet = [bytes(packet) for packet in container.demux(video=0)][number]
    data = path.read_bytes()
    start = data.index(packet)
    path.write_bytes(data[:start] + b"\xff" * 12 + data[start + 12 :])
    return path


def _add_silence(container, seconds):
    stream = container.add_stream("mp2", 48000)
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 96000 * seconds), np.int16), "s16", "stereo")
    frame.sample_rate, frame.pts = 48000, 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode())
