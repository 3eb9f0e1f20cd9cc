"""Statistics against Python's own arithmetic on the records that were asked for."""

import csv
import io
import json
import math
import re
import statistics
from collections import Counter
from fractions import Fraction

import pytest
from consume.producer_scripts import Script, cache_script

pytestmark = pytest.mark.sanitized

DECLARED = """\
statistics:
  accesses: {event: l1.*, by: kind, description: Reads and writes}
  misses: {event: l1.miss, by: kind}
  slow: {event: [l1.miss], stream: cpu0.*, where: latency > 100 or who == dma}
  addresses: {event: l1.*, sum: address}
  slackOf: {event: l1.miss, sum: slack, by: who}
  perCache: {event: l1.*, by: stream}
  latency: {event: l1.miss, distribution: latency, buckets: {min: 10, max: 99, width: 20}}
  slack: {event: l1.miss, distribution: slack, by: kind}
  load: {event: l1.miss, distribution: load}
  missRate: {ratio: [misses, accesses]}
  missesPerSecond: {rate: misses}
"""


@pytest.fixture(scope="module")
def run(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("statistics")
    script = cache_script(3000)
    (folder / "declared.yaml").write_text(DECLARED)
    return script.record(build, folder / "run"), folder / "declared.yaml", script.records


def declare(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    return tmp_path / "s.yaml"


def check_distribution(found, values):
    ordered = sorted(values)
    assert found["samples"] == found["total"] == len(values)
    assert found["mean"] == pytest.approx(statistics.fmean(values), rel=1e-12)
    assert found["stdev"] == pytest.approx(statistics.stdev(values), rel=1e-12)
    assert (found["min_value"], found["max_value"]) == (ordered[0], ordered[-1])
    is_whole = isinstance(values[0], int)
    for percent in (50, 90, 99) if is_whole else ():
        assert found[f"p{percent}"] == ordered[math.ceil(len(values) * Fraction(percent, 100)) - 1]
    assert sum(found.get("buckets", {"": len(values)}).values()) == len(values)
    for label, count in found.get("buckets", {}).items():
        if edges := re.fullmatch(r"(-?[\d.]+)-(-?[\d.]+)", label):
            low, high = map(float, edges.groups())
            assert count == sum(low <= value < high + is_whole for value in values), label


def test_declared_statistics_equal_the_truth(whylate, run):
    capture, declared, records = run
    [dump] = whylate.json("stats", capture, "-d", declared)["dumps"]
    found = dump["statistics"]
    misses = [record for record in records if record["event"] == "l1.miss"]
    assert (dump["records"], dump["lost"]) == (len(records), 0)
    assert found["accesses"]["values"] == Counter(record["kind"] for record in records)
    assert list(found["accesses"]["values"]) == ["read", "write", "fetch"]
    assert found["perCache"]["values"] == Counter(record["stream"] for record in records)
    assert found["slow"]["value"] == sum(
        miss["stream"] == "cpu0.l1" and (miss["latency"] > 100 or miss["who"] == "dma")
        for miss in misses
    )
    assert found["slackOf"]["values"] == {
        who: sum(miss["slack"] for miss in misses if miss["who"] == who)
        for who in {miss["who"] for miss in misses}
    }
    for kind, accesses in found["accesses"]["values"].items():
        own = [miss["slack"] for miss in misses if miss["kind"] == kind]
        check_distribution(found["slack"]["values"][kind], own)
        assert found["missRate"]["values"][kind] == pytest.approx(len(own) / accesses)
    assert found["missesPerSecond"]["value"] == pytest.approx(
        len(misses) * 1e9 / records[-1]["time_ns"]
    )
    for name in ("latency", "slack", "load"):
        check_distribution(found[name]["value"], [miss[name] for miss in misses])
    buckets = found["latency"]["value"]["buckets"]
    assert list(buckets) == ["underflows", "10-29", "30-49", "50-69", "70-89", "90-99", "overflows"]
    assert buckets["overflows"] == sum(miss["latency"] > 99 for miss in misses)
    assert 8 < len(found["load"]["value"]["buckets"]) <= 16
    assert found["latency"]["unit"] == "Cycle"


def read_gem5(text):
    """name -> value, for each dump."""
    dumps = re.findall(
        r"\n-{10} Begin Simulation Statistics -{10}\n(.*?)\n"
        r"\n-{10} End Simulation Statistics   -{10}",
        text,
        re.DOTALL,
    )
    return [{row.split()[0]: row.split()[1] for row in dump.splitlines()} for dump in dumps]


def test_the_three_formats_agree_and_sums_are_exact(whylate, run):
    capture, declared, records = run
    [gem5] = read_gem5(whylate("stats", capture, "-d", declared).stdout)
    table = whylate("stats", capture, "-d", declared, "--format", "csv").stdout
    rows = {
        (row["statistic"], row["key"], row["part"]): row["value"]
        for row in csv.DictReader(io.StringIO(table))
    }
    found = whylate.json("stats", capture, "-d", declared)["dumps"][0]["statistics"]
    total = str(sum(record["address"] for record in records))
    assert gem5["addresses"] == rows["addresses", "", ""] == total
    writes = str(found["misses"]["values"]["write"])
    assert gem5["misses::write"] == rows["misses", "write", ""] == writes
    assert gem5["misses::total"] == rows["misses", "", ""] == str(found["misses"]["value"])
    mean = found["slack"]["values"]["read"]["mean"]
    assert (gem5["slack_read::mean"], float(rows["slack", "read", "mean"])) == (f"{mean:.6f}", mean)
    assert gem5["slackOf::cpu_core"] == rows["slackOf", "cpu core", ""]
    assert ("slackOf", "'=SUM(1)", "") in rows


def test_rows_are_spelt_as_gem5_spells_them(whylate, build, tmp_path, data):
    """Replays a vector of a real stats.txt, and compares the lines."""
    theirs = (data / "gem5/stats-modern.txt").read_text().splitlines()
    scalar = next(line for line in theirs if line.startswith("simInsts "))
    prefix = "system.cpu.commitStats0.committedInstType::"
    vector = [line for line in theirs if line.startswith(prefix)]
    vector = vector[: 1 + next(i for i, line in enumerate(vector) if "::total" in line)]
    vector = [line for line in vector if line.split()[1] != "0"]
    labels = [line.split()[0].removeprefix(prefix) for line in vector[:-1]]
    script = Script()
    event = script.event("commit", f"class:enum::{','.join(labels)}", "n:u64:Count")
    other = script.event("insts", "n:u64:Count")
    stream = script.stream("cpu")
    for index, line in enumerate(vector[:-1]):
        script.write(stream, index, event, 0, index, line.split()[1])
    script.write(stream, 1000, other, 0, scalar.split()[1])
    declared = declare(
        tmp_path,
        "statistics:\n"
        "  simInsts: {event: insts, sum: n, description: Number of instructions simulated}\n"
        f"  {prefix[:-2]}:\n"
        "    {event: commit, sum: n, by: class, description: Class of committed instruction.}\n",
    )
    ours = whylate("stats", script.record(build, tmp_path / "run"), "-d", declared).stdout
    assert len(vector) > 5
    assert "\n".join([scalar, *vector]) in ours


def test_without_a_file_every_event_and_field_is_described(whylate, run):
    capture, _, records = run
    found = whylate.json("stats", capture)["dumps"][0]["statistics"]
    misses = [record for record in records if record["event"] == "l1.miss"]
    assert list(found) == sorted(found)
    assert found["l1.miss.count"]["value"] == len(misses)
    assert found["l1.miss.kind"]["values"] == Counter(miss["kind"] for miss in misses)
    for name in ("address", "slack", "load"):
        check_distribution(found[f"l1.miss.{name}"]["value"], [miss[name] for miss in misses])


@pytest.mark.parametrize("reset", [False, True])
def test_periods_divide_the_records(whylate, run, reset):
    capture, declared, records = run
    flags = ["--period", "7us", *(["--reset"] if reset else [])]
    dumps = whylate.json("stats", capture, "-d", declared, *flags)["dumps"]
    assert len(dumps) == records[-1]["time_ns"] // 7000 + 1
    for index, dump in enumerate(dumps):
        start = index * 7000 if reset else 0
        inside = [record for record in records if start <= record["time_ns"] < (index + 1) * 7000]
        assert dump["start_ns"] == start
        assert dump["statistics"]["accesses"]["values"] == Counter(r["kind"] for r in inside)


def test_events_reset_and_dump_and_a_long_silence_is_one_dump(whylate, build, tmp_path):
    script = Script()
    work, warm, done = (script.event(name, kind="note") for name in ("work", "warm", "done"))
    stream = script.stream("unit")
    for time_ns, event in enumerate([work, work, warm, work, work, work, done]):
        script.write(stream, time_ns, event, 0)
    script.write(stream, 10**18, work, 0)
    capture = script.record(build, tmp_path / "run")

    def counts(text):
        declared = declare(tmp_path, text + "statistics: {n: {event: work}}")
        dumps = whylate.json("stats", capture, "-d", declared)["dumps"]
        return [(dump["start_ns"], dump["statistics"]["n"]["value"]) for dump in dumps]

    assert counts("reset_on: warm\ndump_on: done\n") == [(2, 3), (2, 4)]
    assert counts("period: 10ns\nreset: yes\n") == [(0, 5), (10, 0), (10**18, 1)]


def test_loss_is_in_the_dump_and_in_a_warning(whylate, build, tmp_path):
    capture = cache_script(3000).record(build, tmp_path / "run", WHYLATE_RING_SIZE="32K")
    result = whylate("stats", capture, "--json")
    [dump] = json.loads(result.stdout)["dumps"]
    assert dump["lost"] > 0 and dump["records"] + dump["lost"] == 3000
    assert "counts are too low" in result.stderr


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        ("{evnt: l1.miss}", 's.yaml:3: unknown key "evnt"; did you mean "event"?'),
        ("{event: l1.miss, sum: latncy}", 'no field "latncy"; did you mean "latency"?'),
        ("{event: l1.miss, sum: who}", 's.yaml:3: b: field "who" of event l1.miss is text'),
        ("{event: l1.miss, by: load}", "is f64, which is no key"),
        ("{event: l1.miss, where: latency >}", "s.yaml:3: filter"),
        ("{event: l1.miss, where: latency == slow}", "in event l1.miss it is u64"),
        ("{ratio: [frst, first]}", 'no count or sum "frst"; did you mean "first"?'),
        ("{event: a, distribution: x, buckets: {max: 1e9}}", "at most 1,024"),
        ("", "b says nothing to count"),
    ],
)
def test_mistakes_are_named_and_leave_the_old_file(whylate, run, tmp_path, statistic, message):
    declared = declare(tmp_path, f"statistics:\n  first: {{event: l1.hit}}\n  b: {statistic}\n")
    output = tmp_path / "stats.txt"
    output.write_text("earlier")
    assert message in whylate("stats", run[0], "-d", declared, "-o", output, status=2).stderr
    assert output.read_text() == "earlier"


def test_a_name_that_matches_nothing_is_a_warning(whylate, run, tmp_path):
    declared = declare(
        tmp_path, "statistics:\n  a: {event: l1.mis}\n  b: {event: l1.miss, where: kind == wrte}"
    )
    warnings = whylate("stats", run[0], "-d", declared).stderr
    assert 'a: no event matches "l1.mis"; did you mean "l1.miss"?' in warnings
    assert 'b: no chosen event has the label "wrte"' in warnings
