"""The tables of records, journeys and hops, against the script that made the capture."""

import csv
import io
import json
import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.sanitized

FIELDS = [
    {"big": ("u", 2**64 - 1), "small": ("i", -(2**63)), "snr": ("f", 0.1), "state": ("e", 1)},
    {"big": ("u", 2**63), "note": ("t", 'µs, "quoted"\nline'), "state": ("e", -7)},
    {"big": ("f", 2.5), "ID": ("u", 9), "note": ("t", "")},
]
# A second type for a name, and the name of one of the table's own columns, get the type added.
CELLS = [
    {"big": 2**64 - 1, "small": -(2**63), "snr": 0.1, "state": "busy"},
    {"big": 2**63, "note": 'µs, "quoted"\nline', "state": "-7"},
    {"big_f64": 2.5, "ID_u64": 9, "note": ""},
]
IDS = [0, 2**64 - 1, 2**63]


def without_nulls(row):
    return {name: cell for name, cell in row.items() if cell is not None}


def read_jsonl(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


@pytest.fixture(scope="module")
def table(whylate):
    def export(capture, *flags):
        return read_jsonl(whylate("export", capture, "--format", "jsonl", "-o", "-", *flags).stdout)

    return export


def test_records_read_back_value_for_value(whylate, new_script, replay, tmp_path):
    script = new_script()
    for n, fields in enumerate(FIELDS):
        script.stamp(f"role{n % 2}", 2**53 + n, f"event{n}", IDS[n], "note", **fields)
    capture, threads = replay(script)
    for name in ["t.parquet", "t.jsonl", "t.csv"]:
        whylate("export", capture, "-o", tmp_path / name)

    found = pq.read_table(tmp_path / "t.parquet").to_pylist()
    for n, row in enumerate(map(without_nulls, found)):
        del row["host"]
        pid, tid = threads[f"role{n % 2}"]
        assert row == {
            "time_ns": 2**53 + n,
            "event": f"event{n}",
            "id": IDS[n],
            "kind": "note",
            "role": f"role{n % 2}",
            "process": "replay",
            "pid": pid,
            "tid": tid,
            "ordinal": n // 2,
            "flags": "backdated",
            **CELLS[n],
        }
    assert len(found) == len(FIELDS)
    from_duckdb = duckdb.read_parquet(str(tmp_path / "t.parquet")).fetchall()
    assert from_duckdb == [tuple(row.values()) for row in found]
    assert read_jsonl((tmp_path / "t.jsonl").read_text()) == list(map(without_nulls, found))
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.DictReader(file)) == [
            {name: "" if cell is None else str(cell) for name, cell in row.items()} for row in found
        ]


def test_a_field_that_comes_after_the_first_batch(whylate, new_script, replay, tmp_path):
    script = new_script()
    count = 65_540
    script.stamp("main", 1000, "early", 0, "note", text=("t", 'two "\r\n lines'))
    for n in range(1, count - 1):
        script.stamp("main", 1000 + n, "tick", n, "note")
    script.stamp("main", 1000 + count, "late", 0, "note", late=("u", 5), word=("t", "w"))
    capture, _ = replay(script)

    whylate("export", capture, "-o", tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet")["late"].to_pylist() == [None] * (count - 1) + [5]
    rows = duckdb.read_parquet(str(tmp_path / "t.parquet")).project("late, word").fetchall()
    assert rows == [(None, None)] * (count - 1) + [(5, "w")]

    whylate("export", capture, "-o", tmp_path / "t.csv")
    written = (tmp_path / "t.csv").read_bytes().decode()
    header, *rows = csv.reader(io.StringIO(written, newline=""))
    assert header[-2:] == ["late", "word"] and rows[-1][-2:] == ["5", "w"]
    assert rows[0][header.index("text")] == 'two "\r\n lines'
    assert [len(row) for row in rows] == [len(header)] * count
    piped = whylate("export", capture, "-o", "-").stdout
    assert piped == written.replace("\r\n", "\n")


@pytest.fixture(scope="module")
def pipeline(new_script, replay):
    """Message n starts at n ms, and takes 100 + n ns, then 200. 7 is dropped; 8 never ends."""
    script = new_script()
    for n in range(1, 21):
        script.stamp("rx", n * 10**6, "receive", n, bytes=("u", n))
        script.stamp("rx", n * 10**6 + 100 + n, "decode", n)
        if n == 7:
            script.stamp("tx", n * 10**6 + 150, "queue_full", n, "drop")
        elif n != 8:
            script.stamp("tx", n * 10**6 + 300 + n, "send", n)
    return replay(script)[0]


def test_journeys_and_hops(table, pipeline):
    journeys = {row["id"]: row for row in table(pipeline, "--table", "journeys")}
    assert sorted(journeys) == list(range(1, 21))
    assert (journeys[7]["status"], journeys[7]["drop_reason"]) == ("dropped", "queue_full")
    assert (journeys[8]["status"], journeys[8]["last_stage"]) == ("incomplete", "decode")
    hops = table(pipeline, "--table", "hops")
    for n in set(journeys) - {7, 8}:
        journey = journeys[n]
        assert [journey[key] for key in ["status", "start_ns", "total_ns", "hops", "records"]] == [
            "complete", n * 10**6, 300 + n, 2, 3,
        ]  # fmt: skip
        own = [hop for hop in hops if hop["journey"] == journey["journey"]]
        keys = ["id", "hop", "from_stage", "to_stage", "role", "start_ns", "ns"]
        assert [[hop[key] for key in keys] for hop in own] == [
            [n, 0, "receive", "decode", "rx", n * 10**6, 100 + n],
            [n, 1, "decode", "send", "tx", n * 10**6 + 100 + n, 200],
        ]
    for hop in hops:
        causes = [ns for key, ns in hop.items() if key.endswith("_ns") and key != "start_ns"]
        assert sum(causes) == hop["ns"]


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--since 2ms --until 3ms", [3, 3, 3]),
        ("--since 20000001", [20, 20]),
        ("--worst 2", [20, 20, 20, 19, 19, 19]),
        ("--id 8", [8, 8]),
        ("--table journeys --worst 2 --until 4ms", [4, 3]),
        ("--table hops --since 19ms --from decode", [20]),
        ("--events receive --where bytes>18", [19, 20]),
        ("--streams tx --until 2ms", [1, 2]),
    ],
)
def test_parts_of_a_capture(table, pipeline, flags, ids):
    assert [row["id"] for row in table(pipeline, *flags.split())] == ids


def test_loss_is_told(whylate, table, new_script, replay, tmp_path):
    script = new_script()
    for n in range(5000):
        script.stamp("main", 1000 + n, "tick", n, "note")
    capture, _ = replay(script, WHYLATE_RING_SIZE=16384)
    assert "records were lost" in whylate("export", capture, "-o", tmp_path / "t.csv").stderr
    gap, *kept = table(capture, "--all-records")
    assert (gap["kind"], gap["id"], gap["count"]) == ("loss", None, 5000 - len(kept))
    assert [row["ordinal"] for row in kept] == [row["id"] for row in table(capture)]


def test_ids_that_are_text_stay_text(table, tmp_path):
    (tmp_path / "in.csv").write_text("id,sent_ns,received_ns\nabc,1,5\nx-2,7,9\n")
    assert [row["id"] for row in table(tmp_path / "in.csv")] == ["abc", "abc", "x-2", "x-2"]
    assert [row["id"] for row in table(tmp_path / "in.csv", "--table", "hops")] == ["abc", "x-2"]


def test_a_late_id_that_is_text_is_not_shown_as_a_number(whylate, tmp_path):
    rows = [f"{n},{n * 10**6},{n * 10**6 + 5}\n" for n in range(100_000)]
    (tmp_path / "in.csv").write_text(
        "id,sent_ns,received_ns\n" + "".join(rows) + f"last,{10**11},{10**11 + 5}\n"
    )
    whylate("export", tmp_path / "in.csv", "--window", "1ms", "-o", tmp_path / "t.parquet")
    found = pq.read_table(tmp_path / "t.parquet").slice(199_999, 2).to_pylist()
    assert [(row["id"], row["id_text"]) for row in found] == [(99_999, None), (None, "last")]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [("--since 1h", "nothing is in the window"), ("--id 99", "no journey had this --id")],
)
def test_an_empty_table_has_columns_and_a_reason(whylate, pipeline, tmp_path, flags, reason):
    result = whylate("export", pipeline, "-o", tmp_path / "t.parquet", *flags.split())
    assert reason in result.stderr
    assert pq.read_table(tmp_path / "t.parquet").column_names[:3] == ["time_ns", "event", "id"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o t.xlsx", "implies no format"),
        ("-o t --format arrow", "choose from"),
        ("-o t.csv --table frames", "choose records, journeys or hops"),
        ("-o t.csv --counters x", "--counters does not apply to the format csv"),
        ("-o t.csv --since soon", "--since takes"),
        ("-o t.csv --since 2s --until 1s", "--until is not after --since"),
        ("-o t.csv --worst 0", "--worst takes"),
        ("-o t.csv --table hops --events send", "would take records out of journeys"),
        ("-o t.pftrace --layout flame", "choose journeys or records"),
        ("-o absent/t.csv", "make its directory first"),
        ("-o t.tsv --format chronon-merged", "no clock domains"),
        ("-o /dev/full --format parquet", "No space left on device"),
    ],
)
def test_mistakes_leave_no_file(whylate, pipeline, tmp_path, flags, message):
    assert message in whylate("export", pipeline, *flags.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_the_input_is_not_overwritten(whylate, pipeline, tmp_path):
    whylate("export", pipeline, "-o", tmp_path / "t.csv")
    shutil.copy(tmp_path / "t.csv", tmp_path / "copy")
    result = whylate("export", "t.csv", "-o", "./t.csv", status=2, cwd=tmp_path)
    assert "would replace the input" in result.stderr
    assert (tmp_path / "t.csv").read_bytes() == (tmp_path / "copy").read_bytes()
