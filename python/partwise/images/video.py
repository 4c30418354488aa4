"""Videos, a frame at a time, through PyAV."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from partwise._util.arrays import Array
from partwise._util.files import replacing
from partwise.errors import PartwiseError, counted, needing_extra
from partwise.images.raster import reoriented

with needing_extra("video", "reading a video"):
    import av
    from av.container import InputContainer

_TICK = Fraction(1, 90_000)
_SPARE_SECONDS, _SPARE_FRAMES = Fraction(3, 20), 2
"""By this much a whole file may end before the duration that it states."""


@dataclass(frozen=True, eq=False)
class VideoFrame:
    pixels: Array
    number: int
    seconds: float
    """From the first frame."""
    rate: Fraction
    pixel_aspect: Fraction
    """How much wider than high a player shows each pixel."""


def read_frames(path: Path) -> Iterator[VideoFrame]:
    """Upright, as a player shows them. A file that is cut short gives an error after its frames."""
    try:
        # A playlist in disguise must not fetch anything.
        with av.open(f"file:{path}", container_options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise PartwiseError(f"{path}: holds no video")
            stream = container.streams.video[0]
            # Newer PyAV has ratios of its own, which a product makes into fractions.
            rate = Fraction(1) * (stream.average_rate or stream.guessed_rate or 25)
            aspect = Fraction(1) * (stream.sample_aspect_ratio or 1)
            start, seconds, number = None, -1 / rate, -1
            for number, (frame, time) in enumerate(_decoded(path, container, stream, rate)):
                # Times may be missing, or start again where two recordings were joined.
                if time is None or start is None or time - start <= seconds:
                    seconds += 1 / rate
                    start = start if time is None else time - seconds
                else:
                    seconds = time - start
                swap, *flips = _display_steps(frame)
                pixels = reoriented(frame.to_ndarray(format="rgb24"), swap, *flips)
                yield VideoFrame(
                    pixels, number, float(seconds), rate, 1 / aspect if swap else aspect
                )
            if number < 0:
                raise PartwiseError(f"{path}: has no frame that can be read; replace or remove it")
    except av.FFmpegError as error:
        raise PartwiseError(
            f"{path}: cannot be read as a video ({error.strerror}); replace or remove it"
        ) from None


def _decoded(
    path: Path, container: InputContainer, stream: av.VideoStream, rate: Fraction
) -> Iterator[tuple[av.VideoFrame, Fraction | None]]:
    """Each frame with its time. The other streams only tell how far the file goes."""
    # AVI has times only for the order of decoding; the n-th frame shown gets the n-th of them.
    avi, slots = container.format.name == "avi", deque[int | None]()
    end, count, broken = Fraction(0), 0, False
    for packet in container.demux():
        stamp = packet.dts if avi or packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            end = max(end, (stamp + (packet.duration or 0)) * packet.time_base)
        if packet.stream is not stream:
            continue
        broken = packet.is_corrupt if packet.size else broken
        slots.extend([stamp] if avi else [])
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            if not packet.is_corrupt:
                raise
            frames = []
        for frame in frames:
            stamp, count = slots.popleft() if slots else frame.pts, count + 1
            yield frame, None if stamp is None else stamp * (stream.time_base or Fraction(0))
    # FFmpeg shortens a cut AVI's duration to fit, but leaves its number of frames.
    stated = stream.frames / rate if avi else Fraction(container.duration or 0, av.time_base)
    if count and (broken or stated - end > max(_SPARE_SECONDS, _SPARE_FRAMES / rate)):
        length = f" of {float(stated):.1f}" if stated > end else ""
        raise PartwiseError(
            f"{path}: is cut short, after {counted(count, 'frame')} and {float(end):.1f}{length} "
            "seconds; copy it again"
        )


def _display_steps(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """As `reoriented` takes them. The matrix shows (x, y) at (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(memoryview(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


class VideoWriter(ExitStack):
    """An H.264 file with the size, proportions, rate and times of the frames that it is given."""

    def __init__(self, path: Path, first: VideoFrame) -> None:
        super().__init__()
        scratch = self.enter_context(replacing(path))
        self._container = self.enter_context(av.open(f"file:{scratch}", "w", "mp4"))
        self._stream = self._container.add_stream("h264", first.rate, {"preset": "veryfast"})
        codec = self._stream.codec_context
        codec.height, codec.width = (n + n % 2 for n in first.pixels.shape[:2])  # As players need.
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK
        codec.sample_aspect_ratio = first.pixel_aspect
        self._last_tick = -1
        self.callback(lambda: self._container.mux(self._stream.encode()))

    def write(self, frame: VideoFrame) -> None:
        picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.pixels), "rgb24")
        self._last_tick = max(round(frame.seconds / _TICK), self._last_tick + 1)
        picture.pts, picture.time_base = self._last_tick, _TICK
        self._container.mux(self._stream.encode(picture))
