"""General-purpose compression, unpacked a block at a time so that no input decides the memory it takes."""

import io
from collections.abc import Iterator
from compression import zstd
from typing import IO, Any

BLOCK_BYTES = 1 << 20
_READ_BYTES = 1 << 17
_MOST_WINDOW_BYTES = 1 << 28  # `xz -9` needs 64 MiB. Zstandard's own limit is 128 MiB.


class UnpackingError(Exception):
    """The message says what is wrong with the packed data, in a few words."""


def _unpacker(kind: str) -> Any:
    if kind in ("gz", "zlib"):
        from isal import igzip_lib

        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP if kind == "gz" else igzip_lib.DECOMP_ZLIB)
    if kind == "bz2":
        import bz2

        return bz2.BZ2Decompressor()
    if kind == "xz":
        import lzma

        return lzma.LZMADecompressor(memlimit=_MOST_WINDOW_BYTES)
    if kind == "lz4":
        import lz4.frame

        return lz4.frame.LZ4FrameDecompressor()
    return zstd.ZstdDecompressor()


def packer(kind: str) -> Any:
    """An object with `compress` and `flush`, whose output has a checksum and no date."""
    if kind == "gz":
        from isal import isal_zlib

        return isal_zlib.compressobj(2, wbits=31)
    if kind == "bz2":
        import bz2

        return bz2.BZ2Compressor()
    if kind == "xz":
        import lzma

        return lzma.LZMACompressor(preset=1)
    return zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})


def unpacked(kind: str, file: IO[bytes], block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    """The contents of one stream, or of several end to end, as parallel compressors write them."""
    unpacker, waiting = _unpacker(kind), b""
    while True:
        if unpacker.eof:
            waiting = unpacker.unused_data or b""
            while not (waiting := waiting.lstrip(b"\0")):  # Tapes and xz pad with zeros.
                if not (waiting := file.read(_READ_BYTES)):
                    return
            unpacker = _unpacker(kind)
        is_hungry = unpacker.needs_input and not waiting
        data, waiting = file.read(_READ_BYTES) if is_hungry else waiting, b""
        try:
            block = unpacker.decompress(data, block_bytes)
        except Exception as error:  # Each library has its own.
            is_greedy = "memory" in str(error).lower()
            raise UnpackingError("needs too much memory to unpack" if is_greedy else "is corrupt") from error
        if block:
            yield block
        elif is_hungry and not data and not unpacker.eof:
            raise UnpackingError("is cut short")


def unpacked_within(kind: str, file: IO[bytes], most_bytes: int) -> Iterator[bytes]:
    size = 0
    for block in unpacked(kind, file):
        if (size := size + len(block)) > most_bytes:
            raise UnpackingError(f"unpacks to more than {most_bytes:,} bytes")
        yield block


def unpacked_whole(kind: str, data: bytes, most_bytes: int) -> bytes:
    return b"".join(unpacked_within(kind, io.BytesIO(data), most_bytes))
