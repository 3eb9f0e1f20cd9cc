"""Mini-slots, buffer reports, the other 5G-LENA switches, classes, presets and traffic, read off
slot traces. Expected values are isaac-net's published ones, or come from the rules alone."""

import math
import statistics
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

STILL = {"fading": "false", "olla": "false", "shadow_sigma_db": 0}
SURE = {"snr_db": 30, "steps": 1, **STILL}


def test_the_first_mini_slot_ends_ten_symbols_sooner(trace, causes):
    whole, split = (trace(**SURE, message_bytes=10, ul_mini_slot_symbols=m) for m in ("null", 2))
    sooner_ms = whole.of("delivered")[0].t_ms - split.of("delivered")[0].t_ms
    assert sooner_ms == pytest.approx(0.5 * 10 / 14, abs=1e-6)
    assert Counter(row.g for row in split.rows(".samples"))[9] == 6
    for path in (split.capture, split.path):
        assert causes(path, 0) == pytest.approx({"access": 4.5, "transmit": 0.5 * 4 / 14}, abs=1e-6)


def test_a_frame_that_outgrows_its_first_mini_slot_waits_for_the_next_slot(trace):
    blocks = trace(**SURE, message_bytes=3000, ul_mini_slot_symbols=2).blocks()
    slots = Counter(block.g for block in blocks)
    assert slots[9] == 1 and slots[14] == 6
    assert {block.pid for block in blocks} == {0}


def test_no_retry_falls_in_the_slot_that_failed(trace):
    settings = {"dl": "true", "mini_slot_dl": "true", "duplex": "fdd", "k1": 0, "gnb_proc_slots": 0}
    tables = trace(ul_mini_slot_symbols=4, bler_target=0.5, steps=1, **settings)
    sent = Counter((row.g, row.dir, row.robot, row.lo) for row in tables.blocks())
    assert len(tables.of("tb_retx")) > 20 and max(sent.values()) == 1


@pytest.mark.parametrize(("symbols", "share"), [(7, 0.91), (4, 0.83), (2, 0.55)])
def test_mini_slots_cost_their_reference_symbols(run, symbols, share):
    def carried_bytes(symbols):
        load = {"snr_db": "15,15,15,15", "message_bytes": 6000, "control_step_ms": 10, "envs": 8}
        settings = {"steps": 300, "discard": "none", "ul_mini_slot_symbols": symbols}
        return run(**load, **settings)["ul"]["delivered_bytes"]

    assert carried_bytes(symbols) / carried_bytes("null") == pytest.approx(share, abs=0.03)


def test_a_tail_waits_for_its_timer_and_a_second_request(trace, causes):
    tables = trace(**SURE, message_bytes=100, ul_grant_model="bsr")
    assert [row.g for row in tables.of("sr")] == [3, 33]
    assert [row.g for row in tables.of("sr_grant")] == [9, 39]
    assert [(block.g, block.bytes) for block in tables.blocks()] == [(9, 84), (39, 16)]
    assert causes(tables.capture, 0) == {"access": 4.5, "buffer_report": 15, "transmit": 0.5}
    assert causes(tables.path, 0) == causes(tables.capture, 0)
    assert trace(**SURE, message_bytes=100).of("delivered")[0].delay_ms == 5


def test_the_bootstrap_grant_and_a_stale_report(trace, causes):
    tables = trace(preset="lena_validation_v2", snr_db=21.23, message_bytes=30000, steps=1)
    blocks = tables.of("tb_new")
    assert tables.of("sr")[0].g == 3
    assert (blocks[0].g, blocks[0].n_rbg, blocks[1].g) == (9, 1, 19)
    empty = [block for block in blocks if block.bytes == 0]
    assert empty and empty[0].lo == empty[0].hi
    assert blocks[-1].bytes == 16 and tables.of("delivered")[0].t_ms == blocks[-1].t_ms + 0.5
    (frame,) = tables.rows(".frames")
    assert len(frame.tbs) == len(tables.blocks()) - len(empty)
    last_data = max(block.t_ms for block in blocks[:-1] if block.bytes)
    assert causes(tables.capture, 0)["buffer_report"] == 5 + blocks[-1].t_ms - last_data


def senders_by_slot(tables):
    slots = defaultdict(list)
    for block in tables.blocks():
        slots[block.g].append(block)
    return [blocks for slot, blocks in slots.items() if slot > 100]


def test_pf_by_rbg_spreads_a_slot_over_equal_ues(trace):
    crowd = {"preset": "lena_validation", "snr_db": "15,15,15,15,15", "message_bytes": 10**6}
    for switches, senders in (({}, 1), ({"pf_update": "rbg", "pf_avg_idle": "freeze"}, 5)):
        slots = senders_by_slot(trace(steps=2, bler_target=0.001, **crowd, **switches))
        assert statistics.median(len(blocks) for blocks in slots) == senders


def test_a_tdma_retransmission_has_its_slot_to_itself(trace):
    load = {"snr_db": "6,6,6,6", "message_bytes": 10**5, "bler_target": 0.3, "steps": 3}
    for mode, alone in (("tdma", True), ("ofdma", False)):
        slots = senders_by_slot(trace(ul_retx_sched=mode, **load))
        retrying = [blocks for blocks in slots if any(b.event == "tb_retx" for b in blocks)]
        assert len(retrying) > 10 and all(len(blocks) == 1 for blocks in retrying) == alone


def test_the_mcs_may_be_chosen_for_the_previous_allocation(trace):
    """At this SNR a block of one RBG meets the target at another MCS than one of five."""
    settings = {"preset": "lena_validation", "snr_db": 13.5, "message_bytes": 10**5, "steps": 1}
    small, large = (block.mcs for block in trace(**settings).of("tb_new")[:2])
    previous = trace(**settings, ul_amc_alloc="previous").of("tb_new")
    assert small != large
    assert [block.mcs for block in previous[:3]] == [small, small, large]


def test_block_sizes_of_lena(trace):
    """MCS 28 has 6 x 948 / 1024 bits for each of 11 x 13 elements of a PRB."""
    blocks = trace(preset="lena_validation", snr_db=45, message_bytes=10**5, steps=1).blocks()
    payloads = [math.floor(11 * 13 * prbs * 6 * 948 / 1024 / 8) for prbs in (10, 50)]
    assert payloads == [992, 4964]
    assert [block.tbs for block in blocks[:2]] == [8 * (992 - 3), 8 * (4964 - 3 * 5)]


def test_redundancy_adds_no_energy_but_lowers_the_rate(run):
    """A hard block at MCS 0 has no lower curve to gain, whereas chase combining adds its SINRs."""
    weak = {"snr_db": -13.5, "message_bytes": 10, **STILL}
    assert run(**weak, harq_combining="ir_lena")["ul"]["delivered"] == 0
    rash = {"snr_db": 8, "message_bytes": 3000, "bler_target": 0.9, "steps": 30, **STILL}
    nacks = {mode: run(**rash, harq_combining=mode)["ul"]["nack"] for mode in ("none", "ir_lena")}
    assert nacks["ir_lena"] < 0.8 * nacks["none"]


BULK = "{period_ms: 10, offset_ms: 0, bytes: 4000, priority: 1}"
URGENT = "{period_ms: 20, offset_ms: 9, bytes: 1500}"


def test_an_urgent_class_overtakes(trace, causes):
    settings = {"snr_db": 8, "control_step_ms": 10, "steps": 40, "traffic": f"[{BULK}, {URGENT}]"}

    def urgent_delay_ms(tables):
        return statistics.mean(row.delay_ms for row in tables.of("delivered", bytes=1500))

    tables = trace(scheduler="qos", **settings)
    assert urgent_delay_ms(tables) < urgent_delay_ms(trace(**settings)) / 2
    arrivals = {row.frame: row for row in tables.of("arrival")}
    moved = [row for row in tables.of("delivered", bytes=4000) if row.lo > arrivals[row.frame].lo]
    assert len(moved) > 3
    for row in moved[:3]:
        assert causes(tables.capture, row.frame)["overtaken"] > 0
        assert causes(tables.capture, row.frame) == causes(tables.path, row.frame)


def test_classes_share_a_cell_by_their_weights(trace, whylate):
    """Under proportional fairness, weights of 90 and 30 give three times the bytes."""
    models = [
        f"{{period_ms: 100, offset_ms: 0, bytes: 1000000, ues: [{ue}], priority: {ue}}}"
        for ue in (0, 1)
    ]
    tables = trace(scheduler="qos", snr_db="30,30", traffic=f"[{', '.join(models)}]", steps=10)
    urgent, bulk = (
        sum(row.bytes for row in tables.of("tb_new", robot=ue) if row.step >= 4) for ue in (0, 1)
    )
    assert urgent / bulk == pytest.approx(3, rel=0.15)
    assert (
        "higher_priority"
        in whylate("export", tables.capture, "--format", "jsonl", "-o", "-").stdout
    )


def shown(nr, *flags):
    return dict(line.split(": ", 1) for line in nr("--show", *flags).stdout.splitlines())


def test_presets_yield_to_keys_and_follow_the_pattern(nr):
    timing = ("sr_period_slots", "sr_grant_delay_slots", "ul_harq_rtt_slots")
    for flags, expected in [
        ("--preset srsran_like", "40 5 20"),
        ("--preset oai_like", "40 50 20"),
        ("--set tdd_pattern=DDDDDDDSUU --set mu=0 --preset oai_like", "20 50 20"),
        ("--set tdd_pattern=DDSUU --set sr_grant_delay_slots=7 --preset srsran_like", "40 7 10"),
    ]:
        keys = shown(nr, *flags.split())
        assert " ".join(keys[name] for name in timing) == expected
    keys = shown(nr, "--preset", "lena_validation_v2")
    assert (keys["gnb_nf_db"], keys["tb_overhead_bytes"], keys["n_prb"]) == ("6.99697", "8", "50")


def arrivals(trace, model, **settings):
    return trace(snr_db=40, traffic=model, frame_buffer=999, **settings).of("arrival")


def test_video_has_its_groups_of_pictures(trace):
    model = "{kind: video, fps: 40, phase: aligned, gop: [5, 1, 4], mean_frame_bytes: 400}"
    rows = arrivals(trace, model, steps=2)
    assert [row.t_ms for row in rows] == [25 * i for i in range(8)]
    assert [row.bytes for row in rows] == [1000, 200, 200, 200] * 2


def test_periodic_sources_start_at_random_and_do_not_drift(trace):
    tables = trace(ues=40, traffic="{size_bytes: 20, period_ms: 50, jitter_ms: 5}", steps=10)
    firsts = [tables.of("arrival", robot=ue)[0].t_ms for ue in range(40)]
    assert min(firsts) < 10 and 40 < max(firsts) < 55
    offsets = [row.t_ms - 50 * i for i, row in enumerate(tables.of("arrival", robot=0))]
    assert 2 < max(offsets) - min(offsets) <= 5


def test_bursts_are_poisson_while_the_source_is_on(trace):
    model = "{model: bursty, size_bytes: 20, rate_hz: 100, burst_size: 3, on_off: [0.1, 0.3]}"
    rows = arrivals(trace, model, steps=60, control_step_ms=1000, tdd_pattern="D" * 39 + "U")
    assert len(rows) / 60 == pytest.approx(3 * 100 / 4, rel=0.25)
    assert all(count % 3 == 0 for count in Counter(row.t_ms for row in rows).values())
    gaps_ms = [b.t_ms - a.t_ms for a, b in pairwise(rows[::3])]
    assert statistics.median(gaps_ms) == pytest.approx(10 * math.log(2), rel=0.25)
    assert max(gaps_ms) > 500


def test_frames_past_a_steps_limit_move_to_the_next(trace):
    model = "{period_ms: 30, offset_ms: 0, bytes: 20, max_msgs_per_step: 3}"
    assert [row.t_ms for row in arrivals(trace, model, steps=2)] == [0, 30, 60, 100, 120, 150]


def test_downlink_load_takes_its_share_of_each_rbg(trace):
    settings = {"dl": "true", "ul": "false", "message_bytes": 10**6, **SURE}
    free, loaded = (
        trace(**settings, background=f"{{dl_load_frac: {share}}}").blocks(g=5)[0].tbs
        for share in (0, 0.4)
    )
    assert loaded / free == pytest.approx(0.6, rel=0.03)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("ul_mini_slot_symbols=3", "2, 4 or 7"),
        ("mini_slot_dl=true", "ul_mini_slot_symbols"),
        ("ul_mini_slot_symbols=2 dmrs_re_per_prb=24", "mini-slot"),
        ("bler_source=lena", "GPL"),
        ("preset=lena", "lena_like"),
        ("qos_classes=3", "qos_priority"),
        ("n_cells=2 cell_positions_m=0,0", "one for each"),
        ("edge.servise_ms=3", "service_ms"),
        ("edge=fast", "servers_per_env"),
        ("edge.return_path=nr_dl", "set dl"),
        ("energy.initial_soc=1,0.5", "range"),
        ("background.placement=fixed background.n_background=1", "positions_m"),
        ("traffic={model:_bursty,period_ms:_5,on_ms:_9,off_ms:_9}", "make its model periodic"),
        ("traffic={model:_video,fps:_30}", "mean_frame_bytes"),
    ],
)
def test_keys_that_cannot_be_say_what_to_do(nr, setting, words):
    flags = [word for one in setting.split() for word in ("--set", one.replace(":_", ": "))]
    assert words in nr(*flags, status=2).stderr
