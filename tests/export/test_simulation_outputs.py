"""A simulation's Perfetto trace and Chronon logs, against an oracle, afterwards and as it runs."""

import itertools
import json
from collections import defaultdict
from fractions import Fraction

import pytest
from export.fifo_oracle import fifo_events

pytestmark = pytest.mark.sanitized

# write_hz, read_hz, read_phase_ps, depth, stages, batches
PUBLISHED = (914_000_000, 1_326_000_000, 137, 16, 2, 8000)
COLLISIONS = (4_000_000_000, 4_000_000_000, 0, 4, 2, 400)
UNEVEN = (9_000_000_000, 7_000_000_000, 137, 2, 3, 900)
UNITS = {"write": (1, "source"), "read": (2, "sink")}
SLICES = """select ts, track.name, extract_arg(arg_set_id, 'debug.domain_id'),
                   extract_arg(arg_set_id, 'debug.local_cycle'), slice.name,
                   extract_arg(arg_set_id, 'debug.phase'), extract_arg(arg_set_id, 'debug.id'),
                   extract_arg(arg_set_id, 'debug.ordinal')
            from slice join track on track_id = track.id order by slice.id"""


def in_exact_order(shape, by_domain=False):
    """Pairs of an event and its ordinal. Ties go by the unit's name, or by its domain."""
    counters = defaultdict(itertools.count)
    numbered = [(event, next(counters[event.side])) for event in fifo_events(*shape)]
    tie = 0 if by_domain else 1
    return sorted(numbered, key=lambda e: (e[0].time, e[0].phase, UNITS[e[0].side][tie], e[1]))


def assert_trace_holds(sql, events):
    expected = [
        (e.ns, *UNITS[e.side][::-1], e.cycle, f"fifo.{e.name}", e.phase, e.transaction, ordinal)
        for e, ordinal in events
    ]
    assert sql(SLICES) == expected
    steps = defaultdict(list)
    for index, (event, _) in enumerate(events):
        if event.transaction:
            steps[event.transaction].append(index)
    arrows = [pair for chain in steps.values() for pair in itertools.pairwise(chain)]
    assert sorted(sql("select slice_out, slice_in from flow")) == sorted(arrows)


def table_of(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def words(*cells):
    return [str(cell) for cell in cells]


@pytest.fixture(scope="module")
def simulate(program, tmp_path_factory):
    def run(shape, *more):
        capture = tmp_path_factory.mktemp("cdc") / "run"
        flags = ["--write-hz", "--read-hz", "--read-phase-ps", "--depth", "--stages", "--batches"]
        settings = itertools.chain(*zip(flags, shape, strict=True))
        program("examples/cdc")(*settings, *more, "--trace", capture)
        return capture

    return run


@pytest.fixture(scope="module")
def published(simulate):
    return simulate(PUBLISHED)


@pytest.mark.parametrize("shape", [COLLISIONS, UNEVEN])
def test_times_and_flows_within_one_nanosecond(whylate, simulate, trace_processor, tmp_path, shape):
    whylate("export", simulate(shape), "--checkpoint", 100, "-o", tmp_path / "t.pftrace")
    sql = trace_processor.load(tmp_path / "t.pftrace")
    assert_trace_holds(sql, in_exact_order(shape))
    # The case is worth its name only if arrows between the domains fall inside a nanosecond.
    assert sql(
        "select count(*) > 10 from flow join slice a on slice_out = a.id "
        "join slice b on slice_in = b.id where a.ts = b.ts and a.track_id != b.track_id"
    ) == [(1,)]


@pytest.mark.parametrize(
    ("flags", "filling", "told"),
    [("", b"", "cut short"), ("", b"\0", "damaged"), ("--no-compression", b"", "cut short")],
)
def test_a_torn_trace_gives_its_prefix(
    whylate, published, trace_processor, tmp_path, flags, filling, told
):
    paths = [tmp_path / f"{name}.pftrace" for name in ["whole", "torn", "kept"]]
    whylate("export", published, "--checkpoint", 1000, "-o", paths[0], *flags.split())
    whole = paths[0].read_bytes()
    cut = len(whole) // (7 if flags else 3)
    paths[1].write_bytes(whole[:cut] + filling * (len(whole) - cut))
    assert told in whylate("recover", paths[1], "-o", paths[2]).stderr
    assert whole.startswith(paths[2].read_bytes())
    sql = trace_processor.load(paths[2])
    [(count,)] = sql("select count(*) from slice")
    events = in_exact_order(PUBLISHED)
    assert len(events) / 8 < count < len(events) / 2
    assert_trace_holds(sql, events[:count])


def test_recovery_of_whole_files_and_of_others(whylate, published, tmp_path):
    trace, kept = tmp_path / "t.pftrace", tmp_path / "kept"
    whylate("export", published, "-o", trace)
    assert "no torn packet" in whylate("recover", trace, "-o", kept).stderr
    assert kept.read_bytes() == trace.read_bytes()
    trace.write_bytes(kept.read_bytes()[:100])
    whylate("recover", trace, "-o", kept)
    assert kept.read_bytes() == b""
    trace.write_text("time,id\n")
    assert "not begin as a Perfetto" in whylate("recover", trace, "-o", kept, status=2).stderr


@pytest.mark.parametrize("shape", [COLLISIONS, UNEVEN])
def test_merged_log(whylate, simulate, tmp_path, shape):
    whylate("export", simulate(shape), "--format", "chronon-merged", "-o", tmp_path / "m.tsv")
    header, *rows = table_of(tmp_path / "m.tsv")
    assert " ".join(header) == (
        "time_num time_den ts domain_id unit local_cycle event phase transaction_id fifo_id value "
        "ordinal"
    )
    assert rows == [
        words(*e.time.as_integer_ratio(), e.ns, *UNITS[e.side], e.cycle, f"fifo.{e.name}")
        + words(e.phase, e.transaction, 1, e.value, ordinal)
        for e, ordinal in in_exact_order(shape, by_domain=True)
    ]


def test_chronon_directory(whylate, simulate, trace_processor, tmp_path):
    capture = simulate(UNEVEN)
    whylate("export", capture, "--format", "chronon", "--timeline", "-o", tmp_path)
    manifest = json.loads((tmp_path / "clock-manifest.json").read_text())
    units = {stream["unit"]: stream for stream in manifest["streams"]}
    events = in_exact_order(UNEVEN)
    for domain in manifest["domains"]:
        side = domain["name"]
        first, header, *rows = table_of(tmp_path / f"text-domain-{side}.log")
        assert first[0].startswith(f"# run=run domain={domain['id']} clock-manifest.json")
        assert " ".join(header) == (
            "# local_cycle unit_id event phase transaction_id fifo_id value ordinal"
        )
        unit = units[UNITS[side][1]]
        assert unit["domain_id"] == domain["id"] == UNITS[side][0]
        own = [(e, ordinal) for e, ordinal in events if e.side == side]
        assert rows == [
            words(e.cycle, unit["unit_id"], f"fifo.{e.name}", e.phase, e.transaction, 1, e.value, n)
            for e, n in own
        ]
        period, phase = (
            Fraction(domain[f"{k}_num"], domain[f"{k}_den"]) for k in ["period", "phase"]
        )
        assert all(phase + e.cycle * period == e.time for e, _ in own)
    assert len(manifest["domains"]) == 2 and manifest["lossless"]
    codes = [manifest["events"][code] for code in ["1", "7", "256", "257"]]
    assert codes == ["fifo.write", "fifo.empty", "user", "fifo.refused"]
    stats = json.loads((tmp_path / "clock-stats.json").read_text())
    assert (stats["events"], stats["dropped_events"], len(stats)) == (len(events), 0, 15)
    assert_trace_holds(trace_processor.load(tmp_path / "timeline.pftrace"), events)
    again = whylate("export", capture, "--format", "chronon", "-o", tmp_path, status=2)
    assert "name a new or empty directory" in again.stderr


def test_several_fifos_and_loss_survive_a_round_trip(whylate, simulate, tmp_path):
    capture = simulate(PUBLISHED, "--pairs", 2, "--lossy", "--ring-bytes", 4096)
    logs = tmp_path / "logs"
    whylate("export", capture, "--format", "chronon", "-o", logs)
    info = whylate.json("info", capture)
    stats = json.loads((logs / "clock-stats.json").read_text())
    assert (stats["events"], stats["dropped_events"]) == (info["records"], info["lost"])
    assert not json.loads((logs / "clock-manifest.json").read_text())["lossless"]
    direct, by_logs = (
        whylate("export", source, "--format", "chronon-merged", "-o", "-").stdout
        for source in [capture, logs]
    )
    assert direct == by_logs
    assert {line.split("\t")[9] for line in direct.splitlines()[1:]} == {"1", "2"}


def test_exports_during_the_run_equal_those_afterwards(
    whylate, program, published, trace_processor, tmp_path
):
    names = {"chronon": "logs", "chronon-merged": "m.tsv", "perfetto": "t.pftrace"}
    live, after = tmp_path / "live", tmp_path / "after"
    for folder in [live, after]:
        folder.mkdir()
    outputs = itertools.chain(*names.items())
    result = program("examples/stream_trace")(PUBLISHED[-1], "run", *outputs, cwd=live)
    assert result.stdout == program("examples/cdc")("--batches", PUBLISHED[-1]).stdout
    for format in ["chronon", "chronon-merged"]:
        whylate("export", published, "--format", format, "-o", after / names[format])
    for name in ["m.tsv", "logs/text-domain-read.log", "logs/clock-manifest.json"]:
        assert (live / name).read_text() == (after / name).read_text()
    assert_trace_holds(trace_processor.load(live / "t.pftrace"), in_exact_order(PUBLISHED))


def test_a_failed_export_frees_the_simulation(program, tmp_path):
    result = program("examples/stream_trace")(
        200_000, tmp_path / "run", "perfetto", "/dev/full", status=2
    )
    assert "No space left on device" in result.stderr
    assert json.loads(result.stdout)["sent"] > 0
