"""Chains of backpressure in the small models of scenes.c, and in waveforms."""

import json
import re
from collections import Counter

import pytest
from formats.waveforms import write_vcd

pytestmark = pytest.mark.sanitized


@pytest.fixture
def scene(program, tmp_path):
    def run(name, *more):
        program("tests/scenes")(name, tmp_path / "run", *more)
        return tmp_path / "run"

    return run


@pytest.fixture
def message(whylate):
    return lambda run, number: whylate.json("explain", run, "--id", number)["messages"][0]


def cycles_by_cause(message):
    cycles = Counter()
    for hop in message["hops"]:
        for cause in hop["causes"]:
            cycles[cause["cause"]] += cause["ps"] / 250
    return cycles


def path_of(chain):
    return [(step["role"], step["on"]) for step in chain]


@pytest.mark.parametrize("name", ["named", "unnamed", "asking", "credits", "acknowledged"])
def test_one_stall_is_one_incident_with_its_root(whylate, scene, message, name):
    """Transaction 41 reaches the sink at cycle 404, and 47 stops at the first relay at 461."""
    run = scene(name)
    [incident] = whylate.json("summary", run)["incidents"]
    assert (incident["root"]["role"], incident["root"]["cycles"]) == ("dram", 196)
    assert cycles_by_cause(message(run, 41)) == {"in_flight": 4, "backpressure": 196}
    assert cycles_by_cause(message(run, 5)) == {"in_flight": 4}
    last = "refresh" if name == "named" else "r1->dram"
    chain = [("r3", "r3->r2"), ("r2", "r2->r1"), ("r1", "r1->dram"), ("dram", last)]
    assert path_of(message(run, 47)["verdict"]["chain"]) == chain


def test_steps_name_the_transaction_and_not_its_branch(whylate, scene, message):
    """Links carry transaction N as 5000 + N."""
    run = scene("branched")
    chain = message(run, 47)["verdict"]["chain"]
    assert [step["id"] for step in chain] == ["47", "45", "43", "41"]
    queued = message(run, 42)["verdict"]
    assert (queued["behind"], queued["chain"][0]["behind"]) == ("41", "41")
    [incident] = whylate.json("summary", run)["incidents"]
    assert incident["root"]["id"] == "41"


def test_a_wait_for_credits_is_followed_and_called_inferred(whylate, scene, message):
    run = scene("silent")
    [incident] = whylate.json("summary", run)["incidents"]
    assert (incident["root"]["role"], incident["root"]["cycles"]) == ("dram", 196)
    chain = message(run, 47)["verdict"]["chain"]
    assert [(step["role"], step["on"], step["tie"]) for step in chain] == [
        ("r3", "source->r3", None),
        ("r2", "r3->r2", "timing"),
        ("r1", "r2->r1", "timing"),
        ("dram", "r1->dram", "timing"),
    ]
    text = " ".join(whylate("explain", run, "--id", 47).stdout.split())
    assert "That r3 waited for r2 is inferred, as it moved on only just after. So are 2" in text
    for late in whylate.json("explain", run, "--worst", 18)["messages"]:
        assert late["verdict"]["root"]["role"] == "dram", late["id"]


def test_a_wait_for_credits_is_followed_while_the_unit_serves_others(whylate, scene, message):
    run = scene("silent_sharing")
    chain = message(run, 43)["verdict"]["chain"]
    assert [(s["role"], s["cause"]) for s in chain] == [
        ("r1", "arbitration"),
        ("dram", "backpressure"),
    ]
    worst = whylate.json("explain", run, "--worst", 20)["messages"]
    assert {late["verdict"]["root"]["role"] for late in worst} == {"dram"}


def test_a_wait_for_credits_that_never_come(scene, message):
    verdict = message(scene("silent_hang"), 47)["verdict"]
    assert (verdict["root"]["role"], verdict["root"]["tie"]) == ("dram", "timing")


@pytest.mark.parametrize(
    ("name", "ends_at"),
    [("silent_longer", "work"), ("silent_nearly", "edge"), ("silent_owing", "edge")],
)
def test_a_silent_unit_is_the_root_only_if_nothing_else_fits(scene, message, name, ends_at):
    """r1 stalls for much longer than the sink, or a little. Or the sink keeps only the credits."""
    verdict = message(scene(name), 47)["verdict"]
    assert (verdict["root"]["role"], verdict["ends_at"]) == ("r1", ends_at)
    assert verdict["root"].get("output_unknown", False) == (ends_at == "edge")


def test_the_answer_in_words(whylate, scene):
    text = whylate("explain", scene("named"), "--id", 44).stdout
    assert "it was queued at r2->r1 for 169 core cycles (42.2 ns), behind message 43." in text
    assert "At the root, dram, in refresh, did not take from r1->dram for 196 core cycles" in text


def test_a_sources_own_queue_is_followed(scene, message):
    """49 is refused at cycle 480, and 55 is issued behind it at 540."""
    verdict = message(scene("named"), 55)["verdict"]
    assert (verdict["cause"], verdict["root"]["role"]) == ("queued", "dram")
    assert verdict["chain"][0]["behind"] == "54"


def test_a_source_that_sends_now_and_then_is_queued_while_it_is_refused(scene, message):
    """It tries at every fifth edge. 55 is issued at 540, the port has room from 604, and the six
    before it go first."""
    late = message(scene("paced"), 55)
    assert late["verdict"]["root"]["role"] == "dram"
    assert cycles_by_cause(late) == {"queued": 64, "own": 635 - 604, "in_flight": 4}


def test_a_long_queue_in_a_source_is_remembered(scene, message):
    verdict = message(scene("long"), 55)["verdict"]
    assert (verdict["cause"], verdict["root"]["role"]) == ("queued", "dram")


def test_ports_without_delay_keep_their_order(whylate, scene, message):
    run = scene("combinational")
    assert whylate.json("summary", run)["complete"] == 200
    ports = ["source->r3", "r3->r2", "r2->r1", "r1->dram"]
    stages = [f"{port}.{step}" for port in ports for step in ("send", "receive")]
    assert [hop["to"] for hop in message(run, 5)["hops"]] == [*stages, "done"]
    assert message(run, 47)["verdict"]["root"]["role"] == "dram"


def test_any_number_of_links_is_traced(whylate, scene, message):
    run = scene("named", 6000)
    assert whylate.json("summary", run)["complete"] == 200
    late = message(run, 45)
    assert late["hops"][0]["to"] == "port.send"
    assert path_of(late["verdict"]["chain"]) == [
        ("r2", "r2->r1"),
        ("r1", "r1->dram"),
        ("dram", "refresh"),
    ]


def test_a_circle_of_waits_is_a_deadlock(whylate, scene, message):
    run = scene("ring")
    [deadlock] = whylate.json("summary", run)["deadlocks"]
    ring = ["source", "r3", "r2", "r1", "dram"]
    waits = {(a, f"{a}->{b}") for a, b in zip(ring, ring[1:] + ring[:1], strict=True)}
    assert set(path_of(deadlock["members"])) == waits
    assert "The trace ends in a deadlock of 5 links" in whylate("explain", run).stdout
    assert whylate.json("summary", run)["incomplete"] == 10
    assert message(run, 101)["verdict"]["ends_at"] == "deadlock"
    assert "It is caught in a deadlock" in whylate("explain", run, "--id", 101).stdout


def test_a_unit_that_never_takes_again_is_no_deadlock(whylate, scene, message):
    run = scene("hang")
    summary = whylate.json("summary", run)
    assert summary["deadlocks"] == []
    assert [(s["role"], s["cycles"]) for s in summary["standstills"]] == [("dram", 3000 - 404)]
    assert message(run, 46)["verdict"]["root"]["role"] == "dram"
    queued = message(run, 200)
    assert (queued["chain"][0]["cause"], queued["chain"][0]["behind"]) == ("queued", "49")
    assert (queued["chain"][0]["cycles"], queued["root"]["role"]) == (3000 - 1990, "dram")


def test_what_is_left_in_a_fifo_or_before_it_has_a_chain(program, message, tmp_path):
    flags = ["--write-hz", 10**8, "--read-hz", 10**6, "--batches", 2000]
    totals = json.loads(program("examples/cdc")(*flags, "--trace", tmp_path / "run").stdout)
    inside = message(tmp_path / "run", totals["received"] + 5)["verdict"]["chain"][0]
    assert (inside["cause"], inside["open"]) == ("queued", True)
    assert inside["behind"] == str(totals["received"] + 4)
    refused = message(tmp_path / "run", totals["sent"] + 1)
    assert (refused["chain"][0]["on"], refused["root"]["role"]) == ("fifo", "sink")


def test_a_slower_clock_is_the_root_of_a_full_fifo(program, message, tmp_path):
    flags = ["--write-hz", 10**8, "--read-hz", 10**7, "--batches", 2000]
    program("examples/cdc")(*flags, "--trace", tmp_path / "run")
    root = message(tmp_path / "run", 16)["verdict"]["root"]
    assert (root["role"], root["on"], root["at_full_rate"]) == ("sink", "fifo", True)


def test_a_crossing_is_one_row_unless_it_is_slow(program, whylate, tmp_path):
    program("examples/mesh")("--seed", 4, "--stalls", 3, "--trace", tmp_path / "run")
    incidents = whylate.json("summary", tmp_path / "run")["incidents"]
    [bank] = {i["root"]["role"] for i in incidents if i["root"]["role"].startswith("bank")}
    [first] = [i["root"]["id"] for i in incidents if i["root"]["role"] == bank]
    rows = whylate("explain", tmp_path / "run", "--id", first).stdout
    eject = bank.replace("bank", "eject")
    assert f"{eject}.visible → {eject}.read" in rows
    rows = whylate("explain", tmp_path / "run", "--id", 4_000_001).stdout
    assert len(re.findall(r"(\w+)\.write → \1\.consume", rows)) == 1


def stalled(*times, cycles=300):
    return [not any(begin <= cycle < end for begin, end in times) for cycle in range(cycles)]


def test_a_waveforms_stall_is_followed_across_modules_and_clocks(whylate, tmp_path):
    """Each stage's input stalls a little after its output. An unrelated stall is its own."""
    fast = {
        "t.a.in_valid": [1] * 300,
        "t.a.in_ready": stalled((106, 146), (201, 221)),
        "t.a.out_valid": [0] + [1] * 299,
        "t.a.out_ready": stalled((105, 145)),
    }
    fast |= {f"t.x_{s}": fast[f"t.a.out_{s}"] for s in ("valid", "ready")}
    fast |= {f"t.cdc.in_{s}": fast[f"t.a.out_{s}"] for s in ("valid", "ready")}
    slow = {"t.cdc.out_valid": [1] * 150, "t.cdc.out_ready": stalled((50, 70), cycles=150)}
    vcd = write_vcd(tmp_path / "a", {"t.clk_a": (10, fast), "t.clk_b": (20, slow)})
    found = whylate.json("explain", vcd, "--worst", 4)["messages"]
    roots = {(m["first_stage"], m["total_ns"]): m["verdict"]["root"] for m in found}
    far = ("receiver of cdc.out", "cdc.out", 20)
    assert {key: (r["role"], r["on"], r["cycles"]) for key, r in roots.items()} == {
        ("a.in.valid", 400): far,
        ("x.valid", 400): far,
        ("cdc.out.valid", 400): far,
        ("a.in.valid", 200): ("t.a", "a.in", 20),
    }
    assert [i["late"] for i in whylate.json("summary", vcd)["incidents"]] == [3, 1]


def bridged_reads(path, reads, stalled_ready=(0, 0)):
    """Each read is the cycles of its request and response before a bridge, and of those behind."""
    cycles = 800
    signals = {}
    for unit, ask, answer in (("cpu", 0, 1), ("bridge", 2, 3)):
        offered = {read[answer] for read in reads}
        waiting = range(*stalled_ready) if unit == "cpu" else ()
        signals |= {
            f"t.{unit}.m_arvalid": [any(r[ask] == n for r in reads) for n in range(cycles)],
            f"t.{unit}.m_arready": [1] * cycles,
            f"t.{unit}.m_rvalid": [n in offered or n - 1 in waiting for n in range(cycles)],
            f"t.{unit}.m_rready": [n not in waiting for n in range(cycles)],
        }
    vcd = write_vcd(path / "a", {"t.clk": (10, signals)})
    (path / "a.yaml").write_text(
        "find: false\nchannels:\n"
        + "".join(
            f"  {a}_ar: {{valid: {a}.m_arvalid, ready: {a}.m_arready, from: {a}, to: {b}}}\n"
            f"  {a}_r: {{valid: {a}.m_rvalid, ready: {a}.m_rready, from: {b}, to: {a},"
            f" follows: {a}_ar}}\n"
            for a, b in (("cpu", "bridge"), ("bridge", "ram"))
        )
    )
    return vcd, "--signals", path / "a.yaml"


QUICK_READS = [(n, n + 6, n + 1, n + 5) for n in range(10, 400, 10)]


@pytest.mark.parametrize(
    ("behind", "root"), [((501, 699), "ram"), ((501, 505), "bridge"), ((695, 699), "bridge")]
)
def test_a_bridge_is_the_root_only_if_its_slave_was_quick(whylate, tmp_path, behind, root):
    bus = bridged_reads(tmp_path, [*QUICK_READS, (500, 700, *behind)])
    [incident] = whylate.json("summary", *bus)["incidents"]
    verdict = whylate.json("explain", *bus)["messages"][0]["verdict"]
    assert (incident["root"]["role"], verdict["root"]["role"]) == (root, root)
    assert verdict["ends_at"] == "work"


def test_responses_with_gaps_between_them_are_queued(whylate, tmp_path):
    """The first is left from 506 to 700, and valid falls for a cycle before each of the next."""
    slow = [(500 + 10 * n, 700 + 2 * n if n else 506, 501 + 10 * n, 505 + 10 * n) for n in range(4)]
    bus = bridged_reads(tmp_path, QUICK_READS + slow, (506, 700))
    verdicts = [m["verdict"] for m in whylate.json("explain", *bus, "--worst", 4)["messages"]]
    assert [(v["cause"], v["root"]["role"]) for v in verdicts] == [
        ("backpressure", "cpu"),
        *[("queued", "cpu")] * 3,
    ]


def test_a_long_pipeline_does_not_explain_a_stall_before_it(whylate, tmp_path):
    """The memory answers each read after 150 cycles, so one always ends just before the stall."""
    signals = {
        "t.u.in_valid": [1] * 600,
        "t.u.in_ready": stalled((300, 400), cycles=600),
        "t.ask": [n % 4 == 0 and not 300 <= n < 400 for n in range(600)],
    }
    signals["t.answer"] = [0] * 150 + signals["t.ask"][:450]
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    (tmp_path / "a.yaml").write_text(
        "channels:\n"
        "  ask: {valid: ask, from: t.u, to: memory}\n"
        "  answer: {valid: answer, from: memory, to: cpu, follows: ask}\n"
    )
    verdict = whylate.json("explain", vcd, "--signals", tmp_path / "a.yaml")["messages"][0][
        "verdict"
    ]
    assert (verdict["root"]["role"], verdict["ends_at"]) == ("t.u", "work")


@pytest.mark.parametrize(
    ("middle_ready", "far_stall", "root", "ends_at"),
    [
        ((0, 0), (95, 198), "sink", "work"),
        ((100, 200), (95, 198), "sink", "work"),
        ((100, 200), (0, 0), "gate", "edge"),
        ((0, 0), (0, 0), "gate", "work"),
        ((0, 0), (95, 230), "gate", "work"),
    ],
)
def test_a_module_that_offers_only_when_there_is_room(
    whylate, tmp_path, middle_ready, far_stall, root, ends_at
):
    """It counts the FIFO's credits, or looks at its ready."""
    signals = {f"t.{name}_valid": [1] * 300 for name in "ac"}
    signals |= {f"t.{name}": stalled((100, 200)) for name in ("a_ready", "b_valid")}
    signals |= {"t.b_ready": stalled(middle_ready), "t.c_ready": stalled(far_stall)}
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    units = {"a": ("source", "gate"), "b": ("gate", "fifo"), "c": ("fifo", "sink")}
    (tmp_path / "a.yaml").write_text(
        "channels:\n"
        + "".join(
            f"  {n}: {{valid: {n}_valid, ready: {n}_ready, from: {sender}, to: {receiver}}}\n"
            for n, (sender, receiver) in units.items()
        )
    )
    found = whylate.json("explain", vcd, "--signals", tmp_path / "a.yaml", "--worst", 2)
    [verdict] = [
        m["verdict"] for m in found["messages"] if m["first_stage"] == "a.valid" and m["late"]
    ]
    assert (verdict["root"]["role"], verdict["ends_at"]) == (root, ends_at)


def test_a_waveform_that_ends_in_a_deadlock(whylate, tmp_path):
    signals = {f"t.{name}_valid": [1] * 300 for name in "ab"}
    signals |= {"t.a_ready": stalled((100, 300)), "t.b_ready": stalled((101, 300))}
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    (tmp_path / "a.yaml").write_text(
        "channels:\n"
        "  a: {valid: a_valid, ready: a_ready, from: cpu, to: cache}\n"
        "  b: {valid: b_valid, ready: b_ready, from: cache, to: cpu}\n"
    )
    [deadlock] = whylate.json("summary", vcd, "--signals", tmp_path / "a.yaml")["deadlocks"]
    assert set(path_of(deadlock["members"])) == {("cpu", "a"), ("cache", "b")}
    standstills = whylate.json("summary", vcd)["standstills"]
    assert [(s["on"], s["cycles"]) for s in standstills] == [("a", 200), ("b", 199)]
