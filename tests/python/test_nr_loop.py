"""The NR model in a learner's loop: observations, the edge, energy, background UEs, resets and
checkpoints. Expected values are isaac-net's published ones, or come from the rules alone."""

import copy
import math
import pickle
import random
from fractions import Fraction

import numpy
import pandas
import pytest
import whylate as wl
from numpy.testing import assert_allclose, assert_array_equal
from whylate import nr

# Here a small frame that arrives with a step is delivered 5 ms later.
SURE = {"fading": False, "olla": False, "shadow_sigma_db": 0}

EVERYTHING = {
    "envs": 3,
    "ues": 3,
    "n_cells": 3,
    "noise_model": "thermal",
    "control_step_ms": 10,
    "dl": True,
    "msg_sizes": (300.0, 9000.0),
    "timeout_steps": 5,
    "scheduler": "qos",
    "ul_grant_model": "bsr",
    "ul_mini_slot_symbols": 7,
    "drx": True,
    "traffic": [
        {"model": "bursty", "rate_hz": 50, "bytes": 200, "priority": 1},
        {"model": "video", "fps": 30, "mean_frame_bytes": 900.5, "dir": "dl"},
    ],
    "edge": {"service_dist": "exponential", "service_ms": 4, "return_path": "nr_dl"},
    "energy": {"initial_soc": [0.2, 0.9]},
    "background": {"n_background": 1, "mobility": "random_waypoint", "speed_mps": 100},
}


def drive(net, steps, first=0):
    outs = []
    for step in range(first, first + steps):
        rng = numpy.random.default_rng(step)
        net.submit(None, nr.Requests(rng.integers(0, 3, (net.envs, net.ues))))
        outs.append(net.step(None, rng.random((net.envs, net.ues, 3)) * 150))
    return outs


def assert_same(outs, others, envs=slice(None)):
    for out, other in zip(outs, others, strict=True):
        assert out.keys() == other.keys()
        for name in out:
            assert out[name][envs].tobytes() == other[name][envs].tobytes(), name


def test_isaac_nets_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    send, poses = numpy.ones((2, 4)), numpy.random.default_rng(0).random((2, 4, 3)) * 50
    net = nr.Network(envs=2, ues=4, dl=True)
    trace = nr.SlotTrace.attach(net, env=0, robots=[0, 3])
    for _ in range(12):
        net.submit(None, nr.Requests(send))
        out = net.step(None, poses)
    assert out["t"].tolist() == [11, 11]
    assert len(trace.frames()) == 24
    paths = trace.save("run.parquet")
    assert paths == ["run.parquet", "run.samples.parquet", "run.meta.json"]
    assert trace.save("bare", samples=False) == ["bare.csv", "bare.meta.json"]
    assert "UE 0 in env 0" in nr.plot_timeline(trace, robot=0, path="timeline.png").svg()
    nr.plot_slot_heatmap(trace, path="slots.pdf")
    assert (tmp_path / "timeline.png").read_bytes()[1:4] == b"PNG"
    assert (tmp_path / "slots.pdf").read_bytes()[1:4] == b"PDF"
    assert not (tmp_path / "bare.samples.csv").exists()


@pytest.mark.filterwarnings("error")
def test_reading_a_trace_does_not_end_it():
    read, unread = (nr.Network(ues=1, snr_db=3) for _ in range(2))
    traces = [nr.SlotTrace.attach(net) for net in (read, unread)]
    for step in range(6):
        for net in (read, unread):
            net.submit(9000.0)
            net.step()
        assert traces[0].summary()["frames"].tolist() == [step + 1]
    assert traces[0].to_frame().equals(traces[1].to_frame())
    assert traces[0].capture.why().split("\n")[:3] == traces[1].capture.why().split("\n")[:3]
    with pytest.warns(UserWarning, match="earlier"):
        nr.SlotTrace.attach(read)
    assert len(traces[0].frames()) == 6


def test_observations_agree_with_the_frames_and_counters():
    net = nr.Network(**{**EVERYTHING, "edge": None})
    queued = numpy.zeros((3, 3), int)
    for step in range(30):
        accepted = net.submit(None, nr.Requests(step % 3), deadline_ms=15)
        out, ended = net.step(None), net.ended()
        ended = ended[ended["direction"] == 0]
        for status, mask in enumerate(("delivered", "timed_out", "dropped")):
            rows = ended[ended["status"] == status]
            places = (rows["env"], rows["ue"], rows["queue_index"])
            assert_array_equal(numpy.nonzero(out[mask]), places)
            assert_allclose(out["arrival"][places] * 1e7, rows["arrival_ns"])
            assert_array_equal(out["deadline_miss"][places], rows["missed_deadline"])
        delivered = ended[ended["status"] == nr.DELIVERED]
        assert_allclose(out["delay"][out["delivered"]] * 1e7, delivered["delay_ns"])
        assert_array_equal(numpy.isnan(out["delay"]), ~out["delivered"])
        assert_array_equal(out["newest"], numpy.where(out["delivered"], out["cap"], -1).max(-1))
        assert_array_equal(out["cls"] > 0, (out["cap"] >= 0) & (out["tag"] == 0))
        queued += accepted + out["gen_accepted"]
        assert_array_equal((out["cap"] >= 0).sum(-1), queued)
        queued -= (out["delivered"] | out["timed_out"] | out["dropped"]).sum(-1)
        assert_array_equal(out["queue_len"], queued)
    assert min(net.counters()[name] for name in ("delivered", "timeouts")) > 5


def test_details_appear_once_a_frame_has_them():
    net = nr.Network(snr_db=[-50], pkt_overhead_bytes=10)
    assert "tag" not in net.step(None)
    net.submit(3000, tags=7, priority=2)
    out = net.step(None)
    assert [out[name][0, 0, 0] for name in ("tag", "priority", "bytes", "cap")] == [7, 2, 3030, 1]
    assert (out["queue_bytes"].item(), out["sinr_db"].item()) == (3030, -50)


def test_a_detection_counts_only_for_the_latest_hazard():
    net = nr.Network(envs=2, snr_db=[30], control_step_ms=2.5, msg_sizes=[10], **SURE)
    net.submit(None, nr.Requests(1, det=True, hid=4))
    assert not net.step(None)["det_env"].any()
    net.submit(None, nr.Requests(0, hid=[4, 5]))
    assert net.step(None)["det_env"].tolist() == [True, False]


def test_event_traffic_follows_its_triggers():
    models = [{"model": "event", "size_bytes": size, "trigger": f"t{size}"} for size in (50, 70)]
    net = nr.Network(ues=2, traffic=models)
    assert net.step(None, triggers={"t70": [False, True]})["gen_bytes"].tolist() == [[0, 70]]
    assert net.step(None)["gen_bytes"].tolist() == [[0, 0]]
    assert net.step(None, triggers=[True, False])["gen_bytes"].tolist() == [[120, 0]]
    with pytest.raises(wl.Error, match="trigger: alarm"):
        net.step(None, triggers={"alarm": True})


def mean_delay_ms(symbols):
    net = nr.Network(envs=64, snr_db=[15] * 4, control_step_ms=10, ul_mini_slot_symbols=symbols)
    rng, delays = numpy.random.default_rng(1), []
    for _ in range(60):
        net.submit(10 * (rng.random((64, 4)) < 0.5))
        out = net.step(None)
        delays.extend(out["delay"][out["delivered"]])
    return 10 * numpy.mean(delays)


def test_mini_slots_shorten_small_frames_as_published():
    """The published means are of one run of 8 envs, and such runs deviate by 0.18 ms."""
    means_ms = [mean_delay_ms(symbols) for symbols in (None, 7, 4, 2)]
    assert means_ms == pytest.approx([5.77, 5.62, 5.51, 5.42], abs=0.18)
    assert means_ms == sorted(means_ms, reverse=True)


def test_cell_layouts():
    def sites(**keys):
        return nr.Network(**keys).gnb_xy

    assert_allclose(sites(preset="multicell"), [[25, 46.1], [125, 46.1], [75, 132.7]], atol=0.05)
    assert_allclose(sites(n_cells=7)[0], [75, 75])
    assert_allclose(
        sites(n_cells=3, cell_layout="grid"), [[37.5, 37.5], [112.5, 37.5], [37.5, 112.5]]
    )
    assert_allclose(sites(n_cells=2, cell_positions_m=[[1, 2], [3, 4]]), [[1, 2], [3, 4]])
    assert_allclose(sites(), [[0, 0]])
    net = nr.Network(ues=3, n_cells=3, shadow_sigma_db=0)
    assert net.step(None, [net.gnb_xy])["serving_cell"].tolist() == [[0, 1, 2]]


def test_path_gains_and_poses_with_heights_set_the_channel():
    net = nr.Network(ues=2, n_cells=2, **SURE)
    out = net.step(None, pathgain_db=[[-90, -100], [-105, -95]])
    assert (out["serving_cell"].tolist(), out["sinr_db"].tolist()) == ([[0, 1]], [[23, 18]])
    flat = nr.Network(ues=1, **SURE).step(None, [[[60, 80, 999]]])
    assert flat["sinr_db"].item() == pytest.approx(113 - 40 - 35 * 2)


def edge_ends_ms(arrivals_ms, **edge):
    """When each UE's one job ends, counted from when the first could reach the edge."""
    models = [
        {"period_ms": 1e6, "offset_ms": at_ms, "bytes": 10, "ues": [ue]}
        for ue, at_ms in enumerate(arrivals_ms)
    ]
    settings = {"snr_db": [30] * len(models), "control_step_ms": 500, **SURE}
    out = nr.Network(traffic=models, edge=edge, **settings).step(None)
    assert_array_equal(out["edge_dropped"], numpy.isnan(out["edge_done_time"]))
    return [None if math.isnan(t) else round(t * 500 - 5, 4) for t in out["edge_done_time"][0]]


def test_the_edge_gives_the_published_times():
    assert edge_ends_ms([0, 0, 0], service_ms=30) == [30, 60, 90]
    assert edge_ends_ms([0, 0, 0], service_ms=30, deadline_ms=55) == [30, 60, None]
    assert edge_ends_ms([0, 0, 0], service_ms=30, deadline_ms=55, discipline="ps") == [None] * 3
    assert edge_ends_ms([0, 20], service_ms=40, discipline="ps") == [60, 80]
    assert edge_ends_ms([0, 0, 0], service_ms=30, queue_cap=1) == [30, 60, None]


def fifo_oracle(arrivals, service, servers):
    free, ends = [0] * servers, []
    for arrival in arrivals:
        free.sort()
        free[0] = max(free[0], arrival) + service
        ends.append(free[0])
    return ends


def sharing_oracle(arrivals, service, servers):
    """Equal jobs end in order, each when the work done for every job has grown by `service`."""
    now, work, targets, ends, waiting = Fraction(0), Fraction(0), [], [], list(arrivals)
    while waiting or targets:
        rate = min(1, Fraction(servers, len(targets) or 1))
        end = now + (targets[0] - work) / rate if targets else math.inf
        then = min(end, waiting[0]) if waiting else end
        now, work = then, work + (then - now) * rate
        if then == end:
            ends.append(float(now))
            targets.pop(0)
        else:
            targets.append(work + service)
            waiting.pop(0)
    return ends


@pytest.mark.parametrize(("discipline", "oracle"), [("fifo", fifo_oracle), ("ps", sharing_oracle)])
def test_the_edge_against_an_oracle(discipline, oracle):
    rng = random.Random(5)
    for _ in range(8):
        arrivals = sorted(rng.randrange(0, 100, 5) for _ in range(8))
        service, servers = rng.randrange(3, 40), rng.randrange(1, 4)
        edge = {"discipline": discipline, "service_ms": service, "servers_per_env": servers}
        expected = oracle(arrivals, service, servers)
        assert edge_ends_ms(arrivals, **edge) == pytest.approx(expected, abs=1e-3)


def loop_causes(trace, frame):
    (message,) = trace.capture.explain(id=frame)["messages"]
    spent = {}
    for cause in (cause for hop in message["hops"] for cause in hop["causes"] if cause["ns"]):
        spent[cause["cause"]] = spent.get(cause["cause"], 0) + cause["ns"] / 1e6
    return spent


# 100 bytes at 0.75 x 1/2 of 51 PRBs, at 40 dB.
SENDING_MS = 800e3 / (0.75 / 2 * 51 * 12 * 30e3 * math.log2(1 + 1e4))


@pytest.mark.parametrize(
    ("edge", "way_back"),
    [
        ({}, {}),
        ({"return_path": "delay"}, {"return": 1 + SENDING_MS}),
        ({"return_path": "nr_dl"}, {"next_step": 15, "transmit": 1}),
    ],
)
def test_explain_follows_a_loop_whole(edge, way_back):
    """Two jobs of 30 ms reach one server at 5 ms, and the second is done at 65 ms."""
    edge = {"service_ms": 30, **edge}
    net = nr.Network(snr_db=[30, 30], control_step_ms=20, dl=True, edge=edge, **SURE)
    trace = nr.SlotTrace.attach(net)
    net.submit(10)
    out = [net.step(None) for _ in range(6)][-1]
    expected = {"access": 4.5, "transmit": 0.5, "edge_queue": 30, "service": 30} | way_back
    assert loop_causes(trace, 1) == pytest.approx(expected, abs=1e-5)
    parts = [out[f"act_{part}"][0, 1] * 20 for part in ("ul_delay", "edge_delay", "latency", "age")]
    assert parts == pytest.approx([5, 60, sum(expected.values()), 120], abs=1e-5)
    assert "queued at the edge" in trace.plot_timeline(robot=1, direction="ul").svg()


def test_shared_service_is_split_into_work_and_waiting():
    net = nr.Network(snr_db=[30, 30], control_step_ms=20, edge={"discipline": "ps"}, **SURE)
    trace = nr.SlotTrace.attach(net)
    net.submit(10)
    assert net.step(None)["edge_in_service"].item() == 2
    net.step(None)
    assert loop_causes(trace, 0) == {
        "access": 4.5,
        "transmit": 0.5,
        "service": 10,
        "edge_queue": 10,
    }


def test_only_so_many_commands_are_under_way():
    edge = {"service_ms": 1, "return_path": "delay", "ret_fixed_ms": 25}
    for places, adopted in ((2, 0), (3, 7)):
        net = nr.Network(
            snr_db=[30],
            control_step_ms=10,
            message_bytes=10,
            edge=edge | {"ret_inflight": places},
            **SURE,
        )
        outs = [net.step(None) for _ in range(10)]
        assert sum(out["act_new"].item() for out in outs) == adopted
        assert sum(out["cmd_dropped"].item() for out in outs) == (8 if places == 2 else 0)


def test_energy_of_a_transmission_a_reception_and_sleep():
    net = nr.Network(snr_db=[30], dl=True, energy={"battery_j": 0.004}, **SURE)
    net.submit(10)
    net.submit(10, direction="dl")
    out = net.step(None)
    assert out["energy_tx_j"].item() == pytest.approx(85.5e-6, rel=1e-3)
    assert out["energy_j"].item() == pytest.approx(85.5e-6 + 0.1 * 0.5e-3 + 0.001 + 0.002, rel=1e-4)
    assert [out[name].item() for name in ("tx_slots", "rx_slots", "low_battery")] == [1, 1, False]
    assert net.step(None)["battery_empty"].item()

    keys = {"drx_inactivity_ms": 0, "drx_cycle_ms": 100, "energy": {"drx_sleep_power_w": 0.001}}
    out = nr.Network(ues=1, drx=True, **keys).step(None)
    assert out["access_sleep_frac"].item() == 0.9
    assert out["energy_j"].item() == pytest.approx(0.1 * (0.1 * 0.02 + 0.9 * 0.001))


def test_background_ues_stay_in_their_regions_and_their_bytes_add_up():
    background = {"n_background": 2, "mobility": "random_waypoint", "speed_mps": 30}
    net = nr.Network(envs=4, ues=1, n_cells=3, background=background)
    outs = [net.step(None) for _ in range(40)]
    path = numpy.array([out["bg_pos"] for out in outs])
    assert numpy.linalg.norm(path - net.gnb_xy.repeat(2, axis=0), axis=-1).max() <= 50
    strides = numpy.linalg.norm(numpy.diff(path, axis=0), axis=-1)
    assert strides.max() == pytest.approx(3) == numpy.median(strides) and strides.min() < 2.9
    total = {name: sum(out[name].sum() for out in outs) for name in outs[0]}
    assert total["bg_offered_bytes"] == pytest.approx(4 * 6 * 200 * 1000, rel=0.002)
    left = total["bg_offered_bytes"] - total["bg_delivered_bytes"] - total["bg_lost_bytes"]
    assert 0 <= left - outs[-1]["bg_queue_bytes"].sum() < 4 * 6 * 1000
    assert outs[-1]["bg_n"].sum(-1).tolist() == [6] * 4 and outs[-1]["queue_len"].shape == (4, 1)


def test_background_load_is_its_share_of_the_prbs():
    background = {"n_background": 1, "placement": "fixed", "positions_m": [[100, 0]]}
    net = nr.Network(snr_db=[20], background=background, fading=False)
    trace = nr.SlotTrace.attach(net, robots=[1])
    used = net.step(None)["bg_util"].item()
    blocks = trace.to_frame().query("event in ('tb_new', 'tb_retx')")
    assert used == pytest.approx(blocks["n_prb"].sum() / (40 * 51)) and used > 0
    assert_allclose(blocks["value"] + 10 * numpy.log10(blocks["n_prb"] / 10), 3, atol=1e-4)


@pytest.mark.parametrize("chosen", [[1], 1, numpy.array([False, True, False])])
def test_a_partial_reset_leaves_the_other_envs_alone(chosen):
    net, plain = nr.Network(**EVERYTHING), nr.Network(**EVERYTHING)
    drive(net, 4), drive(plain, 4)
    net.reset([])
    assert net.digest() == plain.digest()
    net.reset(chosen)
    outs = drive(net, 5, 4)
    assert_same(outs, drive(plain, 5, 4), [0, 2])
    assert outs[0]["t"].tolist() == [4, 0, 4]
    assert outs[0]["energy_cum_j"][1].tolist() == outs[0]["energy_j"][1].tolist()
    assert outs[0]["act_cap"][1].max() <= 0 and outs[0]["cap"][1].max() == 0


@pytest.mark.parametrize("keys", [{}, {"positions_m": [[10, 0]]}])
def test_a_reset_puts_moving_ues_back(keys):
    net = nr.Network(envs=2, ues=1, velocities_mps=[[100, 30]], **SURE, **keys)

    def walk(steps):
        return [net.step(None)["sinr_db"][:, 0].tolist() for _ in range(steps)]

    first = walk(4)
    assert first[0][0] != first[2][0]
    net.reset()
    assert walk(3) == first[:3]
    net.reset([0])
    assert walk(1) == [[first[0][0], first[3][1]]]
    given = net.step(None, positions_m=[40, 5])["sinr_db"][:, 0].tolist()
    net = pickle.loads(pickle.dumps(net))
    net.reset()
    assert walk(1) == [given]


def test_a_frame_queues_only_while_an_earlier_one_is_there(tmp_path):
    """With classes, frames are purged from the middle of a queue, and later ones take its front."""
    classes = {"scheduler": "qos", "qos_classes": 3, "qos_priority": [10, 50, 70]}
    net = nr.Network(snr_db=[12, 16, 20, 24], control_step_ms=5, timeout_steps=4, **classes)
    trace, draw = nr.SlotTrace.attach(net), random.Random(1)
    for _ in range(200):
        for _ in range(2):
            sizes = draw.choices([0, 0, 30, 400, 2500], k=4)
            net.submit(sizes, priority=draw.choices(range(3), k=4))
        net.step()
    trace.save(tmp_path / "run.csv")
    frames, causes = trace.frames(), pandas.read_csv(tmp_path / "run.causes.csv")
    causes["since_ms"] = causes.groupby("frame")["t_ms"].shift()
    ended_ms = frames["end_ms"].fillna(math.inf)
    earlier_ended_ms = ended_ms.groupby(frames["robot"]).transform(lambda ms: ms.cummax().shift())
    # A block may hold nothing but bytes of purged frames, and then those are what is being sent.
    blocks = trace.to_frame().drop(frames["tbs"].explode().dropna()).query("event == 'tb_new'")
    of_purged = set(zip(blocks["robot"], blocks["t_ms"], strict=True))
    waits = causes.query("record == 'wait.queued' and behind >= 0")
    assert len(waits) > 500
    slot_period_ms = 2.5  # the wait for the next uplink slot counts with what went before
    for wait in waits.itertuples():
        if not any(ue == wait.robot and wait.since_ms <= ms < wait.t_ms for ue, ms in of_purged):
            assert wait.t_ms <= earlier_ended_ms[wait.frame] + slot_period_ms, wait
            assert wait.since_ms <= ended_ms[wait.behind] + slot_period_ms, wait


def test_saving_again_leaves_no_table_of_the_earlier_run(tmp_path):
    for has_downlink in (True, False):
        net = nr.Network(dl=has_downlink, message_bytes=100)
        trace = nr.SlotTrace.attach(net)
        net.step()
        trace.save(tmp_path / "run.csv")
        assert (tmp_path / "run.dl-frames.csv").exists() == has_downlink


def test_a_checkpoint_resumes_bit_for_bit(tmp_path):
    net = nr.Network(**EVERYTHING, seed=5)
    trace = nr.SlotTrace.attach(net)
    drive(net, 8)
    net.save_checkpoint(tmp_path / "state")
    loaded = nr.Network(**EVERYTHING, seed=6, threads=2, simd="scalar")
    loaded.load_checkpoint(tmp_path / "state")
    copies = [loaded, pickle.loads(pickle.dumps(net)), copy.deepcopy(net)]
    late_trace = nr.SlotTrace.attach(loaded)
    outs = []
    for one in (net, *copies):
        outs.append(drive(one, 5, 8))
        one.reset([2])
        outs[-1] += drive(one, 5, 13)
        assert_same(outs[0], outs[-1])
        assert (one.digest(), one.counters()) == (net.digest(), net.counters())
    assert late_trace.frames()["arrival_ms"].min() == 80
    with pytest.raises(wl.Error, match="trace"):
        net.load_checkpoint(tmp_path / "state")
    assert len(trace.frames()) > len(late_trace.frames())


def test_a_checkpoint_names_the_keys_that_differ():
    state = nr.Network(ues=2).state_dict()
    with pytest.raises(wl.Error, match=r"pf_window \(100 there, 50 here\)"):
        nr.Network(ues=2, pf_window=50).load_state_dict(state)
    with pytest.warns(wl.InputWarning, match="pf_window"):
        nr.Network(ues=2, pf_window=50).load_state_dict(state, strict=False)
    with pytest.raises(wl.Error, match="ues"):
        nr.Network(ues=3).load_state_dict(state, strict=False)


def test_a_hook_jams_in_order_and_its_error_is_raised():
    net = nr.Network(envs=2, snr_db=[20, 20], message_bytes=500, threads=2, control_step_ms=10)
    calls = []

    def jam(sinr_db, env, slot, direction):
        calls.append((env, slot, direction, sinr_db.shape))
        return sinr_db - [[0], [100 * env]]

    net.set_sinr_hook(jam)
    outs = [net.step(None) for _ in range(3)]
    assert (sum(out["delivered"].sum(-1) for out in outs) > 0).tolist() == [[1, 1], [1, 0]]
    assert calls[:8] == [(env, g, "ul", (2, 13)) for env in (0, 1) for g in (4, 9, 14, 19)]
    net.set_sinr_hook(lambda *_: net.reset())
    with pytest.raises(wl.Error, match="between steps"):
        net.step()
    net.set_sinr_hook(None)
    assert net.step(None)["t"].tolist() == [4, 4]


def test_bad_inputs_change_nothing():
    net = nr.Network(envs=2, ues=3)
    before = net.digest()
    for call, words in [
        (lambda: net.submit([100, 2.5, 100]), "whole numbers"),
        (lambda: net.submit([100, math.nan, 100]), "whole numbers"),
        (lambda: net.submit(None, nr.Requests([1, 1, 3])), "size class 3"),
        (lambda: net.submit(None), "either bytes or size classes"),
        (lambda: net.reset([0, 2]), "2 envs"),
        (lambda: net.reset([True]), "mask of 2"),
        (lambda: net.step(None, numpy.zeros((3, 2))), "poses as"),
        (lambda: net.step([5, 5, 5]), "step.None, channel"),
    ]:
        with pytest.raises(wl.Error, match=words):
            call()
    assert net.digest() == before


def test_frames_of_one_block_both_wait_for_access():
    net = nr.Network(snr_db=[25], control_step_ms=10, sr_grant_delay_slots=40, **SURE)
    trace = nr.SlotTrace.attach(net)
    for size in (20, 20):
        net.submit(size)
    for _ in range(4):
        net.step(None)
    for frame in (0, 1):
        assert loop_causes(trace, frame) == {"access": 22, "transmit": 0.5}


def test_traced_time_is_summed_over_full_resets():
    sleepy = {"drx": True, "drx_inactivity_ms": 2, "drx_cycle_ms": 100, "drx_on_ms": 2}
    net = nr.Network(snr_db=[25], control_step_ms=10, **sleepy, **SURE)
    trace = nr.SlotTrace.attach(net)
    asleep_ms = 0
    for runs in (1, 2, 3):
        net.submit(20)
        asleep_ms += sum(net.step(None)["access_sleep_frac"].item() * 10 for _ in range(10))
        summary = trace.summary()
        assert summary.traced_ms.item() == 98 * runs  # uplink slots begin at 2 to 99.5 ms
        assert summary.dormant_ms.item() == pytest.approx(asleep_ms, abs=5 * runs)
        net.reset()


def test_a_frame_queues_from_the_first_block_of_the_one_before():
    net = nr.Network(snr_db=[25], control_step_ms=20, **SURE)
    trace = nr.SlotTrace.attach(net)
    net.submit(8000)
    net.submit(20)
    net.step(None)
    sent_ms = trace.to_frame().t_ms[trace.frames().tbs[1][0]]
    assert sent_ms > 4.5
    assert loop_causes(trace, 1) == {"access": 4.5, "queued": sent_ms - 4.5, "transmit": 0.5}


def test_slots_lost_to_other_ues_are_not_access(tmp_path):
    """Under maxci the better UE takes every slot while it has bytes."""
    net = nr.Network(snr_db=[25, 10], control_step_ms=10, scheduler="maxci", **SURE)
    trace = nr.SlotTrace.attach(net)
    net.submit(numpy.array([[150000, 0]]))
    net.step(None)
    net.submit(numpy.array([[0, 20]]))
    for _ in range(15):
        net.step(None)
    times = trace.to_frame().query("robot == 1").groupby("event").t_ms.min()
    assert times.sr_grant == 14.5 and times.grant > 50
    expected = {"access": 4.5, "scheduler": times.grant - 14.5, "transmit": 0.5}
    saved = nr.SlotTrace.load(trace.save(tmp_path / "run.csv")[0])
    assert loop_causes(trace, 1) == loop_causes(saved, 1) == expected


def test_an_early_end_of_a_tail_claims_no_timer():
    keys = {"ul_grant_model": "bsr", "rlc_tail_timer_ms": 100}
    net = nr.Network(snr_db=[25], control_step_ms=10, **keys, **SURE)
    trace = nr.SlotTrace.attach(net)
    for _ in range(2):
        net.submit(100)
        net.step(None)
    story = str(trace.capture.explain(id=0))
    assert "kept its last bytes back" in story and "timer" not in story


def test_service_without_sharing_is_one_stretch():
    edge = {"discipline": "ps", "service_ms": 30}
    net = nr.Network(snr_db=[25], control_step_ms=10, edge=edge, **SURE)
    trace = nr.SlotTrace.attach(net)
    net.submit(100)
    for _ in range(5):
        net.step(None)
    assert loop_causes(trace, 0)["service"] == 30
    story = str(trace.capture.explain(id=0))
    assert "the edge worked on it" in story and "× the edge" not in story


def shared_jobs():
    """Jobs of 30 ms arrive at 5 and 15 ms. They share the server from 15 to 55 ms."""
    edge = {"discipline": "ps", "service_ms": 30}
    net = nr.Network(snr_db=[25], control_step_ms=10, edge=edge, **SURE)
    trace = nr.SlotTrace.attach(net)
    for _ in range(2):
        net.submit(100)
        net.step(None)
    return net, trace


@pytest.mark.parametrize("is_read_meanwhile", [False, True])
def test_shared_service_is_one_stretch(is_read_meanwhile):
    net, trace = shared_jobs()
    for step in range(6):
        net.step(None)
        if is_read_meanwhile and step == 1:
            trace.summary()
    for frame in (0, 1):
        causes = loop_causes(trace, frame)
        assert (causes["service"], causes["edge_queue"]) == (30, 20)
        assert ("× the edge" in str(trace.capture.explain(id=frame))) == is_read_meanwhile


@pytest.mark.parametrize("env", [None, 0])
def test_a_reset_ends_shared_jobs_with_the_service_that_they_had(tmp_path, env):
    net, trace = shared_jobs()
    net.step(None)
    net.reset(env)
    net.submit(100)
    for _ in range(4):
        net.step(None)
    saved = nr.SlotTrace.load(trace.save(tmp_path / "run.csv")[0])
    assert [loop_causes(trace, frame)["service"] for frame in range(3)] == [17.5, 7.5, 30]
    assert all(loop_causes(saved, frame) == loop_causes(trace, frame) for frame in range(3))


@pytest.mark.parametrize(
    ("keys", "shape"),
    [
        ({"envs": 3, "ues": 3}, (3, 3)),
        ({"envs": 2, "ues": 2}, (2, 2)),
        ({"envs": 4, "ues": 5, "n_prb": 30, "rbg_size": 10}, (4, 5, 3)),
    ],
)
def test_a_channel_that_may_be_poses_or_snrs_must_be_named(keys, shape):
    net, channel = nr.Network(shadow_sigma_db=0, **keys), numpy.full(shape, 10.0)
    with pytest.raises(wl.Error, match="may be SNRs or poses"):
        net.step(None, channel)
    assert (net.step(None, snr_db=channel)["sinr_db"] == 10).all()
    expected_db = 23 + 90 - 40 - 35 * numpy.log10(200**0.5)
    assert net.step(None, positions_m=channel)["sinr_db"] == pytest.approx(expected_db, abs=1e-3)
