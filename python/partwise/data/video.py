"""Videos, a frame at a time, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from partwise.arrays import Array
from partwise.errors import PartwiseError, needing_extra
from partwise.files import replacing

with needing_extra("video", "reading a video"):
    import av

_TICK = Fraction(1, 90_000)


@dataclass(frozen=True, eq=False)
class VideoFrame:
    pixels: Array
    number: int
    seconds: float
    rate: Fraction


def read_frames(path: Path) -> Iterator[VideoFrame]:
    """Upright, as a player shows them."""
    try:
        # A playlist in disguise must not fetch anything.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise PartwiseError(f"{path}: holds no video")
            stream = container.streams.video[0]
            rate, number = stream.average_rate or Fraction(25), -1
            for number, frame in enumerate(container.decode(stream)):
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                seconds = float(number / rate) if frame.pts is None else frame.time
                yield VideoFrame(pixels, number, seconds, rate)
            if number < 0:
                raise PartwiseError(f"{path}: has no frame that can be read; replace or remove it")
    except av.FFmpegError as error:
        raise PartwiseError(
            f"{path}: cannot be read as a video ({error.strerror}); replace or remove it"
        ) from None


class VideoWriter(ExitStack):
    """An H.264 file with the size, rate and times of the frames that it is given."""

    def __init__(self, path: Path, first: VideoFrame) -> None:
        super().__init__()
        scratch = self.enter_context(replacing(path))
        self._container = self.enter_context(av.open(f"file:{scratch}", "w", "mp4"))
        self._stream = self._container.add_stream("h264", first.rate, {"preset": "veryfast"})
        # Players need even sides.
        self._stream.height, self._stream.width = (n + n % 2 for n in first.pixels.shape[:2])
        self._stream.pix_fmt, self._stream.codec_context.time_base = "yuv420p", _TICK
        self._start, self._last_tick = first.seconds, -1
        self.callback(lambda: self._container.mux(self._stream.encode()))

    def write(self, frame: VideoFrame) -> None:
        picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.pixels), "rgb24")
        self._last_tick = max(round((frame.seconds - self._start) / _TICK), self._last_tick + 1)
        picture.pts, picture.time_base = self._last_tick, _TICK
        self._container.mux(self._stream.encode(picture))
