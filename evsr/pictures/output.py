"""Images to PNG, GIF and MP4 files, one frame in memory at a time."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from PIL import GifImagePlugin, Image

from evsr.errors import DataError, UsageError
from evsr.pictures import style
from evsr.runtime.atomic import atomic

Destination = str | os.PathLike[str]

MAX_FPS = {".gif": 50, ".mp4": 240}  # Viewers slow down a GIF whose frames are shorter than 20 ms.
MIN_FPS = 0.1


def picture_kind(path: Destination, allowed: tuple[str, ...] = (".png",)) -> str:
    """The extension in lower case, if it is allowed."""
    kind = Path(path).suffix.lower()
    if kind not in allowed:
        raise UsageError(f"{path}: cannot draw this kind of file; end the name in {' or '.join(allowed)}")
    return kind


def save(images: Iterable[Image.Image], path: Destination, fps: float = 1) -> None:
    """Write one image as a PNG, or several of one size as an animation.

    The file is opened first: given a generator, an unwritable path fails before any drawing.
    """
    kind = Path(path).suffix.lower()
    with atomic(path) as partial:
        if kind == ".png":
            (image,) = images
            image.save(partial, "PNG")
        elif kind == ".gif":
            _write_gif(iter(images), partial, fps)
        elif problem := _write_mp4(iter(images), partial, fps):
            raise DataError(f"{path}: ffmpeg failed: {problem}; check the folder and its space, or use .gif")


def _write_gif(images: Iterator[Image.Image], path: Path, fps: float) -> None:
    # Image.save would hold every frame until the end.
    colours = Image.new("P", (1, 1))
    colours.putpalette(style.palette())
    with path.open("wb") as file:
        for index, image in enumerate(images):
            frame = image if image.mode == "P" else image.quantize(palette=colours, dither=Image.Dither.NONE)
            if index == 0:
                file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
            # Delays are whole centiseconds; rounding the running total keeps the mean rate right.
            delay_cs = round((index + 1) * 100 / fps) - round(index * 100 / fps)
            blocks = GifImagePlugin.getdata(frame, duration=10 * delay_cs)
            file.writelines(blocks)
            blocks.clear()  # The list belongs to a class, which only a full garbage collection frees.
        file.write(b";")


def _write_mp4(images: Iterator[Image.Image], path: Path, fps: float) -> str | None:
    """Encode H.264, and return ffmpeg's complaint if it fails."""
    from imageio_ffmpeg import get_ffmpeg_exe

    first = next(images)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.width}x{first.height} -r {fps} -i -"
    # x264's bytes depend on its thread count. Players need even sides for 4:2:0.
    codec = "-c:v libx264 -preset veryfast -crf 20 -threads 1 -pix_fmt yuv420p -colorspace smpte170m"
    shape = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white -bitexact -f mp4"
    # Given a name and not the open file, an ffmpeg that outlived a signal could create it again.
    command = [get_ffmpeg_exe(), *f"-v error -xerror -y {source} {codec} {shape} fd:".split()]
    with path.open("wb") as file, tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file, stderr=log)
        assert ffmpeg.stdin
        try:
            with suppress(BrokenPipeError), ffmpeg.stdin as pipe:
                for image in chain([first], images):
                    pipe.write(image.convert("RGB").tobytes())
            status = ffmpeg.wait()
        finally:
            ffmpeg.kill()
            ffmpeg.wait()
        log.seek(0)
        return (log.readline().decode(errors="replace").strip() or f"status {status}") if status else None
