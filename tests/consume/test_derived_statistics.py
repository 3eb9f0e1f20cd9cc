"""Formulas, averages over time and vectors with two keys, against Python's own arithmetic."""

import json
import statistics
from collections import Counter, defaultdict

import pytest
from consume.producer_scripts import cache_script

pytestmark = pytest.mark.sanitized

BASE = """\
statistics:
  all: {event: l1.*, by: kind}
  misses: {event: l1.miss, by: kind}
  grid: {event: l1.*, by: [stream, kind]}
  latency: {event: l1.miss, distribution: latency}
"""


@pytest.fixture(scope="module")
def run(build, tmp_path_factory):
    script = cache_script(2000)
    return script.record(build, tmp_path_factory.mktemp("derived") / "run"), script.records


@pytest.fixture
def stats(whylate, run, tmp_path):
    def with_more(text, *flags, **options):
        (tmp_path / "s.yaml").write_text(BASE + "".join(f"  {line}\n" for line in text))
        return whylate("stats", run[0], "-d", tmp_path / "s.yaml", *flags, **options)

    return with_more


@pytest.fixture
def dumps(stats):
    return lambda text, *flags: json.loads(stats(text, "--json", *flags).stdout)["dumps"]


def test_formulas(dumps, run):
    [dump] = dumps(
        [
            "hitPercent: {formula: 100 * (all - misses) / all}",
            "order: {formula: 20 - 8 / 4 / 2 - -3 * 2}",
            "cost: {formula: 'hitPercent::read * latency::mean + grid::cpu0.l1::write'}",
            "pace: {formula: 'misses::total / whylate.seconds'}",
            "none: {formula: '1 / misses::absent'}",
        ]
    )
    found, records = dump["statistics"], run[1]
    misses = [r for r in records if r["event"] == "l1.miss"]
    every, missed = (Counter(r["kind"] for r in rows) for rows in (records, misses))
    percent = {kind: 100 * (1 - missed[kind] / every[kind]) for kind in every}
    writes = sum(r["stream"] == "cpu0.l1" and r["kind"] == "write" for r in records)
    mean = statistics.fmean(r["latency"] for r in misses)
    assert found["hitPercent"]["values"] == pytest.approx(percent)
    assert found["hitPercent"]["value"] == pytest.approx(100 - 100 * len(misses) / len(records))
    assert found["order"]["value"] == 25
    assert found["cost"]["value"] == pytest.approx(percent["read"] * mean + writes)
    seconds = (dump["end_ns"] - dump["start_ns"]) / 1e9
    assert found["pace"]["value"] == pytest.approx(len(misses) / seconds)
    assert found["none"]["value"] is None


def test_two_keys(dumps, stats, run):
    truth = defaultdict(Counter)
    for record in run[1]:
        truth[record["stream"]][record["kind"]] += 1
    values = dumps([])[0]["statistics"]["grid"]["values"]
    assert values == truth
    assert list(values["cpu0.l1"]) == ["read", "write", "fetch"]
    count = truth["cpu0.l1"]["read"]
    assert ["grid_cpu0.l1::read", str(count)] in [
        r.split()[:2] for r in stats([]).stdout.split("\n")
    ]
    assert f",grid,cpu0.l1::read,,{count}," in stats([], "--format", "csv").stdout


def test_averages_weigh_by_time_and_outlast_a_reset(dumps, run):
    declared = ["held: {event: l1.miss, average: latency, by: stream}"]
    declared += ["lead: {up: l1.hit, down: l1.miss}"]
    records = sorted(run[1], key=lambda r: r["time_ns"])
    period = (records[-1]["time_ns"] - records[0]["time_ns"]) // 3
    found = dumps(declared, "--period", f"{period}ns", "--reset")
    assert len(found) >= 3
    for dump in found:
        start, end = dump["start_ns"], dump["end_ns"]
        levels, areas = Counter(), Counter()
        for record, until in zip(records, [r["time_ns"] for r in records[1:]] + [end], strict=True):
            levels["lead"] += 1 if record["event"] == "l1.hit" else -1
            if record["event"] == "l1.miss":
                levels[record["stream"]] = record["latency"]
            for key, level in levels.items():
                areas[key] += level * max(0, min(until, end) - max(record["time_ns"], start))
        means = {key: area / (end - start) for key, area in areas.items() if area}
        assert dump["statistics"]["lead"]["value"] == pytest.approx(means.pop("lead"))
        assert dump["statistics"]["held"]["values"] == pytest.approx(means)
        assert dump["statistics"]["held"]["value"] == pytest.approx(sum(means.values()))


@pytest.mark.parametrize(
    ("declaration", "told"),
    [
        ("{formula: misses + mises}", 'did you mean "misses"'),
        ("{formula: (1 + 2}", "a ) is missing"),
        ("{formula: 1 + 2)}", "an operator is missing before )"),
        ("{formula: 1 +}", "missing at its end"),
        ("{formula: latency}", "is a distribution"),
        ("{formula: grid / all}", "use one key"),
        ("{formula: x + 1}", "must stand above"),
        ("{formula: '" + "(" * 200 + "'}", "nests too deeply"),
        ("{up: l1.hit}", "up and down go together"),
        ("{event: l1.hit, by: [a, b, c]}", "one key or two"),
        ("{event: l1.miss, sum: latency, average: latency}", "make two statistics"),
    ],
)
def test_mistakes_are_named(stats, declaration, told):
    message = stats([f"x: {declaration}"], status=2).stderr
    assert "s.yaml:6: " in message
    assert told in message
