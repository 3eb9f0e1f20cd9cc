"""The MAC's rules, read off slot traces. Expected values come from the rules alone."""

import math
import statistics
from collections import Counter
from itertools import pairwise

import pytest

STILL = {"fading": "false", "olla": "false", "shadow_sigma_db": 0}
SATURATED = {"message_bytes": 10**6, "steps": 1}


def test_reference_facts(reference):
    for ue in range(4):
        first = reference.blocks(robot=ue)[0]
        assert reference.of("sr", robot=ue)[0].t_ms == 1.5
        assert (first.t_ms, first.n_rbg) == (4.5, 1)
    assert max(block.n_rbg for block in reference.blocks(robot=0)) == 3
    assert all(row.delay_ms % 2.5 == 0 for row in reference.of("delivered"))


@pytest.mark.parametrize(
    ("settings", "direction", "phases", "grid", "sizes"),
    [
        ({}, "ul", {4}, (51, 13), {36896}),
        ({"dl": "true"}, "dl", {0, 1, 2, 3}, (51, 13), {40976, 27144}),
        ({"duplex": "fdd"}, "ul", {0, 1, 2, 3, 4}, (51, 13), {36896}),
        ({"tdd_pattern": "DSUUU"}, "ul", {2, 3, 4}, (51, 13), {36896}),
        ({"special_ul_data": "true"}, "ul", {3, 4}, (51, 13), {36896, 3496}),
        ({"mu": 0, "ul_mcs_max": 3}, "ul", {4}, (106, 14), {6792}),
        ({"mu": 2, "rbg_config": 2, "ul_mcs_max": 0}, "ul", {4}, (24, 6), {736}),
    ],
)
def test_grids_and_block_sizes(trace, settings, direction, phases, grid, sizes):
    blocks = trace(snr_db=45, olla_up_db=1, fading="false", **SATURATED, **settings).blocks(
        dir=direction
    )[1:]
    assert {block.g % 5 for block in blocks} == phases
    assert {(block.n_prb, block.n_rbg) for block in blocks} == {grid}
    assert {block.tbs for block in blocks} == sizes
    assert all(block.t_ms == block.g / 2 ** settings.get("mu", 1) for block in blocks)


def test_uplink_power_is_spread_over_the_grant(trace):
    for block in trace(snr_db=9, **STILL, **SATURATED).blocks():
        assert block.value == pytest.approx(9 - 10 * math.log10(block.n_prb / 10), abs=1e-4)
        assert block.n_rbg <= math.floor(10 * 10**0.6 / 4)
    whole = trace(snr_db=9, ul_power="whole_band", **STILL, **SATURATED).blocks()
    assert whole[0].value == pytest.approx(9 - 10 * math.log10(5.1), abs=1e-4)
    assert whole[-1].n_rbg == 13


def test_proactive_grants_spare_the_request(trace):
    assert trace(snr_db=20, proactive_grant="every_ul_slot", steps=1).blocks()[0].t_ms == 2


def test_harq_exhaustion_under_am(trace):
    tables = trace(snr_db=-40, message_bytes=10, steps=2, timeout_steps=2)
    attempts = [(block.g, block.ntx) for block in tables.blocks(pid=0)[:6]]
    assert attempts == [(9, 1), (14, 2), (19, 3), (24, 4), (74, 1), (79, 2)]
    assert tables.of("rlc_retx")[0].g == 24
    assert [(row.frame, row.t_ms) for row in tables.of("timeout")] == [(0, 200)]


def test_harq_exhaustion_under_um(trace):
    tables = trace(snr_db=-40, message_bytes=10, steps=1, harq_fail="drop")
    assert [(row.g, row.ntx) for row in tables.of("harq_drop")] == [(24, 4)]
    assert [(row.frame, row.t_ms) for row in tables.of("dropped")] == [(0, 100)]


def test_chase_combining_rescues_weak_blocks(run):
    weak = {"snr_db": -13.5, "message_bytes": 10, **STILL}
    assert run(**weak)["ul"]["delivered"] == 10
    assert run(**weak, harq_combining="none")["ul"]["delivered"] == 0


def test_discard_modes(run):
    stuck = {"snr_db": -40, "message_bytes": 10, "steps": 6, "timeout_steps": 2}
    counts = {
        mode: [run(**stuck, discard=mode)["ul"][name] for name in ("timeouts", "refused")]
        for mode in ("purge", "none", "pdcp_arrival")
    }
    assert counts == {"purge": [5, 0], "none": [0, 0], "pdcp_arrival": [0, 4]}


def test_downlink_feedback_frees_the_process(trace):
    """Slots 0, 1, 2 and 3 of DDDSU have their feedback at 4, 4, 5 and 9."""
    tables = trace(snr_db=45, dl="true", ul="false", n_harq=4, **STILL, **SATURATED)
    sent = [(block.g, block.pid) for block in tables.blocks()[:8]]
    assert sent == [(0, 0), (1, 1), (2, 2), (3, 3), (5, 0), (6, 1), (7, 2), (10, 0)]


def test_cqi_reports(trace):
    """At 10.5 dB the best MCS is 19, whose threshold is 10.1 dB; the CQI table has only 18."""
    for table, threshold_db in (("mcs", 10.1), (38214, 9.8)):
        reports = trace(snr_db=0.5, dl="true", cqi_table=table, steps=1, **STILL).of("cqi")
        assert [row.g for row in reports] == list(range(3, 200, 10))
        assert reports[0].value == pytest.approx(threshold_db, abs=0.25)


def test_link_adaptation_holds_the_target(trace):
    for target in (0.1, 0.3):
        tables = trace(snr_db=10, bler_target=target, duplex="fdd", message_bytes=10**5, steps=10)
        nacks, acks = len(tables.of("nack")), len(tables.of("ack"))
        assert nacks / (nacks + acks) == pytest.approx(target, abs=0.02)


def test_schedulers_share_as_their_names_say(trace):
    def shares(scheduler):
        settings = {"snr_db": "0,10", "dl": "true", "ul": "false", "message_bytes": 10**7}
        blocks = trace(scheduler=scheduler, steps=4, **settings).of("tb_new")
        rbgs = [sum(block.n_rbg for block in blocks if block.robot == ue) for ue in (0, 1)]
        return rbgs[0] / sum(rbgs), statistics.mean(block.n_rbg for block in blocks)

    assert shares("maxci")[0] < 0.25
    for scheduler, takes_turns in (("pf", False), ("pf_wideband", True), ("rr", True)):
        weak_share, mean_rbgs = shares(scheduler)
        assert 0.4 < weak_share < 0.6
        assert (mean_rbgs > 12) == takes_turns


@pytest.mark.parametrize("priority", ["true", "false"])
def test_a_crowded_cell_keeps_every_rule(trace, priority):
    tables = trace(ues=12, dl="true", n_harq=3, retx_priority=priority, steps=2, bler_target=0.4)
    used, first, sent = Counter(), {}, Counter()
    for block in tables.blocks():
        link = (block.robot, block.dir)
        used[block.g, block.dir] += block.n_rbg
        shape = (block.lo, block.hi, block.mcs, block.tbs, block.n_rbg)
        if block.event == "tb_new":
            assert block.lo == sent[link] and 0 < block.bytes <= block.tbs // 8
            sent[link], first[link, block.pid] = block.hi, shape
        assert first[link, block.pid] == shape and block.pid < 3
    assert max(used.values()) == 13
    assert max(Counter((row.g, row.dir, row.robot) for row in tables.blocks()).values()) == 1
    assert len(tables.of("delivered")) > 20
    for frame in tables.of("delivered"):
        acks = tables.of("ack", robot=frame.robot, dir=frame.dir)
        assert frame.t_ms == max(ack.t_ms for ack in acks if ack.lo < frame.hi) + 0.5


def test_overheads_and_the_processing_offset(trace):
    settings = {"pkt_overhead_bytes": 40, "tb_overhead_bytes": 5, "proc_offset_ms": 100.1}
    tables = trace(snr_db=30, message_bytes=3000, steps=2, **settings, **STILL)
    (frame,) = tables.of("delivered")
    first, last = tables.blocks(step=0)
    assert (frame.bytes, frame.hi, frame.step) == (3000, 3120, 1)
    assert first.bytes == first.tbs // 8 - 5
    assert frame.t_ms == pytest.approx(last.t_ms + 0.5 + 100.1)


def test_power_control_closes_a_ten_db_gap(trace):
    """The open loop gives P0 over the noise of 10 PRBs: -88 + 90 = 2 dB."""
    settings = {"snr_db": 40, "ul_pc": "true", "ul_tpc": "true", **STILL, **SATURATED}
    tables = trace(**settings, ul_tpc_target_db=12)
    assert [row.value for row in tables.of("tpc")[:6]] == [3, 3, 3, 1, 0, 0]
    assert [round(row.value, 3) for row in tables.blocks()[:6]] == [2, 5, 8, 11, 12, 12]
    absolute = trace(**settings, ul_tpc_target_db=12, ul_tpc_mode="absolute")
    assert round(absolute.blocks()[-1].value, 3) == 6


def path_gain_db(distance_m):
    return -40 - 35 * math.log10(distance_m)


TWO_CELLS = {"n_cells": 2, "cell_center_m": "[50, 0]", "noise_model": "thermal", **STILL}


def test_cells_interfere(trace):
    """Each UE is 30 m from its own cell and 70 m from the other, and both use the whole band."""
    settings = {"positions_m": "[[30, 0], [70, 0]]", "dl": "true", "ul_pc": "false"}
    settings |= {"phr_cap": "false", **TWO_CELLS, **SATURATED}
    heard, alone = trace(**settings), trace(**settings, ul_interference="no", dl_interference="no")
    for direction, power_dbm, figure_db in (("ul", 23, 5), ("dl", 43, 9)):
        noise_dbm = -174 + 10 * math.log10(12 * 30e3 * 51) + figure_db
        near_db, far_db = (power_dbm + path_gain_db(d) - noise_dbm for d in (30, 70))
        sinr_db = near_db - 10 * math.log10(1 + 10 ** (far_db / 10))
        assert heard.blocks(dir=direction)[-1].value == pytest.approx(sinr_db, abs=0.01)
        assert alone.blocks(dir=direction)[-1].value == pytest.approx(near_db, abs=0.01)


CROSSING = {"positions_m": "[[40, 0]]", "velocities_mps": "[[100, 0]]", "steps": 8, **TWO_CELLS}


def test_handover(trace, causes):
    """The neighbour is 3 dB better from 55 m on, so from step 2. 300 ms later is slot 999."""
    tables = trace(**CROSSING, message_bytes=2000)
    assert [(row.g, row.value) for row in tables.of("handover")] == [(999, 1)]
    assert min(block.g for block in tables.blocks() if block.g >= 999) == 999 + 80
    assert causes(tables.capture, 5)["handover"] == causes(tables.path, 5)["handover"] == 39.5
    assert not trace(**CROSSING, a3_min_target_rsrp_dbm=-20).of("handover")


def test_a_handover_may_flush(run):
    assert run(**CROSSING, message_bytes=10**6)["ul"]["dropped"] == 0
    assert run(**CROSSING, message_bytes=10**6, ho_rlc="flush")["ul"]["dropped"] == 5


def test_link_failure_and_recovery(trace, causes):
    """Without handovers, the SNR falls below 28 dB at 50 m, in step 1."""
    failing = {"rlf": "true", "rlf_qout_db": 28, "t310_ms": 190, "a3_hyst_db": 99, **CROSSING}
    tables = trace(**failing, rlf_qin_db=29, message_bytes=2000)
    changes = [(row.event, row.t_ms) for row in tables.of("rlf", "rlf_end", "handover")]
    assert changes == [("rlf", 292), ("handover", 332), ("rlf_end", 332)]
    assert causes(tables.capture, 3)["rlf"] == 30
    lost = trace(**failing, rlf_qin_db=200, t311_ms=250, message_bytes=2000)
    assert not lost.of("rlf_end")
    assert [(row.frame, row.t_ms) for row in lost.of("dropped")] == [(3, 600), (4, 600), (5, 600)]


def test_random_access(trace, causes):
    """The first occasion is slot 3, and the UE is served 20 slots later."""
    settings = {"rach": "true", "rach_initial": "idle", "message_bytes": 50, **STILL}
    tables = trace(snr_db=20, steps=2, rach_release_after_ms=30, **settings)
    states = [(row.g, row.value) for row in tables.of("access")]
    assert states[:4] == [(24, 2), (84, 0), (204, 1), (224, 2)]
    assert [(row.t_ms, row.value) for row in tables.of("rach_preamble")] == [(100, 1), (200, 1)]
    assert causes(tables.capture, 0) == {"rach": 11.5, "access": 0.5, "transmit": 0.5}
    assert causes(tables.path, 0) == causes(tables.capture, 0)


def test_preambles_collide(run):
    settings = {"rach": "true", "rach_initial": "idle", "rach_preambles": 1, "snr_db": "20,20"}
    forever = run(**settings, rach_backoff_ms=0)["ul"]
    assert (forever["delivered"], forever["rach_preambles"], forever["rach_failures"]) == (
        0,
        200,
        20,
    )
    assert run(**settings)["ul"]["delivered"] >= 18


def test_drx(trace, causes):
    """A frame at 100 ms waits for the on-duration at 160 ms, unless it may wake the UE."""
    settings = {"snr_db": 20, "message_bytes": 50, "steps": 2, "drx": "true", **STILL}
    settings["drx_inactivity_ms"] = 20
    downlink = {"dl": "true", "ul": "false"}
    assert causes(trace(**settings, **downlink).capture, 1) == {"drx": 60, "transmit": 0.5}
    short = trace(**settings, **downlink, drx_short_cycle_ms=60)
    assert causes(short.capture, 1)["drx"] == 20
    waking = trace(**settings)
    assert "drx" not in causes(waking.capture, 1) | causes(waking.path, 1)
    assert causes(trace(**settings, drx_ul_wake="on_duration").capture, 1)["drx"] == 60


def test_periodic_traffic_is_hidden_until_it_arrives(trace):
    model = "{period_ms: 30, offset_ms: 10.2, bytes: 50, ues: [1], deadline_ms: 4}"
    tables = trace(snr_db="20,20", traffic=model, steps=2, **STILL)
    assert [(row.robot, row.t_ms) for row in tables.of("arrival")] == [
        (1, 10 + 30 * i) for i in range(7)
    ]
    assert tables.of("sr")[0].t_ms == 11.5
    assert tables.result["ul"]["deadline_misses"] == tables.result["ul"]["delivered"] == 7


def test_random_traffic_has_its_rate_and_shape(trace):
    def gaps_ms(model):
        tables = trace(snr_db=30, traffic=model, steps=20, control_step_ms=1000, frame_buffer=999)
        return [b.t_ms - a.t_ms for a, b in pairwise(tables.of("arrival"))]

    poisson = gaps_ms("{model: poisson, rate_hz: 50, bytes: 20}")
    assert statistics.mean(poisson) == pytest.approx(20, rel=0.1)
    assert statistics.stdev(poisson) == pytest.approx(20, rel=0.15)
    bursty = gaps_ms("{model: periodic, period_ms: 5, on_ms: 50, off_ms: 150, bytes: 20}")
    assert statistics.median(bursty) == 5
    assert statistics.mean(bursty) == pytest.approx(20, rel=0.3)


def test_background_ues_load_the_cell(run, trace):
    load = {"background_ues": 8, "background_kbps": 3000, "background_snr_db": 15}
    own = {"snr_db": 15, "steps": 20, "message_bytes": 100000}
    quiet, loaded = run(**own), run(**own, **load)
    assert len(loaded["ul"]["ues"]) == 1
    assert 0 < loaded["ul"]["delivered_bytes"] <= quiet["ul"]["delivered_bytes"] / 2
    assert trace("--trace-ues", "0:3", snr_db=15, **load).blocks(robot=3)


def test_speed_sets_the_fading_correlation(trace):
    def correlation(speed_mps):
        tables = trace(snr_db=10, dl="true", ul="false", ue_speed_mps=speed_mps, message_bytes=0)
        sinr_db = [row.sinr_wb_db for row in tables.rows(".samples")]
        return statistics.correlation(sinr_db[:-1], sinr_db[1:])

    assert correlation(1) > 0.9
    assert abs(correlation(30)) < 0.1
