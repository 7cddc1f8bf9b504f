"""MP4, WebP and GIF files from pictures on disk, which are read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from pyfoe.base.errors import InputError, import_extra
from pyfoe.base.estimator import check_number
from pyfoe.base.progress import track
from pyfoe.base.storage import atomic_write
from pyfoe.base.threads import thread_count
from pyfoe.io.images import open_image, stored_size
from pyfoe.tour.capture import Size, evenly


def check_video(path: Path, sizes: set[Size], fps: float) -> None:
    """Refuse a video that could not be written, before its frames are rendered."""
    codec = CODECS[path.suffix.lower()]
    check_number(f"the frame rate of {path}", fps, 0.1, codec.max_fps)
    if len(sizes) > 1:
        raise InputError(
            f"the views have {len(sizes)} sizes, and {path} can have only one; "
            "set the size, or write a folder of frames"
        )
    if max(*sizes.pop()) > codec.max_side:
        raise InputError(
            f"{path} can have at most {codec.max_side} pixels a side; write a folder of frames"
        )
    if codec.write is _write_mp4:
        import_extra("av", "video")


def write_video(path: Path, frames: Sequence[Path], fps: float) -> None:
    """Encode pictures of one size, in the format of the suffix."""
    with atomic_write(path) as file:
        CODECS[path.suffix.lower()].write(file, frames, fps)


def _read(path: Path) -> Image.Image:
    with open_image(path) as image:
        return image.convert("RGB")


def _stream(frames: Sequence[Path]) -> Iterator[Image.Image]:
    return map(_read, track(frames, "encoding"))


def _write_mp4(file: BinaryIO, frames: Sequence[Path], fps: float) -> None:
    """H.264 as every player takes it. That needs even sides, so an odd one repeats its edge."""
    av = import_extra("av", "video")
    width, height = stored_size(frames[0])
    padding = [(0, height % 2), (0, width % 2), (0, 0)]
    with av.open(file, "w", format="mp4") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "17", "preset": "faster"})
        encoder = stream.codec_context
        encoder.width, encoder.height = width + width % 2, height + height % 2
        encoder.pix_fmt = "yuv420p"
        encoder.thread_type, encoder.thread_count = "FRAME", min(thread_count(), 16)
        encoder.colorspace = 6  # BT.601, which the conversion uses; else players guess by size
        for picture in _stream(frames):
            pixels = np.pad(np.asarray(picture), padding, "edge")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


class _Reel(Image.Image):
    """A picture with many frames, of which only the current one is in memory."""

    def __init__(self, frames: Sequence[Path]) -> None:
        super().__init__()
        self.n_frames, self._pictures = len(frames), _stream(frames)
        self._mode, self._size = "RGB", stored_size(frames[0])
        self._position = -1
        self.seek(0)

    def seek(self, frame: int) -> None:
        if frame > self._position:  # the encoder only ever steps forward, then rewinds
            self.im, self._position = next(self._pictures).im, frame


def _write_webp(file: BinaryIO, frames: Sequence[Path], fps: float) -> None:
    _Reel(frames).save(file, "WEBP", save_all=True, duration=1000 / fps, quality=80, method=2)


def _write_gif(file: BinaryIO, frames: Sequence[Path], fps: float) -> None:
    """Frame by frame, since Pillow's own writer holds them all. One palette avoids flicker."""
    samples = [np.asarray(_read(path).resize((128, 128), 0)) for path in evenly(frames, 16)]
    palette = Image.fromarray(np.vstack(samples)).quantize(256, kmeans=1)
    # GIF counts hundredths of a second. Rounding the running time keeps the mean rate.
    durations = 10 * np.diff(np.rint(np.arange(len(frames) + 1) * 100 / fps))
    for index, picture in enumerate(_stream(frames)):
        indexed = picture.quantize(palette=palette)
        if index == 0:
            file.writelines(GifImagePlugin.getheader(indexed, info={"loop": 0})[0])
        chunks = GifImagePlugin.getdata(indexed, duration=durations[index])
        file.writelines(chunks)
        chunks.clear()  # the list belongs to a class, which only the garbage collector frees
    file.write(b";")


@dataclass(frozen=True)
class Codec:
    write: Callable[[BinaryIO, Sequence[Path], float], None]
    max_side: int
    max_fps: int


CODECS = {
    ".mp4": Codec(_write_mp4, 8192, 1000),
    ".webp": Codec(_write_webp, 16383, 90),  # browsers slow down frames of 10 ms or less
    ".gif": Codec(_write_gif, 65535, 50),
}
