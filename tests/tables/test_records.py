"""JSON records, Parquet and pipes give what the same rows give as a CSV file."""

import json
import os
import threading
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.sanitized

EPOCH_NS = 1_722_015_960 * 10**9
ROWS = [
    {"id": n, "sent": EPOCH_NS + n * 10**7, "done": EPOCH_NS + n * 10**7 + 1000 * (50 + n % 9)}
    | {"url": f'/a,"{n % 3}"'}
    for n in range(300)
]
EXPECTED = sorted((row[stage], stage, str(row["id"])) for row in ROWS for stage in ("sent", "done"))


def stamps(stream):
    return sorted((r["ns"], r["event"].split(".")[-1], r["id"]) for r in stream["records"])


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


JSON = {
    "lines": lines(ROWS),
    "array": json.dumps(ROWS),
    "after a comment": "// saved\n" + json.dumps(ROWS),
    "indented": json.dumps(ROWS, indent=2),
    "wrapped": json.dumps({"tool": {"name": "x"}, "run": {"results": ROWS}}, indent=1),
    "nested": lines(
        {"id": r["id"], "url": r["url"], "t": {"sent": r["sent"], "done": r["done"]}} for r in ROWS
    ),
    "numbers as text": lines({key: str(value) for key, value in row.items()} for row in ROWS),
    "not numbers": lines(row | {"a": float("nan"), "b": [-float("inf"), 2]} for row in ROWS),
    "keys in any order": lines(dict(sorted(r.items(), reverse=r["id"] % 2 == 0)) for r in ROWS),
}


@pytest.mark.parametrize("way", JSON)
def test_json_records(read, save, way):
    stream = read(save(JSON[way], "records.json"))
    assert stamps(stream) == EXPECTED
    assert stream["records"][0]["fields"] == {"url": '/a,"0"'}
    assert stream["warnings"] == []


@pytest.mark.parametrize(
    "damage", ['{"id": 900, "sent": 17', "starting up", '{"id": 9,, "x": {}}', '{"id": /tmp}']
)
def test_a_damaged_line_costs_only_itself(read, save, damage):
    stream = read(save(lines(ROWS[:100]) + damage + "\n" + lines(ROWS[100:])))
    assert stamps(stream) == EXPECTED
    assert len(stream["warnings"]) == 1
    assert "line 101" in stream["warnings"][0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "gzip", "row_group_size": 70, "use_deprecated_int96_timestamps": True},
        {"compression": "zstd", "data_page_version": "2.0", "use_dictionary": False},
    ],
)
def test_parquet_from_arrow(read, tmp_path, options):
    times = [
        pa.array([row["sent"] for row in ROWS], pa.timestamp("ns")),
        pa.array([row["done"] // 1000 for row in ROWS], pa.timestamp("us", "UTC")),
    ]
    columns = {
        "id": pa.array([row["id"] for row in ROWS], pa.uint32()),
        "t": pa.StructArray.from_arrays(times, ["sent", "done"]),
        "ok": [None if n % 5 == 4 else n % 3 == 0 for n in range(300)],
        "price": [Decimal(n) / 4 for n in range(300)],
        "tokens": [[1, 2]] * 300,
        "url": [row["url"] for row in ROWS],
    }
    path = tmp_path / "rows.parquet"
    pq.write_table(pa.table(columns), path, store_decimal_as_integer=True, **options)
    stream = read(path)
    assert stamps(stream) == EXPECTED
    assert [r["fields"] for r in stream["records"][6:10:2]] == [
        {"ok": "true", "price": 0.75, "url": '/a,"0"'},
        {"price": 1, "url": '/a,"1"'},
    ]
    assert len(stream["warnings"]) == 1
    assert "tokens" in stream["warnings"][0]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("table", ["records", "journeys"])
def test_exports_read_back(whylate, data, tmp_path, kind, table):
    rings = data / "latrec" / "b_full_path" / "rings"
    path = tmp_path / f"out.{kind}"
    whylate(
        "export",
        rings,
        *(["--all-records"] if table == "records" else ["--table", table]),
        "-o",
        path,
    )
    before, after = (whylate.json("summary", each) for each in (rings, path))
    assert after["messages"] == before["messages"]
    assert after["total"]["max_ns"] == before["total"]["max_ns"]
    assert table == "journeys" or after["hops"][0]["p50_ns"] == before["hops"][0]["p50_ns"]


def test_pipes_are_inputs(whylate, save, tmp_path):
    expected = whylate.json("summary", save(JSON["lines"]))["total"]
    assert whylate.json("summary", "-", input=JSON["lines"])["total"] == expected
    os.mkfifo(fifo := tmp_path / "fifo")
    writer = threading.Thread(target=fifo.write_text, args=[JSON["lines"]], daemon=True)
    writer.start()
    assert whylate.json("summary", fifo, timeout=30)["total"] == expected
    assert "-: the file is empty" in whylate("summary", "-", input="", status=2).stderr


@pytest.mark.parametrize("indent", [1, 4])
def test_damage_in_an_indented_array_costs_one_record(read, save, indent):
    text = json.dumps([row | {"more": [{"x": 1}]} for row in ROWS], indent=indent)
    stream = read(save(text.replace('"id": 100,', '"id": 100 ?', 1)))
    assert len(stamps(stream)) == len(EXPECTED) - len(EXPECTED) // len(ROWS)
    assert len(stream["warnings"]) == 1


def test_values_are_whole_wherever_the_pieces_of_a_file_end(read, save):
    """A file is read in pieces of 64 KiB, and a row of an odd length meets each end elsewhere."""
    odd = r'"a":-Infinity,"b":NaN,"c":"\u00e9\ud83d\ude00","d":-1.25e+2'
    rows = [f'{{"id":{n},{odd},"x_ns":{n}000,"y_ns":{n}777}}' for n in range(10_000, 70_000)]
    assert len(rows[0] + "\n") % 2
    stream = read(save("\n".join(rows)))
    assert stream["warnings"] == []
    assert [r["ns"] % 1000 for r in stream["records"]] == [0, 777] * len(rows)
    assert len({json.dumps(r["fields"]) for r in stream["records"]}) == 2


@pytest.mark.parametrize("half", ["\ud83d", "\ude00", "a\ud83db", "\ud83d\u00e9"])
def test_half_a_surrogate_pair_costs_no_record(read, save, half):
    stream = read(save(lines(row | {"text": half, half: 1} for row in ROWS)))
    assert (stamps(stream), stream["warnings"]) == (EXPECTED, [])


def test_a_long_comment_before_a_value_costs_no_record(read, save):
    stream = read(save(lines(ROWS).replace('"id": 100,', f'"id": /* {"x" * 70_000} */ 100,')))
    assert (stamps(stream), stream["warnings"]) == (EXPECTED, [])
