"""The public table writer, read back by pyarrow, DuckDB and Python's csv and json."""

import csv
import json
import math
import random
import struct

import duckdb
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.sanitized

EXTREMES = {
    "u": [0, 1, 2**32, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, 10**8, 10**16 - 1, 10**19],
    "i": [0, -1, 2**63 - 1, -(2**63), -(2**53) - 1, 99_999_999],
    "f": [0.0, -0.0, 0.1, 1 / 3, 5e-324, 1.7976931348623157e308, -2.5, 1e9, 1e22, 1e-6, 7.0],
    "b": [True, False],
    "t": ["", "plain", 'a "b", c', "two\nlines\r", "µs → 日本", "back\\slash\x01", "x" * 300],
}


def spell(kind, value):
    if value is None:
        return "-"
    if kind == "f":
        return str(struct.unpack("<Q", struct.pack("<d", value))[0])
    if kind in "uib":
        return str(value % 2**64)
    return (value if isinstance(value, bytes) else value.encode()).hex()


@pytest.fixture
def write(program, tmp_path):
    def write(name, kinds, rows, *flags, **options):
        cells = "".join(
            spell(*cell) + "\n" for row in rows for cell in zip(kinds, row, strict=True)
        )
        result = program("tests/write_table")(
            tmp_path / name, kinds, *flags, input=cells, **options
        )
        return result if options else tmp_path / name

    return write


def random_column(rng, kind, count):
    """Each style of column leads the writer to another encoding."""
    style = rng.choice(["extremes", "constant", "walk", "wide"])
    if style == "constant":
        values = [rng.choice(EXTREMES[kind])] * count
    elif style == "extremes" or kind == "b":
        values = rng.choices(EXTREMES[kind], k=count)
    elif kind == "t":
        values = [f"w{rng.getrandbits(12)}" for _ in range(count)]
    elif kind == "f":
        values = [round(rng.gauss(0, 1e4), rng.randrange(17)) for _ in range(count)]
    else:
        low = 0 if kind == "u" else -(2**63)
        base = rng.choice(EXTREMES[kind])
        spread = 2 ** rng.randrange(56 if style == "walk" else 65)
        values = [base + rng.randrange(-spread, spread) for _ in range(count)]
        values = [min(max(value, low), low + 2**64 - 1) for value in values]
    nulls = rng.choice([0, 0, 0.3, 0.99, 1])
    return [None if rng.random() < nulls else value for value in values]


def random_rows(seed, kinds, count):
    rng = random.Random(seed)
    return list(zip(*(random_column(rng, kind, count) for kind in kinds), strict=True))


def assert_same(rows, expected):
    """By repr, which tells -0.0 from 0.0, and 1 from 1.0 and True."""
    assert [repr(tuple(row)) for row in rows] == [repr(row) for row in expected]


@pytest.mark.parametrize("count", [0, 1, 2, 8, 33, 129, 130, 700])
def test_parquet_reads_back_value_for_value(write, count):
    kinds = "uuuuuuuuiiiiiifffbbtttt"
    rows = random_rows(count, kinds, count)
    path = write("t.parquet", kinds, rows)
    table = pq.read_table(path)
    names = {"u": "uint64", "i": "int64", "f": "double", "b": "bool", "t": "string"}
    assert [str(column) for column in table.schema.types] == [names[kind] for kind in kinds]
    assert_same((row.values() for row in table.to_pylist()), rows)
    assert_same(duckdb.read_parquet(str(path)).fetchall(), rows)


def test_row_groups_have_true_statistics(write):
    rows = [
        (2**63 - 40_000 + n, -n if n % 3 else None, n / 8, f"k{n}", n > 65_535)
        for n in range(66_000)
    ]
    path = write("t.parquet", "uiftb", rows)
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups == 2
    for number, part in enumerate([rows[:65_536], rows[65_536:]]):
        for index, cells in enumerate(zip(*part, strict=True)):
            chunk = metadata.row_group(number).column(index)
            values = [cell for cell in cells if cell is not None]
            found = chunk.statistics
            assert (found.min, found.max) == (min(values), max(values))
            assert found.null_count == len(cells) - len(values)
            assert chunk.compression == "ZSTD"
            assert chunk.has_dictionary_page == (index == 3)
    table = duckdb.read_parquet(str(path))
    assert table.fetchall() == rows
    assert table.filter(f"a = {2**63 + 25_600}").fetchall() == [rows[65_600]]


def test_text_formats_read_back_value_for_value(write):
    kinds = "uuuuiiiffffffbbtttt"
    rows = random_rows(1, kinds, 400)
    lines = write("t.jsonl", kinds, rows).read_text().split("\n")[:-1]
    assert_same((json.loads(line).values() for line in lines), rows)

    parse = {"u": int, "i": int, "f": json.loads, "b": json.loads, "t": str}
    with write("t.csv", kinds, rows).open(newline="") as file:
        found = list(csv.reader(file))[1:]
    assert_same(
        (
            [parse[k](cell) if cell else None for k, cell in zip(kinds, row, strict=True)]
            for row in found
        ),
        [tuple(None if cell == "" else cell for cell in row) for row in rows],
    )


def test_odd_values(write):
    rows = [(math.nan, b"bad \xff byte"), (-math.inf, "=1+1"), (None, "-12"), (1.0, "")]
    assert write("t.csv", "ft", rows, "crlf").read_bytes().decode() == (
        'a,b\r\nnan,bad \ufffd byte\r\n-inf,\'=1+1\r\n,-12\r\n1.0,""\r\n'
    )
    lines = write("t.jsonl", "ft", rows).read_text().splitlines()
    assert json.loads(lines[1]) == {"a": None, "b": "=1+1"}
    table = duckdb.read_parquet(str(write("t.parquet", "ft", rows)))
    assert table.filter("isnan(a)").project("b").fetchall() == [("bad \ufffd byte",)]


def test_a_cell_of_the_wrong_type_leaves_no_file(write, tmp_path):
    result = write("t.csv", "u?", [(1, "text")], status=2)
    assert "t.csv: column 1 has another type" in result.stderr
    assert not list(tmp_path.iterdir())
