"""Drawings to picture and video files, one frame in memory at a time."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import GifImagePlugin, Image

from evsr.errors import DataError, UsageError, notice
from evsr.pictures import style
from evsr.pictures.page import Page
from evsr.runtime.atomic import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Destination = str | os.PathLike[str]
type Drawing = Page | Figure

STILLS = (".png", ".pdf", ".svg")
MAX_FPS = {".gif": 50, ".mp4": 240}  # Viewers slow down a GIF whose frames are shorter than 20 ms.
MIN_FPS = 0.1

_NUMBER = re.compile(r"%(0\d)?d")


def picture_kind(path: Destination, allowed: tuple[str, ...] = (".png",)) -> str:
    """The extension in lower case, if it is allowed."""
    kind = Path(path).suffix.lower()
    if kind not in allowed:
        raise UsageError(f"{path}: cannot draw this kind of file; end the name in {' or '.join(allowed)}")
    return kind


def is_numbered(path: Destination) -> bool:
    """Whether this names a series of files, as `%04d.png` does for ffmpeg."""
    return bool(_NUMBER.search(Path(path).name)) and Path(path).suffix.lower() in STILLS


def save_numbered(drawings: Iterable[Drawing], pattern: Destination) -> None:
    """One file for each, counted from 0."""

    def path(number: int) -> Path:
        return Path(pattern).with_name(_NUMBER.sub(lambda found: found[0] % number, Path(pattern).name))

    count = 0
    for count, drawing in enumerate(drawings, 1):
        save([drawing], path(count - 1))
    if path(count).exists():
        notice(
            f"{pattern}: wrote {count:,} frames; {path(count).name} and any later ones are not from this run"
        )


def save(drawings: Iterable[Drawing], path: Destination, fps: float = 1) -> None:
    """Write one drawing as a still, or several of one size as an animation.

    The file is opened first: given a generator, an unwritable path fails before any drawing.
    """
    kind = Path(path).suffix.lower()
    images = map(_image, drawings)
    with atomic(path) as partial:
        if kind == ".png":
            (image,) = images
            image.save(partial, "PNG")
        elif kind in STILLS:
            from evsr.pictures.figure import write_vectors

            for drawing in drawings:  # A figure's settings hold only until its generator goes on.
                write_vectors(drawing, partial, kind)
        elif kind == ".gif":
            _write_gif(images, partial, fps)
        elif problem := _write_mp4(images, partial, fps):
            raise DataError(f"{path}: ffmpeg failed: {problem}; check the folder and its space, or use .gif")


def _image(drawing: Drawing) -> Image.Image:
    if isinstance(drawing, Page):
        return drawing.image()
    from evsr.pictures.figure import to_image

    return to_image(drawing)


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
