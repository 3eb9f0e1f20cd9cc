"""Tables are written from known times, in many ways, and must read back as exactly those times."""

import csv
import gzip
import os
import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

pytestmark = pytest.mark.sanitized

SEEDS = int(os.environ.get("WHYLATE_TABLE_SEEDS", "36"))
EPOCH_NS = 1_722_015_960 * 10**9
STAGES = ["send", "decode", "receive"]


def messages(count=40, start_ns=EPOCH_NS, step_ns=1000, seed=1):
    """For each message, the times of its stages, in whole steps. One of them stalls."""
    chance = random.Random(seed)
    rows = []
    for number in range(count):
        time = start_ns + (number * 20_000 + chance.randrange(1, 900)) * step_ns
        hops = [0, chance.randrange(100, 900), chance.randrange(100, 900) + 40_000 * (number == 7)]
        rows.append([time + sum(hops[: i + 1]) * step_ns for i in range(3)])
    return rows


def stamps(rows, names=STAGES):
    return sorted(
        (time, name, str(number))
        for number, row in enumerate(rows)
        for name, time in zip(names, row, strict=True)
        if time is not None
    )


def stamps_in(stream):
    times = [record["ns"] for record in stream["records"]]
    assert times == sorted(times)
    return sorted((record["ns"], record["event"], record["id"]) for record in stream["records"])


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09d}"


def dated(pattern, hours=0):
    zone = timezone(timedelta(hours=hours))
    return lambda ns: datetime.fromtimestamp(ns // 10**9, zone).strftime(
        pattern.replace("%N", f"{ns % 10**9:09d}")
    )


def wide(rows, spell=seconds, delimiter=",", names=STAGES, missing=""):
    lines = [["id", *names, "bytes"]]
    for number, row in enumerate(rows):
        times = [missing if time is None else spell(time) for time in row]
        lines.append([str(number), *times, str(100 + number * 7 % 13)])
    return "".join(delimiter.join(line) + "\n" for line in lines)


def test_edaf_is_read_exactly(read, data):
    path = data / "edaf" / "uplink.csv"
    with open(path) as file:
        rows = list(csv.DictReader(file))
    uses = {}
    expected = []
    for row in rows:
        uses[row["seqno"]] = generation = uses.get(row["seqno"], -1) + 1
        expected += [
            (int(Decimal(text) * 10**9), name, row["seqno"], generation)
            for name, text in row.items()
            if name.endswith(".timestamp") and text
        ]
    stream = read(path)
    columns = [r for r in stream["records"] if r["event"] in rows[0]]
    found = [(r["ns"], r["event"], r["id"], r["generation"]) for r in columns]
    assert sorted(found) == sorted(expected)
    assert stream["warnings"] == []
    gtp = next(record for record in stream["records"] if record["event"] == "gtp.out.timestamp")
    assert gtp["fields"] == {"gtp.out.length": 128, "gtp.out.sn": 1}


SPELLINGS = {
    "seconds": seconds,
    "nanoseconds": str,
    "microseconds": lambda ns: str(ns // 1000),
    "milliseconds": lambda ns: f"{Decimal(ns) / 10**6}",
    "scientific": lambda ns: f"{Decimal(ns) / 10**9:E}",
    "grouped": lambda ns: f'"{Decimal(ns) / 10**9:,}"',
    "with unit": lambda ns: f"{ns // 1000} µs",
    "guarded": lambda ns: f'="{ns}"',
    "iso": dated("%Y-%m-%dT%H:%M:%S.%NZ"),
    "iso with offset": dated("%Y-%m-%d %H:%M:%S.%N%z", hours=-7),
    "day first": dated("%d/%m/%Y %H:%M:%S.%N"),
    "month first": dated("%m/%d/%Y %I:%M:%S.%N %p"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_in_any_spelling(read, save, spelling):
    path = save(wide(messages(), SPELLINGS[spelling]))
    if spelling == "microseconds":  # which may as well be an uptime, but for the file's date
        os.utime(path, (1_722_016_000, 1_722_016_000))
    stream = read(path)
    assert stamps_in(stream) == stamps(messages())
    assert stream["warnings"] == []


def german(text):
    return text.replace(",", ";").replace(".", ",")


SAVINGS = {
    "excel": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "utf-16 tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "german": german,
    "german with title": lambda text: "Lauf 3, Uplink\nDatum;26.07.2024\n\n" + german(text),
    "titles": lambda text: "Latency run,,,,\nseed,5,,,\n,,,,\n" + text,
    "comments": lambda text: "# a, b, c, d, e, f\n" * 300 + text + "# end\n",
    "numpy": lambda text: "# " + text.replace(",", " "),
    "aligned": lambda text: "Results of the uplink run on Friday\n" + text.replace(",", "    "),
    "markdown": lambda text: "".join(
        f"| {line.replace(',', ' | ')} |\n" + "|---|---|---|---|---|\n" * line.startswith("id")
        for line in text.splitlines()
    ),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,,,\n\n"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "joined files": lambda text: text.replace("\n20,", "\nid,send,decode,receive,bytes\n20,"),
    "units row": lambda text: text.replace("bytes\n", "bytes\n,[s],[s],[s],\n"),
    "no last line end": str.rstrip,
    "descending": lambda text: "\n".join(text.splitlines()[:1] + text.splitlines()[:0:-1]),
    "float ids": lambda text: text.replace(",17", ".0,17", 1),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_ways_of_saving(read, save, saving):
    stream = read(save(SAVINGS[saving](wide(messages()))))
    assert stamps_in(stream) == stamps(messages())
    assert stream["warnings"] == []


@pytest.mark.parametrize("missing", ["", "NaN", "NULL", "-", "0", "-1"])
@pytest.mark.parametrize("start_ns", [0, EPOCH_NS])
def test_a_stage_that_was_never_reached(read, save, missing, start_ns):
    rows = messages(start_ns=start_ns)
    rows[0][2] = rows[9][1] = rows[9][2] = None
    names = ["send_ns", "decode_ns", "receive_ns"]
    stream = read(save(wide(rows, str, names=names, missing=missing)))
    assert stamps_in(stream) == stamps(rows, names)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_times_are_told_from_other_numbers(read, save, seed):
    """Random column orders, row orders, lengths and origins, with names that help or do not."""
    chance = random.Random(seed)
    start_ns = [0, 566 * 10**9, EPOCH_NS][seed % 3]
    rows = messages(chance.choice([10, 60, 700]), start_ns, seed=seed)
    names = [STAGES, ["t_in", "t_mid", "t_out"], ["tx (ns)", "fft (ns)", "rx (ns)"]][seed // 3 % 3]
    columns = {name: [row[i] for row in rows] for i, name in enumerate(names)}
    columns["seq"] = range(len(rows))
    columns["latency_ns"] = [row[2] - row[0] for row in rows]
    columns["decode_time"] = [row[1] - row[0] for row in rows]
    columns["mcs"] = [chance.randrange(28) for _ in rows]
    columns["buffer"] = [1931185666 + chance.randrange(9) for _ in rows]
    columns["payload"] = [1400] * len(rows)
    order = chance.sample(list(columns), len(columns))
    lines = [",".join(str(columns[name][i]) for name in order) for i in range(len(rows))]
    if seed % 4 == 0 and start_ns:
        chance.shuffle(lines)
    stream = read(save("\n".join([",".join(order), *lines, ""])))
    assert stamps_in(stream) == stamps(rows, names)


@pytest.mark.parametrize("header", ["time,stage,id", "t,what,packet", "a,b,c"])
@pytest.mark.parametrize("key", [lambda s: s[0], lambda s: s[1], lambda s: -s[0]])
def test_a_long_table_in_any_order(read, save, header, key):
    expected = stamps(messages(1500))
    lines = [f"{seconds(ns)},{stage},{number}\n" for ns, stage, number in sorted(expected, key=key)]
    assert stamps_in(read(save(header + "\n" + "".join(lines)))) == expected


def test_spans_text_ids_and_threads(read, save):
    text = "trace_id,name,start_us,end_us,thread\nab,parse,10,15,io\nab,run,20,90,w\n"
    text += "007,parse,30,31,io\n"
    found = [(r["ns"], r["event"], r["id"], r["role"]) for r in read(save(text))["records"]]
    assert found == [
        (10_000, "parse.start_us", "ab", "io"),
        (15_000, "parse.end_us", "ab", "io"),
        (20_000, "run.start_us", "ab", "w"),
        (30_000, "parse.start_us", "007", "io"),
        (31_000, "parse.end_us", "007", "io"),
        (90_000, "run.end_us", "ab", "w"),
    ]


def test_other_columns_are_fields_and_empty_cells_are_not_zero(read, save):
    text = "id,in_ms,out_ms,snr,cell,out_bytes\n1,1,2,-0.1,a,18446744073709551615\n2,5,6,,007,\n"
    assert [record["fields"] for record in read(save(text))["records"]] == [
        {"snr": -0.1, "cell": "a"},
        {"out_bytes": 2**64 - 1},
        {"cell": "007"},
        {},
    ]


def test_a_column_that_is_first_filled_late(read, save):
    rows = messages(5000)
    for row in rows[:-1]:
        row[1] = None
    assert stamps_in(read(save(wide(rows)))) == stamps(rows)


def test_ties_follow_the_usual_order(read, save):
    text = "id,out_ms,in_ms\n1,12,10\n2,20,20\n3,33,30\n"
    assert [record["event"] for record in read(save(text))["records"]] == ["in_ms", "out_ms"] * 3


def test_repeated_ids_are_generations(read, save):
    text = "id,in_ms,out_ms\n1,10,99\n2,20,99\n1,30,40\n,50,60\n"
    starts = [r for r in read(save(text))["records"] if r["event"] == "in_ms"]
    assert [(r["id"], r["generation"]) for r in starts] == [
        ("1", 0),
        ("2", 0),
        ("1", 1),
        ("row-4", 0),
    ]


@pytest.mark.parametrize(
    ("text", "hops"),
    [
        ("sent,got\n23:59:58.5,23:59:59.5\n23:59:59.5,00:00:01\n", [10**9, 15 * 10**8]),
        ("in_ms,out_ms\n-5,-2.5\n-2,3\n", [2_500_000, 5_000_000]),
        ("in_s,out_ms\n1,1002\n2,2003\n", [2_000_000, 3_000_000]),
        ("in_ms;out_ms\n1,250;2,500\n", [1_250_000]),
        ("in_ms;out_ms\n1.000;1.002,5\n", [2_500_000]),
        ("in,out\n01/02/2024 10:00:00,01/02/2024 10:00:02\n", [2 * 10**9]),
        ("in_ns,out_ns\n9223372036854775807,9223372036854775809\n", [2]),
        ("1722015960.5,1722015960.75\n1722015961.5,1722015962\n", [25 * 10**7, 5 * 10**8]),
        ('"in_s" "out_s"\n"1" 1.5 2\n"2" 3 4\n', [5 * 10**8, 10**9]),
        ("id,ordered,shipped\n1,2024-01-05,2024-01-07\n", [2 * 86400 * 10**9]),
        ("request,response,deadline\n1722015960.1,1722015960.3,1722015960.6\n", [2 * 10**8]),
        ("in_ms,out_ms\n10 ms,12 ms\n20,0.023 s\n30 ms,31 ms\n", [2 * 10**6, 3 * 10**6, 10**6]),
        ("in_ns,out_ns\n999999000,1000001000\n", [2000]),
        ("in_ms,out_ms\n1500 ms,1502\n", [2 * 10**6]),
        ("id,send_ms,done_ms\n1,0,7\n2,0,3\n", [7_000_000, 3_000_000]),
    ],
)
def test_small_tables(read, save, text, hops):
    stream = read(save(text))
    times = {}
    for record in stream["records"]:
        times.setdefault(record["id"], []).append(record["ns"])
    assert [end - start for start, end in times.values()] == hops
    assert stream["warnings"] == []


@pytest.mark.parametrize(
    ("text", "cause", "flags", "hop_ns"),
    [
        ('a_ms,b_ms\n"1,250","2,500"\n', 'line 2 has "1,250"', {"decimal_mark": "point"}, 125e7),
        (
            "a,b\n01/02/2024 23:59:59,02/02/2024 00:00:00\n",
            "--date-order",
            {"date_order": "dmy"},
            1e9,
        ),
        ("t_ms,stage,x,y\n1,a,5,7\n3,b,5,2\n9,a,4,4\n", "--id-column", {"id_column": "X"}, 2e6),
        ("size,count\n5,7\n", "no column looks like a time", {"time_columns": "1,c*"}, 2),
    ],
)
def test_doubt_is_named_and_a_flag_settles_it(read, save, text, cause, flags, hop_ns):
    assert cause in read(save(text), status=2)
    first, second = read(save(text), **flags)["records"][:2]
    assert second["ns"] - first["ns"] == hop_ns


def test_an_unknown_unit_is_said(read, save):
    path = save("id,send,receive\n1,10,12\n2,20,25\n")
    assert "--time-unit" in read(path)["warnings"][0]
    stream = read(path, time_unit="ms")
    assert [record["ns"] // 10**6 for record in stream["records"]] == [10, 12, 20, 25]
    assert stream["warnings"] == []
    assert 'try "receive"' in read(path, id_column="recieve", status=2)


@pytest.mark.parametrize(
    ("ending", "warning"),
    [
        ("40,1722015961.0,17220", "line 42 is cut short"),
        ("Total,68880638400,68880638401,68880638402,9\n", "line 42 is a total"),
        ("40,1722015961.0,1,2,3,4\n", "line 42 has more cells"),
        ("40,soon,,,1\n", 'line 42 has "soon" under "send"'),
    ],
)
def test_damage_is_reported_and_the_rest_is_used(read, save, ending, warning):
    stream = read(save(wide(messages()) + ending))
    assert stamps_in(stream) == stamps(messages())
    assert warning in stream["warnings"][0]
    assert stream["lines_skipped"] == "1"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("in_ms,out_ms\n10,8\n20,25\n30,33\n", "1 of its rows, first in line 2"),
        ("in_ns;out_ns\n1.000;2.500\n", "--decimal-mark comma"),
        ("in,out\n45498.25,45498.5\n", "days for a spreadsheet"),
        ("id,in,out\n1,1.72202E+12,1.72202E+12\n", "rounded to a few digits"),
    ],
)
def test_a_likely_misreading_is_warned_of(read, save, text, warning):
    assert warning in read(save(text))["warnings"][0]


def test_serial_dates(read, save):
    first, second = read(save("in,out\n45498.25,45498.5\n"), time_unit="days")["records"]
    assert second["ns"] - first["ns"] == 6 * 3600 * 10**9


@pytest.mark.parametrize(
    "name",
    [
        "edaf/uplink.csv",
        "latrec/b_full_path/rings",
        "gem5/o3pipeview-riscv.out",
        "chrome/flow_simple.json",
    ],
)
def test_an_export_reads_back(read, whylate, data, tmp_path, name):
    whylate("export", data / name, "--all-records", "--format", "csv", "-o", tmp_path / "out.csv")
    keys = ["ns", "event", "id", "generation", "kind", "place", "space", "child_space", "role"]
    original, again = (
        [[record[key] for key in keys] for record in read(path)["records"] if record["kind"] < 8]
        for path in (data / name, tmp_path / "out.csv")
    )
    assert again == original
    assert original


def test_exported_loss_and_switches_read_back(read, request):
    *_, link, loss, switch = read(request.path.parent / "seeds" / "export.csv")["records"]
    assert link["fields"] == {"child": 2}
    assert loss["fields"] == {"count": 3, "until_ns": 9}
    assert switch["fields"] == {"state": 2, "cpu": 0, "faults": 0, "other": "sh"}


@pytest.mark.parametrize(
    ("pattern", "hours"),
    [
        ("%Y%m%dT%H%M%S.%NZ", 0),
        ("%Y%m%d-%H:%M:%S.%N", 0),
        ("%Y-%m-%d %H:%M:%S.%N +0530 IST m=+0.25", 5.5),
        ("%Y-%m-%dT%H:%M:%S.%N+02:00[Europe/Paris]", 2),
        ('"%b %d, %Y %H:%M:%S.%N PDT"', -7),
    ],
)
def test_dates_as_tools_dress_them(pattern, hours, read, save):
    rows = messages()
    assert stamps_in(read(save(wide(rows, dated(pattern, hours))))) == stamps(rows)


def test_picoseconds_and_elapsed_days(read, save):
    rows = messages(start_ns=0)
    names = [f"{name}_ps" for name in STAGES]
    assert stamps_in(read(save(wide(rows, "{}000".format, names=names)))) == stamps(rows, names)
    assert stamps_in(read(save(wide(rows, dated("0 days %H:%M:%S.%N"))))) == stamps(rows)


@pytest.mark.parametrize(("unit", "unit_ns"), [("nanosec", 1), ("usec", 1000), ("ms", 10**6)])
def test_seconds_and_their_fraction_in_two_columns(unit, unit_ns, read, save):
    rows = messages(start_ns=EPOCH_NS + 700 * 10**6, step_ns=max(unit_ns, 1000))
    names = [f"{name}.sec,{name}.{unit}" for name in STAGES]
    text = wide(rows, lambda ns: f"{ns // 10**9},{ns % 10**9 // unit_ns}", names=names)
    assert stamps_in(read(save(text))) == stamps(rows, [f"{name}.sec" for name in STAGES])


def test_a_duration_stands_for_an_end(read, save):
    rows = messages()
    lines = [f"{n},{seconds(a)},{(c - a) // 1000}\n" for n, (a, _, c) in enumerate(rows)]
    expected = stamps([[a, c] for a, _, c in rows], ["time", "end"])
    assert stamps_in(read(save("id,time,latency_us\n" + "".join(lines)))) == expected
    lines = [
        f"{n},{name},{seconds(start)},{end - start}\n"
        for n, (a, b, c) in enumerate(rows)
        for name, start, end in (("tx", a, b), ("rx", b, c))
    ]
    names = ["tx.start", "tx.end", "rx.start", "rx.end"]
    expected = stamps([[a, b, b, c] for a, b, c in rows], names)
    assert stamps_in(read(save("id,span,start,duration_ns\n" + "".join(lines)))) == expected


def test_a_transposed_table_gets_a_warning(whylate, save):
    columns = zip(STAGES, zip(*messages(), strict=True), strict=True)
    text = "".join(",".join([name, *map(seconds, times)]) + "\n" for name, times in columns)
    assert "transposed" in whylate("info", save(text)).stderr


def test_a_stage_that_is_spelt_in_two_ways_gets_a_warning(whylate, save):
    lines = [f"{seconds(time)},{name},{id}\n" for time, name, id in stamps(messages())]
    text = "time,stage,id\n" + "".join(lines).replace("decode", "Decode", 1)
    assert '"Decode" and "decode"' in whylate("info", save(text)).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_names_and_labels_in_any_encoding(read, save, encoding):
    text = "id,Übergabe [µs],Ende [µs],Preis\n1,10,12,5 €\n"
    first, second = read(save(text.encode(encoding)))["records"]
    assert (first["event"], first["fields"]) == ("Übergabe [µs]", {"Preis": "5 €"})
    assert second["ns"] - first["ns"] == 2000


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("offset", [65_532, 65_535, 65_536, 131_071, 200_000])
def test_the_encoding_is_told_however_late_it_shows(read, save, encoding, offset):
    head = "id,took_ms,label\n" + "".join(f"{n},5,{'x' * 900}\n" for n in range(offset // 910))
    text = (head + "998,5,").ljust(offset - len("\n999,5,"), "x") + "\n999,5,€ café\n"
    assert read(save(text.encode(encoding)))["records"][-2]["fields"] == {"label": "€ café"}


def test_windows_1252_that_begins_like_utf_8(read, save):
    path = save("took_ms,label\n5,café…\n".encode("cp1252"))
    assert read(path)["records"][0]["fields"] == {"label": "café…"}


@pytest.mark.parametrize("head", [b"PK\3\4", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"])
def test_a_workbook_is_named(read, save, head):
    assert "save its table as CSV" in read(save(head + bytes(600)), status=2)
