"""Ways to damage a file."""

import re

_EDGES = [0, 1, 2**7 - 1, 2**8 - 1, 2**15 - 1, 2**15, 2**16 - 1, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
_EDGES += [2**40, 2**62, 2**63 - 1, 2**63, 2**64 - 1]
_NUMBERS = [b"", b"0", b"-1", b"0.5", b"1e308", b"1e-400", b"1e999", b"nan", b"inf", b"9" * 30, b"9" * 5000]
_NUMBERS += [str(edge).encode() for edge in _EDGES]
_TOKENS = [bytes([byte]) for byte in b"\0\t\n\r \"#%'(),-.:;<=>[]e{}\xfe\xff"] + [b"\r\n", b"[" * 2000]


def mutated(data, random):
    """One to four edits, and never the file as it was."""
    result = bytearray(data)
    for edit in random.choices(_EDITS, k=random.choice([1, 1, 1, 2, 2, 4])):
        edit(result, _place(result, random), random)
    return bytes(result) if result != data else mutated(data, random)


def _place(data, random):
    """Anywhere, but seldom in the long runs of zeros that pad some formats."""
    at = random.randrange(len(data) + 1)
    return at if any(data[max(0, at - 8) : at + 8]) or random.random() < 0.1 else _place(data, random)


def _truncate(data, at, random):
    del data[at:]


def _delete(data, at, random):
    del data[at : at + random.choice([1, 2, 4, 8, 50])]


def _flip_bit(data, at, random):
    data[at : at + 1] = bytes(byte ^ 1 << random.randrange(8) for byte in data[at : at + 1])


def _overwrite(data, at, random):
    count = random.choice([1, 1, 2, 4, 16])
    data[at : at + count] = random.randbytes(count)


def _put_edge(data, at, random):
    count = random.choice([1, 2, 4, 8])
    at -= at % count * random.randrange(2)
    value = random.choice(_EDGES) % 256**count
    data[at : at + count] = value.to_bytes(count, random.choice(["little", "little", "big"]))


def _put_token(data, at, random):
    data[at : at + random.randrange(2)] = random.choice(_TOKENS)


def _put_number(data, at, random):
    if match := re.compile(rb"[0-9]+").search(data, at):
        start, stop = match.span()
        data[start:stop] = random.choice(_NUMBERS)


def _repeat(data, at, random):
    start = random.randrange(len(data) + 1)
    piece = data[start : start + random.choice([2, 8, 40, 200])]
    data[at : at + len(piece) * random.randrange(2)] = piece


_EDITS = [_truncate, _delete, _put_token, _put_number, _repeat, *[_flip_bit, _overwrite, _put_edge] * 2]
