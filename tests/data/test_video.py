"""Frames as a player shows them."""

from fractions import Fraction

import av
import numpy as np
import pytest

import partwise as pw
from partwise.images.video import VideoWriter, read_frames
from support import texture

KINDS = [
    "h264.mkv",
    "h264.mp4",
    "h264.avi",
    "mpeg4.avi",
    "h264.mts",
    "mpeg2video.mpg",
    "libvpx.webm",
]


def write_clip(path, count=30, sound=0, aspect=None):
    """With frames out of order, and `sound` seconds of silence."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", "mpegts" if path.suffix == ".mts" else None, options) as container:
        stream = container.add_stream(path.stem, 25, {"bf": "2"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if sound:
            audio = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode())
        for number in range(count):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(texture(48, 64, number), "rgb24"))
            )
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", KINDS)
def test_times_start_at_0_and_rise_evenly(tmp_path, name):
    times = [frame.seconds for frame in read_frames(write_clip(tmp_path / name))]
    np.testing.assert_allclose(times, np.arange(30) / 25, atol=1e-3)


@pytest.mark.parametrize("name", KINDS[:2])
def test_sound_may_outlast_the_pictures(tmp_path, name):
    assert len(list(read_frames(write_clip(tmp_path / name, sound=3)))) == 30


@pytest.mark.parametrize("name", [name for name in KINDS if not name.endswith(("mts", "mpg"))])
def test_a_video_that_is_cut_short_says_so_after_its_frames(tmp_path, name):
    content, frames = write_clip(path := tmp_path / name, 60).read_bytes(), []
    path.write_bytes(content[: len(content) * 7 // 10])
    with pytest.raises(pw.PartwiseError, match=f"{name}: is cut short"):
        frames.extend(read_frames(path))
    assert 10 < len(frames) < 60


@pytest.mark.parametrize(
    ("matrix", "quarter_turns", "mirrored"),
    [
        ((1, 0, 0, 1), 0, False),
        ((0, 1, -1, 0), -1, False),  # A phone held upright.
        ((0, -1, 1, 0), 1, False),
        ((-1, 0, 0, -1), 2, False),
        ((-1, 0, 0, 1), 0, True),
        ((1, 0, 0, -1), 2, True),
        ((0, 1, 1, 0), -1, True),
        ((0, -1, -1, 0), 1, True),
    ],
)
def test_the_whole_display_matrix_is_obeyed(tmp_path, matrix, quarter_turns, mirrored):
    def packed(a, b, c, d):
        return (np.array([a, b, 0, c, d, 0, 0, 0, 1 << 14]) << 16).astype(">i4").tobytes()

    stored, path = texture(48, 64), tmp_path / "a.mov"
    with av.open(path, "w") as container:
        stream = container.add_stream("png", 10)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = 48, 64, "rgb24"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")) + stream.encode())
    start, track = path.read_bytes().split(b"tkhd")
    path.write_bytes(start + b"tkhd" + track.replace(packed(1, 0, 0, 1), packed(*matrix), 1))
    shown = np.rot90(stored, quarter_turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(next(read_frames(path)).pixels, shown)


def test_a_copy_keeps_wide_pixels(tmp_path):
    frames = list(read_frames(write_clip(tmp_path / "h264.mp4", 3, aspect=Fraction(2))))
    with VideoWriter(tmp_path / "copy.mp4", frames[0]) as writer:
        for frame in frames:
            writer.write(frame)
    with av.open(tmp_path / "copy.mp4") as container:
        assert container.streams.video[0].display_aspect_ratio == Fraction(8, 3)
