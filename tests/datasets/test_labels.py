import random
from contextlib import suppress

import pytest

from evsr.datasets.labels import NotLabelsError, read_labels
from evsr.errors import DataError
from evsr.sides.mapping import TimeMap

LABELS = [("wave", 1_500_000, 2_000_000), ("8", 3_000_001, 4_250_000)]


def read(tmp_path, content, unit=None):
    path = tmp_path / "a_labels.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels(path, unit)


@pytest.mark.parametrize(
    "content",
    [
        "class,startTime_usec,endTime_usec\r\nwave,1500000,2000000\r\n8,3000001,4250000\r\n",
        "\ufeffLabel;Start (s);End (s)\n\nwave;1,5;2\n;;\n8;3,000001;4,25",
        "Start and end\nSTOP_MS\tSTART_MS\tgender\tCLASS\n2000\t1500\tf\twave\n4250\t3000.001\tm\t8\n",
        'id, "action", onset_s, offset_s\r1, "wave", 1.5e0, 2\r2, 8, 3.000001, 4.25\r',
        "class  start_us  end_us\nwave  1500000  2000000\n8  3000001  4250000\n",
        "class,start_frame,end_frame,start_us,end_us\nwave,1,2,1500000,2000000\n8,3,4,3000001,4250000",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_labels(tmp_path, content):
    assert read(tmp_path, content).labels == LABELS


@pytest.mark.parametrize("header", ["", "class,start,end\n"])
def test_a_unit_is_never_guessed(tmp_path, header):
    content = f"{header}wave,1.5,2\n8,3.000001,4.25\n"
    with pytest.raises(DataError, match="--label-unit"):
        read(tmp_path, content)
    assert read(tmp_path, content, "s").labels == LABELS


@pytest.mark.parametrize(
    ("row", "cause"),
    [("a,5,5", "not after"), ("a,5", "needs a class"), ("a,1,nan", "not a time"), ("a,1,1e30", "not a time")],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(DataError, match=f"line 4: .*{cause}"):
        read(tmp_path, f"class,start_us,end_us\nb,1,2\n\n{row}\n")


def test_a_bad_first_row_does_not_hide_the_header(tmp_path):
    with pytest.raises(DataError, match="line 2: 'NA' is not a time"):
        read(tmp_path, "class,start_us,end_us\na,NA,2\n")


@pytest.mark.parametrize("content", ["id,name\n1,wave\n", "class,x,y\n1,20,30\n", ""])
def test_other_tables_are_not_labels(tmp_path, content):
    with pytest.raises(NotLabelsError):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("class,start_us,end_us\na,1,2".encode("utf-16"), "UTF-8"),
        ("class;start_ms;end_ms\na;900;1.500", "thousands"),
        ('class,start_s,end_s\na,900,"1,500"', "thousands"),
    ],
)
def test_what_has_two_readings_is_refused(tmp_path, content, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, content)


def test_damaged_tables_give_labels_or_one_line(tmp_path):
    rng = random.Random(0)
    for _ in range(1500):
        text = list("class,start_us,end_us\nwave,15,2e1\n8,30,42.5\n")
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice(["", *',;\n"\0 .-e9٣'])
        with suppress(DataError):
            table = read(tmp_path, "".join(text))
            assert read(tmp_path, table.retimed(TimeMap())).labels == table.labels


def test_retiming_keeps_the_tables_style_and_other_cells(tmp_path):
    table = read(tmp_path, 'class;start_s;end_s;note\r\na;0,5;1;x\r\nb;1,5;2,5;"p;q"\r\nc;3,5;9,0;\r\n')
    text = table.retimed(TimeMap(2_000_000, 4_250_000, -2_000_000))
    assert text == 'class;start_s;end_s;note\r\nb;0;0,5;"p;q"\r\nc;1,5;2,25;\r\n'
