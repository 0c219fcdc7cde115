import io
import os
import subprocess
import sys
import threading
from decimal import Decimal
from fractions import Fraction

import faery
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evsr
from evsr.errors import DataError, NotARecordingError
from evsr.formats.codecs.text import numbers
from evsr.formats.codecs.text.dialect import Dialect
from evsr.runtime.jit import kernel
from tests.streams import array_of, random_events, stream_of

SIZE = (1280, 720)
EVENTS = random_events(40, SIZE, span_us=900_000, start_us=1_050_000)
ROWS = EVENTS.tolist()


def lines(pattern):
    return "".join(
        pattern.format(t=t, s=Decimal(t) / 10**6, x=x, y=y, p=p, sign=2 * p - 1, on=bool(p), n=n) + "\n"
        for n, (t, x, y, p) in enumerate(ROWS)
    )


CLEAN = "t,x,y,p\n" + lines("{t},{x},{y},{p}")
SECONDS = lines("{s:.9f} {x} {y} {p}")
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded tabs": CLEAN.replace(",", "\t\t"),
    "aligned": "   t  x  y  p\n" + lines("{t:>12} {x:>5}\t{y:>5} {p:>2} "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "decimal commas": "Zeit;X;Y;Polarität\n" + lines("{s:.6f};{x};{y};{p}").replace(".", ","),
    "decimal commas and spaces": SECONDS.replace(".", ","),
    "quoted decimal commas": lines('"{s:.6f}",{x},{y},{p}').replace(".", ","),
    "BOM": "\ufeff" + CLEAN,
    "BOM and no header": "\ufeff" + SECONDS,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "comments": "# made 2024 01 02 03 04\n% more\n" + lines("{t},{x},{y},{p} # one\n# 1,2,3,1") + "# end",
    "names in a comment": "# Columns: y x p time(ms)\n" + lines("{y} {x} {p} {t}e-3"),
    "long comments": "# a remark\n" * 200_000 + CLEAN,
    "title": "Recording 3 of 12,,,\n,,,\n" + CLEAN,
    "title with numbers": "Take 2 of 3 on 12 March with a 346 by 260 sensor\n" + SECONDS,
    "title and no header": "Recorded on Monday morning\n" + SECONDS,
    "title that lists the columns": "Columns are t x y p\n" + SECONDS,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "names in any case and order": "POL,Y,TimeStamp,x\n" + lines("{p},{y},{t},{x}"),
    "one name with a unit": "time_ns,a,b,c\n" + lines("{t}000,{x},{y},{p}"),
    "units after spaces": "time [ms] x (px) y (px) p\n" + lines("{t}e-3 {x} {y} {p}"),
    "row of units": "t,x,y,p\nns,px,px,-\n" + lines("{t}000,{x},{y},{p}"),
    "exponents": lines("{s:.18e} {x:.18e} {y:.18e} {sign:.18e}"),
    "microseconds in exponents": lines("{t:.6E},{x},{y},{p}"),
    "whole numbers with points": lines("{t}.0,{x}.0,{y}.0,{p}.0"),
    "Metavision": "%geometry:1280,720\n" + lines("{x},{y},{p},{t}"),
    "pandas": ",t,x,y,p\n" + lines("{n},{t},{x},{y},{on}"),
    "pandas without names": "0,1,2,3\n" + lines("{t},{x},{y},{p}"),
    "unit in camel case": "timestampNs,x,y,p\n" + lines("{t}000,{x},{y},{p}"),
    "unit in two words": "time (micro seconds),x,y,p\n" + lines("{t},{x},{y},{p}"),
    "quotes": '"t","x","y","p"\n' + lines('"{t}","{x}","{y}","{sign:+}"'),
    "remarks": "t,note,x,y,p,more\n" + lines('{t},"a, b",{x},{y},{p},'),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "thousands commas": lines('"{t:,}","{x:,}",{y},{p}'),
    "thousands points": lines("{t:,};{x:,};{y};{p}").replace(",", "."),
    "thousands spaces": lines("{t:,};{x:,};{y};{p}").replace(",", "\xa0"),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "a.txt").write_bytes(text.encode())
        return evsr.read(tmp_path / "a.txt", **{"sensor": SIZE, **options}).to_array()

    return read_text


@pytest.mark.parametrize("kind", SAVED)
def test_text_as_people_save_it_gives_the_same_events(kind, read):
    for chunk_size in (1, 5, 1 << 16):
        assert np.array_equal(read(SAVED[kind], chunk_size=chunk_size), EVENTS)


@pytest.mark.parametrize("start", ["1280 720\n", "%geometry:1280,720\n", "t x@1280 y@720 on\n"])
def test_a_stated_size_is_used(start, tmp_path):
    (tmp_path / "a.txt").write_text(start + SECONDS)
    stream = evsr.read(tmp_path / "a.txt")
    assert (stream.width, stream.height) == SIZE
    assert np.array_equal(stream.to_array(), EVENTS)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("at", [0, 25])
@pytest.mark.parametrize(
    "row",
    [
        "NaN,1,2,1",
        "#DIV/0!,1,2,1",
        ",1,2,1",
        "about 5,1,2,1",
        "5,1,2",
        "5,1,2,1,7",
        "5,-1,2,1",
        "5,1.5,2,1",
        "5,1,2,3",
        "5,65537,2,1",
        "5.5,1,2,1",
        "1" * 30 + ",1,2,1",
        "5,1 1,2,1",
        "a,b,c,d",
    ],
)
def test_a_bad_row_is_named_by_its_line_or_dropped_and_counted(row, at, end, read, caplog):
    rows = CLEAN.splitlines()
    text = end.join(["# remark", "", *rows[: at + 1], row, *rows[at + 1 :], ""])
    for chunk_size in (1, 1000):
        with pytest.raises(DataError, match=rf"a\.txt: line {at + 4}: .*--salvage"):
            read(text, chunk_size=chunk_size)
    assert np.array_equal(read(text, salvage=True), EVENTS)
    assert "dropped 1 bad rows" in caplog.text


def test_a_damaged_first_row_does_not_pass_for_a_title(read):
    with pytest.raises(DataError, match="line 1: t is 'nan'"):
        read("nan 1 2 1\n" + SECONDS)
    with pytest.raises(DataError, match="line 1: x is 'nan'"):
        read("1.0 nan nan 1\n" + SECONDS)


def test_microseconds_in_a_windows_code_page_are_not_seconds(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.replace("t", "t (µs)").encode("cp1252"))
    assert np.array_equal(evsr.read(tmp_path / "a.csv").to_array(), EVENTS)


@pytest.mark.parametrize(("text", "cut"), [(CLEAN, 2), (CLEAN, 4), (SAVED["Metavision"], 3)])
def test_a_last_line_cut_short_is_left_out_with_a_notice(text, cut, read, caplog):
    assert np.array_equal(read(text[:-cut]), EVENTS[:-1])
    assert "ends in the middle of line 41" in caplog.text


def test_an_endless_line_is_refused(read):
    with pytest.raises(DataError, match="line 42 is longer than 1 MiB"):
        read(CLEAN + "1" * 3_000_000)


def test_over_16_mib_of_comments_is_refused(read):
    with pytest.raises(DataError, match="16 MiB"):
        read(("#" * 99 + "\n") * 170_000 + CLEAN)


def test_a_mark_that_may_be_decimal_or_thousands_needs_the_unit(read):
    text = "t;x;y;p\n1.500;1;2;1\n843.330;3;4;0\n"
    with pytest.raises(DataError, match=r"1\.500 could have decimals or thousands.*--time-unit"):
        read(text)
    assert read(text, time_unit="us")["t"].tolist() == [1500, 843_330]
    assert read(text, time_unit="s")["t"].tolist() == [1_500_000, 843_330_000]


def test_columns_are_picked_by_position_or_by_name(read):
    text = "d,c,b,a,e\n" + lines("{p},{y},{x},{t},{n}")
    assert np.array_equal(read(text, columns="p,y,x,t"), EVENTS)
    assert np.array_equal(read(text, columns="t=a,x=b,y=c,p=d"), EVENTS)


@pytest.mark.parametrize(
    "text",
    [
        "This dataset holds 10 classes.\nPlease cite it.\n",
        "class,startTime_usec,endTime_usec\n1,80048239,85092709\n2,89431170,95231007\n",
        "3\n" * 500,
        "a.bin 3\nb.bin 4\n",
        "0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8\n" * 5,
        "0 0.5 0.5 0.1 0.2\n1 0.4 0.3 0.1 0.2\n",
        "timestamp,x,y,z\n1,0.1,0.2,9.8\n2,0.2,0.1,9.7\n",
    ],
)
def test_labels_and_prose_are_not_recordings(text, read):
    with pytest.raises(NotARecordingError):
        read(text)


def test_events_that_lack_a_column_are_an_error_and_not_skipped(read):
    with pytest.raises(DataError, match="which column holds p") as caught:
        read("t,x,y\n" + lines("{t},{x},{y}"))
    assert not isinstance(caught.value, NotARecordingError)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_gives_the_same_events(tmp_path):
    events = random_events(80_000, SIZE)
    evsr.write(stream_of(events, SIZE), tmp_path / "a.csv")
    os.mkfifo(tmp_path / "pipe")
    feeder = threading.Thread(
        target=(tmp_path / "pipe").write_bytes, args=[(tmp_path / "a.csv").read_bytes()]
    )
    feeder.start()
    assert np.array_equal(evsr.read(tmp_path / "pipe", format="csv").to_array(), events)
    feeder.join()


NUMBERS = st.from_regex(
    r"[-+]?([0-9]{1,21}\.?[0-9]{0,12}|\.[0-9]{0,6}50*)([eE][-+]?[0-2]?[0-9])?", fullmatch=True
)


CELLS = st.sampled_from(
    ["1", "-20", "3e1", '"4"', " 5 ", "6.0", "7,0", "0.5", "True", "FALSE"] * 3 + ["", "tru", '"8', "x"]
)


@pytest.fixture(scope="module", params=["interpreted", "compiled"])
def parse(request):
    function = numbers._parse.__wrapped__
    if request.param == "compiled":
        return kernel(function)
    return lambda *arguments: function(*(a.data if isinstance(a, np.ndarray) else a for a in arguments))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(NUMBERS, st.sampled_from([-3, 0, 3, 6]))
def test_times_are_rounded_as_exact_arithmetic_rounds_them(parse, number, power):
    times, rest = np.empty(9, np.int64), np.empty(28, np.int64)
    text = np.frombuffer(bytearray(f"{number},1,2,1\n", "ascii"), np.uint8)
    assert parse(text, np.arange(4), ord(","), power, 0b1110, times, rest) == 1 == rest[-1]
    exact = round(Fraction(number) * Fraction(10) ** power)
    if abs(exact) < 10**17:
        assert times[0] == exact
    else:
        assert abs(int(times[0]) - exact) <= 1 or (times[0] == numbers.INVALID and abs(exact) > 1 << 62)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(",; \t"), st.lists(CELLS, min_size=4, max_size=6))
def test_the_fast_pass_accepts_only_what_tidying_would_read_alike(parse, separator, cells):
    line, dialect = separator.join(cells), Dialect(separator)
    times, rest = np.empty(9, np.int64), np.empty(28, np.int64)
    text = np.frombuffer(bytearray(line + "\n", "ascii"), np.uint8)
    if parse(text, np.array([0, 1, 2, 3, numbers.SKIPPED]), ord(separator), 0, 0b1111, times, rest) == 1:
        exact = [Fraction(dialect.number(cell)) for cell in dialect.cells(line)[:4]]
        assert [times[0], *rest[:27:9]] == [v if v.denominator == 1 else numbers.INVALID for v in exact]


def test_a_small_file_converts_without_the_compiler(tmp_path):
    evsr.write(stream_of(random_events(5000, start_us=10**15), (61, 37)), tmp_path / "a.txt")
    script = "import evsr, sys; evsr.write(evsr.read('a.txt'), 'b.csv'); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)


def test_the_lines_written_are_what_format_strings_give(tmp_path):
    rows = [
        (-1_500_000, 0, 9, 0),
        (-1, 10, 99, 1),
        (0, 100, 999, 0),
        (1_589_163_147_368_868, 32_766, 1000, 1),
    ]
    stream = stream_of(array_of(*zip(*rows, strict=True)), (32_767, 1001))
    seconds = "".join(f"{Decimal(t) / 10**6:.9f} {x} {y} {p}\n" for t, x, y, p in rows)
    csv = "t,x@32767,y@1001,on\n" + "".join("{},{},{},{}\n".format(*row) for row in rows)
    for name, format, expected in [
        ("a.csv", None, csv),
        ("a.tsv", None, csv.replace(",", "\t")),
        ("a.txt", None, seconds),
        ("b.txt", "e2vid", "32767 1001\n" + seconds),
    ]:
        evsr.write(stream, tmp_path / name, format=format)
        assert (tmp_path / name).read_text() == expected


def test_faery_and_numpy_read_what_the_compiled_writer_wrote(tmp_path):
    events = random_events(70_000, SIZE, span_us=10**7)
    evsr.write(stream_of(events, SIZE), tmp_path / "a.csv")
    found = np.concatenate(list(faery.events_stream_from_file(tmp_path / "a.csv")))
    assert all(
        np.array_equal(found[a], events[b]) for a, b in zip(("t", "x", "y", "on"), "txyp", strict=True)
    )
    evsr.write(stream_of(events, SIZE), tmp_path / "a.txt")
    table = np.loadtxt(io.StringIO((tmp_path / "a.txt").read_text()))
    assert np.array_equal(table, np.stack([events["t"] / 1e6, events["x"], events["y"], events["p"]], axis=1))


def test_polarities_of_0_and_minus_1_are_not_all_off(read):
    with pytest.raises(DataError, match="line 3: p is 0"):
        read("t,x,y,p\n1,2,3,-1\n2,3,4,0\n")


def test_a_cell_of_endless_digits_is_no_number_and_no_hang(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y,p\n1,2,3,1\n" + "3" * 900_000 + "x,1,1,1\n")
    with pytest.raises(evsr.DataError, match="not a number"):
        evsr.read(tmp_path / "a.csv").to_array()
