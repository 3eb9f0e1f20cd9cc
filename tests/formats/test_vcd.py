"""Waveforms: finding handshakes, sampling them, and joining responses to requests."""

import random
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from formats.crossbars import crossbar
from formats.test_saved import WAYS
from formats.waveforms import handshake, write_vcd

pytestmark = pytest.mark.sanitized
SIM = Path(__file__).parents[1] / "sim"


@pytest.fixture
def transfers(records):
    """For each channel, its transfers."""

    def by_channel(*arguments):
        found = defaultdict(list)
        for record in records(*arguments):
            if record["event"].endswith(".transfer"):
                found[record["event"].removesuffix(".transfer").removesuffix(".beat")] += [record]
        return found

    return by_channel


def timing(found, period):
    return [(r["time_ns"] // period - 1 - r["stall_cycles"], r["stall_cycles"]) for r in found]


def pulses(cycles, *at):
    return [cycle in at for cycle in range(cycles)]


def test_the_published_waveforms(data, transfers, counts):
    def tally(name):
        found = transfers(data / "waveforms" / name)
        return {key: (len(rs), max(r["stall_cycles"] for r in rs)) for key, rs in found.items()}

    axi = {"ar": (78, 2), "aw": (158, 2), "b": (158, 0), "r": (126, 0), "w": (308, 1)}
    assert tally("axi-ram.vcd") == {f"s_axi.{part}": truth for part, truth in axi.items()}
    assert counts(data / "waveforms/axi-ram.vcd") == (78 + 158 + 308, 0, 0)
    lite = {"ar": 213, "r": 213, "aw": 82, "w": 82, "b": 82}
    truth = {f"mem_axi_{part}": (count, 0) for part, count in lite.items()}
    assert tally("picorv32.vcd") == truth | {"uut.mem": (295, 1)}


@pytest.mark.parametrize(
    ("valid", "ready", "name"),
    [
        ("out_valid", "out_ready", "out"),
        ("M_AXIS_TVALID", "M_AXIS_TREADY", "M_AXIS"),
        ("io_enq_valid", "io_enq_ready", "io_enq"),
        ("req_vld_i", "req_rdy_o", "req_i"),
        ("i_valid", "o_ready", "i"),
        ("dataValid", "dataReady", "data"),
        ("r_val", "r_rdy", "r"),
        ("valid", "ready", "tb"),
    ],
)
def test_pairs_are_found_by_name(tmp_path, transfers, valid, ready, name):
    valids, readies, truth = handshake(random.Random(name), 300)
    signals = {f"tb.{valid}": valids, f"tb.{ready}": readies}
    [(found_name, found)] = transfers(write_vcd(tmp_path / "a", {"tb.clk": (10, signals)})).items()
    assert (found_name, timing(found, 10)) == (name, truth)


@pytest.mark.parametrize("partner", ["ready_in", "ready_out"])
def test_the_protocol_tells_which_ready_is_meant(tmp_path, transfers, partner):
    valid, ready, truth = handshake(random.Random(1), 300)
    other = handshake(random.Random(2), 300)[1]
    signals = {"t.ready_in": other, "t.ready_out": other, "t.valid_in": valid}
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals | {f"t.{partner}": ready})})
    assert timing(transfers(vcd)["in"], 10) == truth


@pytest.mark.parametrize(
    ("clocks", "delay"), [(["clk_x", "clk_y", "clk_z"], 0), (["a_clk", "b_clk", "c_clk"], 1)]
)
def test_each_channel_gets_its_own_clock(tmp_path, whylate, transfers, clocks, delay):
    """By their edges, although one is another's half; or, where outputs lag, by their names."""
    domains, truth = {}, {}
    for clock, name, period in zip(clocks, "abc", [10, 20, 14], strict=True):
        valid, ready, truth[name] = handshake(random.Random(period), 4200 // period)
        domains[f"t.{clock}"] = period, {f"t.{name}_valid": valid, f"t.{name}_ready": ready}
    vcd = write_vcd(tmp_path / "a", domains, delay=delay)
    found = transfers(vcd)
    assert [timing(found[n], p) for n, p in zip("abc", [10, 20, 14], strict=True)] == [
        truth[name] for name in "abc"
    ]
    assert whylate("summary", vcd).stderr == ""


def test_copies_are_one_channel_and_twins_are_two(tmp_path, transfers):
    valid, ready, truth = handshake(random.Random(3), 100)
    names = ["t.a_", "t.b_", "t.u.in_"]
    signals = {f"{n}valid": valid for n in names} | {f"{n}ready": ready for n in names}
    found = transfers(write_vcd(tmp_path / "a", {"t.strobe": (10, signals)}))
    assert {name: timing(rs, 10) for name, rs in found.items()} == {"a": truth, "b": truth}


def test_a_vector_of_valids_is_a_channel_for_each_bit(tmp_path, transfers):
    lanes = [handshake(random.Random(lane), 100) for lane in range(2)]
    valid, ready = (
        [a + 2 * b for a, b in zip(lanes[0][i], lanes[1][i], strict=True)] for i in (0, 1)
    )
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, {"t.s_valid:2": valid, "t.s_ready:2": ready})})
    assert [timing(transfers(vcd)[f"s[{n}]"], 10) for n in (0, 1)] == [lanes[0][2], lanes[1][2]]


def test_a_fifo_on_an_axi_channel_is_no_second_channel(tmp_path, whylate):
    valid, ready, _ = handshake(random.Random(3), 200)
    signals = {
        "t.ram.s_axi_arvalid": valid,
        "t.ram.s_axi_arready": ready,
        "t.ram.s_axi_rvalid": [0],
        "t.ram.s_axi_rready": [0],
        "t.ram.queue.in_valid": valid,
        "t.ram.queue.in_ready": ready,
    }
    told = whylate("info", write_vcd(tmp_path / "a", {"t.clk": (10, signals)})).stdout
    assert "channel.s_axi_ar " in told
    assert "channel.queue" not in told


def test_reads_are_joined_by_id_and_order(tmp_path, journeys):
    """Bursts of different ids overtake one another, and their beats interleave."""
    rng, cycles = random.Random(4), 600
    names = ["arvalid", "arready", "arid:2", "rvalid", "rready", "rid:2", "rlast"]
    rows, waiting, truth, beat = [], defaultdict(list), [], None
    for cycle in range(cycles):
        if beat is None and (ids := [i for i in waiting if waiting[i]]) and rng.random() < 0.9:
            beat = rng.choice(ids)
        asks, tag, ready = cycle < 400 and rng.random() < 0.2, rng.randrange(4), rng.random() < 0.8
        last = beat is not None and waiting[beat][0][1] == 1
        rows.append((asks, 1, tag, beat is not None, ready, beat or 0, last))
        if beat is not None and ready:
            waiting[beat][0][1] -= 1
            if last:
                truth.append(10 * (cycle - (start := waiting[beat].pop(0)[0])) + 10**6 * start)
            beat = None
        if asks:
            waiting[tag].append([cycle, rng.randint(1, 4)])
    signals = {f"t.m_{n}": values for n, values in zip(names, zip(*rows, strict=True), strict=True)}
    found = journeys(write_vcd(tmp_path / "a", {"t.clk": (10, signals)}))
    assert len(truth) > 60
    assert sorted(m["total_ns"] + 10**6 * (m["start_ns"] // 10 - 1) for m in found) == sorted(truth)


def test_late_write_data_is_not_put_down_to_the_slave(tmp_path, journeys):
    signals = {f"t.{part}ready": [1] * 30 for part in ("aw", "w", "b")} | {
        "t.awvalid": pulses(30, 1, 22),
        "t.wvalid": pulses(30, 9, 11, 20),
        "t.wlast": pulses(30, 11, 20),
        "t.bvalid": pulses(30, 14, 24),
    }
    first, second, *_ = journeys(write_vcd(tmp_path / "a", {"t.clk": (10, signals)}))
    causes = [{c["cause"]: c["ns"] for c in m["hops"][1]["causes"]} for m in (first, second)]
    assert causes == [{"write_data": 100, "own": 30}, {"own": 20}]


def test_a_reset_drops_what_is_outstanding(tmp_path, journeys, counts, info):
    signals = {
        "t.arready": [1] * 30,
        "t.rready": [1] * 30,
        "t.arvalid": pulses(30, 3, 20),
        "t.rvalid": pulses(30, 1, 23),
        "t.rst": pulses(30, 10),
    }
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    assert counts(vcd) == (1, 1, 0)
    assert journeys(vcd)[0]["total_ns"] == 30
    assert "no request awaited" in info(vcd)["warnings"]


def test_a_dump_that_begins_amid_requests_raises_a_doubt(tmp_path, info):
    """Each response comes 7 cycles after its request, and is taken for that of the next."""
    signals = {"t.arready": [1] * 100, "t.rready": [1] * 100}
    signals |= {
        "t.arvalid": pulses(100, *range(0, 100, 4)),
        "t.rvalid": pulses(100, *range(3, 100, 4)),
    }
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    assert info(vcd)["warnings"] == ""
    vcd.write_text(re.sub(r"#(\d+)", lambda time: f"#{int(time[1]) + 5000}", vcd.read_text()))
    assert "never idle for long" in info(vcd)["warnings"]


def test_inputs_that_are_dumped_with_their_edge_raise_a_doubt(tmp_path, info):
    signals = {"t.a_valid": [1, 1, 0, 1, 1, 0], "t.a_ready": [0, 0, 1, 0, 0, 1]}
    assert (
        "fell 2 times just as"
        in info(write_vcd(tmp_path / "a", {"t.clk": (10, signals)}))["warnings"]
    )


def test_requests_without_a_response_say_where_they_are(tmp_path, whylate):
    signals = {f"t.{part}ready": [1] * 100 for part in ("ar", "aw", "w", "b")} | {
        "t.arvalid": pulses(100, 1, 2),
        "t.rvalid": [0] * 10 + [1] * 90,
        "t.rready": [0] * 100,
        "t.awvalid": pulses(100, 20),
        "t.wvalid": pulses(100, 20),
        "t.bvalid": [0] * 100,
    }
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    read, write = (
        whylate.json("explain", vcd, "--id", n)["messages"][0]["verdict"]["chain"] for n in (2, 3)
    )
    assert [(s["cause"], s["on"], s["cycles"]) for s in read] == [
        ("queued", "r", 90),
        ("backpressure", "r", 90),
    ]
    assert [(s["cause"], s["cycles"]) for s in write] == [("own", 80)]


@pytest.mark.parametrize(
    ("shape", "least_right"),
    [
        ({"load": 0.5, "ready": 0.6}, 1),
        ({"load": 0.9, "has_data": False}, 0.8),
        ({"inputs": 4, "outputs": 2, "load": 0.5, "ready": 0.6}, 0.8),
        ({"outputs": 32, "load": 0.5, "ready": 0.6, "has_data": False}, 0.4),
    ],
)
def test_a_crossbars_stall_is_put_on_its_own_output_or_on_none(
    tmp_path, journeys, shape, least_right
):
    signals, truth = crossbar(2, 3000, **shape)
    long_stalls = Counter()
    for message in journeys(write_vcd(tmp_path / "a", {"t.clk": (10, signals)})):
        if message["first_stage"].startswith("s") and message["total_ns"] > 0:
            end = (message["start_ns"] + message["total_ns"]) // 10 - 1
            waited = truth[int(message["first_stage"][2]), end]
            own = message["verdict"]["chain"][0]
            is_named = own["on"].startswith("m")
            assert not is_named or int(own["on"][2]) in waited
            if message["total_ns"] >= 300:
                assert is_named or (own["output_unknown"], message["verdict"]["ends_at"]) == (
                    True,
                    "edge",
                )
                long_stalls[is_named] += 1
    assert long_stalls[True] >= max(least_right * long_stalls.total(), 10)


def test_an_output_that_has_not_moved_did_not_hold_up_an_input_that_has(tmp_path, journeys):
    signals = {f"t.u.{side}_valid": [1] * 100 for side in ("in", "out")} | {
        "t.u.in_ready": [not 20 <= cycle < 50 for cycle in range(100)],
        "t.u.out_ready": [not 10 <= cycle < 90 for cycle in range(100)],
    }
    late = journeys(write_vcd(tmp_path / "a", {"t.clk": (10, signals)}))[1]
    assert (late["first_stage"], late["verdict"]["root"]["role"]) == ("in.valid", "t.u")


def test_a_withdrawn_offer_is_dropped_and_a_standing_one_incomplete(tmp_path, counts):
    signals = {"t.a_valid": [0, 1, 1, 0, 1, 1, 1, 1], "t.a_ready": pulses(8, 4)}
    assert counts(write_vcd(tmp_path / "a", {"t.clk": (10, signals)})) == (1, 1, 1)


def test_a_verilog_fifo_has_the_times_of_our_model(tmp_path, program, journeys):
    """The same random traffic through async_fifo.v under Icarus, and through the simulator."""
    parameters = {"WRITE_PERIOD_PS": 3000, "READ_PERIOD_PS": 5000, "READ_PHASE_PS": 1000}
    parameters |= {"END_PS": 4_000_000, "ADDRESS_BITS": 2, "STAGES": 2, "SEED": 7}
    (tmp_path / "dump.v").write_text(
        'module dump; initial begin $dumpfile("a.vcd"); $dumpvars(0, fifo_bench); end endmodule'
    )
    flags = [f"-Pfifo_bench.{name}={value}" for name, value in parameters.items()]
    sources = [SIM / "fifo_bench.v", SIM / "async_fifo.v", "dump.v"]
    subprocess.run(["iverilog", "-o", "bench", *flags, *sources], check=True, cwd=tmp_path)
    subprocess.run(["vvp", "-n", "bench"], check=True, cwd=tmp_path, capture_output=True)
    # The bench counts half picoseconds, from two steps before its first edge.
    vcd = tmp_path / "a.vcd"
    vcd.write_text(vcd.read_text().replace("\t1s\n", "\t500fs\n"))
    (tmp_path / "a.yaml").write_text(
        "channels:\n"
        "  in: {valid: fifo.writing, ready: not fifo.full, to: fifo}\n"
        "  out: {valid: fifo.output_valid, ready: fifo.take_enable, follows: in}\n"
    )
    program("tests/fifo_edges")(*parameters.values(), tmp_path / "run")

    def times(*arguments):
        return sorted((m["start_ns"], m["total_ns"]) for m in journeys(*arguments))

    ours = times(tmp_path / "run", "--from", "fifo.write")
    assert len(ours) > 200
    assert times(vcd, "--signals", tmp_path / "a.yaml") == ours


@pytest.mark.parametrize(
    ("pairing", "told"),
    [
        ("channels: {a: {valid: t.rex}}", "a.yaml:1: the waveform has no signal t.rex"),
        ("channels: {a: {valid: gnt}}", "gnt could be t.gnt or t.u.gnt"),
        ("channels: {a: {valid: bus}}", "bus has 4 bits"),
        ("channels: {a: {ready: req}}", "needs the key valid"),
        ("channels: {a: {valid: req, follows: a}}", "no channel above this one is called a"),
        ("channels: {a: {valid: req, redy: t.gnt}}", "ready"),
        (None, "pair them with --signals"),
    ],
)
def test_mistakes_in_pairing_are_named(tmp_path, whylate, pairing, told):
    signals = {"t.req": [1, 0], "t.gnt": [1, 1], "t.u.gnt": [0, 1], "t.bus:4": [2, 3]}
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    (tmp_path / "a.yaml").write_text(pairing or "")
    flags = ["--signals", tmp_path / "a.yaml"] if pairing else []
    assert told in whylate("explain", vcd, *flags, status=2).stderr


def test_damage(tmp_path, whylate, transfers):
    valid, ready, truth = handshake(random.Random(5), 100)
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, {"t.a_valid": valid, "t.a_ready": ready})})
    text = vcd.read_text()
    vcd.write_text(text[: text.index("#500\n") + 3])
    assert timing(transfers(vcd)["a"], 10) == [t for t in truth if sum(t) < 49]
    assert "cut short" in whylate("summary", vcd).stderr
    vcd.write_text(text + "#5\n")
    line = text.count("\n") + 1
    assert f"line {line}: time goes back" in whylate("summary", vcd, status=2).stderr
    vcd.write_text(text[:100])
    assert "ends before $enddefinitions" in whylate("summary", vcd, status=2).stderr
    vcd.write_bytes(bytes(7) + b"\x01\x49" + bytes(400))
    assert f"fst2vcd {vcd} | whylate explain -" in whylate("summary", vcd, status=2).stderr


def test_saved_another_way(tmp_path, whylate):
    valid, ready, _ = handshake(random.Random(6), 30_000)
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, {"t.a_valid": valid, "t.a_ready": ready})})
    text, clean = vcd.read_text(), whylate("summary", vcd, "--json").stdout
    for way, save in (WAYS | {"one line": lambda text: text.replace("\n", " ").encode()}).items():
        vcd.write_bytes(save(text))
        saved = whylate("summary", vcd, "--json")
        assert (saved.stdout, saved.stderr) == (clean, ""), way
