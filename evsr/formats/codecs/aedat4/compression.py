"""LZ4 and Zstd frames, with content checksums."""

from compression import zstd

import lz4.frame
from xxhash import xxh32_intdigest

from evsr.formats.codecs.aedat4.flat import Buffer

MAX_PACKET_BYTES = 1 << 30

_LARGE_BYTES, _STEP_BYTES = 4 << 20, 1 << 18
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_HAS_CHECKSUM, _HAS_SIZE, _HAS_DICTIONARY = 0x04, 0x08, 0x01  # In an LZ4 frame's fifth byte.


def compress(buffer: Buffer, compression: str) -> Buffer:
    if compression == "lz4":
        frame = lz4.frame.compress(buffer, block_linked=False)
        return b"".join([*_toggle_checksum(frame), _checksum(buffer)])
    if compression == "zstd":
        return zstd.compress(buffer, options=_ZSTD_OPTIONS)
    return buffer


def decompress(payload: bytes, compression: str) -> Buffer:
    """Raises one of `flat.CORRUPT` if the payload is."""
    if compression == "none":
        return payload
    return _from_lz4(payload) if compression == "lz4" else _from_zstd(payload)


def _from_lz4(payload: bytes) -> Buffer:
    frame = lz4.frame.get_frame_info(payload)
    if frame["content_size"] > min(255 * len(payload), MAX_PACKET_BYTES):
        raise ValueError("an impossible size")
    if len(payload) > _LARGE_BYTES:
        return _from_large_lz4(payload)
    if not frame["content_checksum"]:
        return lz4.frame.decompress(payload)
    buffer, end = lz4.frame.decompress(b"".join(_toggle_checksum(payload)), return_bytes_read=True)
    if payload[end : end + 4] != _checksum(buffer):
        raise ValueError("the checksum is wrong")
    return buffer


def _from_large_lz4(payload: bytes) -> bytearray:
    """In steps: decompressing at once holds the result twice."""
    decompressor, buffer = lz4.frame.LZ4FrameDecompressor(), bytearray()
    for at in range(0, len(payload), _STEP_BYTES):
        buffer += decompressor.decompress(payload[at : at + _STEP_BYTES])
        if decompressor.eof:
            return buffer
        if len(buffer) > MAX_PACKET_BYTES:
            break
    raise ValueError("the frame does not end")


def _toggle_checksum(frame: bytes) -> tuple[Buffer, Buffer]:
    """An LZ4 frame's header, with its promise of a content checksum reversed, and the rest of the frame.

    The lz4 wheel hashes a quarter as fast as xxhash, which would be 40% of the time to copy a file.
    """
    end = 6 + 8 * bool(frame[4] & _HAS_SIZE) + 4 * bool(frame[4] & _HAS_DICTIONARY)
    descriptor = bytes([frame[4] ^ _HAS_CHECKSUM]) + frame[5:end]
    return frame[:4] + descriptor + _checksum(descriptor)[1:2], memoryview(frame)[end + 1 :]


def _checksum(data: Buffer) -> bytes:
    return xxh32_intdigest(data).to_bytes(4, "little")


def _from_zstd(payload: bytes) -> bytes:
    try:
        frame = zstd.ZstdDecompressor()
        prefix = frame.decompress(payload, 4)
        size = int.from_bytes(prefix, "little")
        if size > min(len(payload) << 15, MAX_PACKET_BYTES):
            raise ValueError("an impossible size")
        return prefix + frame.decompress(b"", size + 1)  # Asking for more makes it reach the checksum.
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(str(error)) from error
