"""The NR model from Python, against its own program."""

import os
import pickle
import subprocess
import sys

import numpy
import pandas
import pytest
import whylate as wl
from whylate import nr


def traced(robots=None):
    network = nr.Network(envs=2, ues=4, control_step_ms=20, seed=3)
    trace = nr.SlotTrace.attach(network, env=0, robots=robots)
    ended = []
    for step in range(10):
        assert network.submit(2500, tags=step).shape == (2, 4)
        ended.append(network.step(snr_db=numpy.array([5, 12, 15, 18])))
    return network, trace, numpy.concatenate(ended)


def test_a_run_equals_the_programs(program, tmp_path):
    flags = [
        "--snr-db",
        "5,12,15,18",
        "--message-bytes",
        "2500",
        "--steps",
        "10",
        "--envs",
        "2",
        "--seed",
        "3",
    ]
    program("bin/whylate-nr")(*flags, "--set", "control_step_ms=20", "--tables", tmp_path / "t")
    theirs = pandas.read_csv(tmp_path / "t.summary.csv")
    pandas.testing.assert_frame_equal(traced()[1].summary(), theirs, check_dtype=False)


def test_outcomes_counters_frames_and_the_explainer_agree():
    network, trace, ended = traced(robots=[0, 3])
    delivered = ended[ended["status"] == nr.DELIVERED]
    assert network.counters()["delivered"] == len(delivered) > 40
    assert (delivered["arrival_ns"] == delivered["tag"] * network.step_ns).all()
    ours = delivered[delivered["frame"] >= 0]
    assert set(ours["ue"]) == {0, 3}
    frames = trace.frames().set_index("frame").loc[ours["frame"]]
    assert frames["delay_ms"].tolist() == pytest.approx(ours["delay_ns"] / 1e6)
    assert set(trace.to_frame().loc[frames["tbs"].iloc[0], "event"]) <= {"tb_new", "tb_retx"}
    assert trace.capture.summary()["total"]["max_ns"] == ours["delay_ns"].max()
    assert not trace.truncated


@pytest.mark.parametrize("name", ["run.parquet", "run.csv"])
def test_a_saved_trace_loads_and_plots(tmp_path, name):
    trace = traced()[1]
    trace.save(tmp_path / name)
    loaded = nr.SlotTrace.load(tmp_path / name)
    pandas.testing.assert_frame_equal(loaded.to_frame("samples"), trace.to_frame("samples"))
    assert "HARQ" in loaded.plot_timeline(robot=0).svg()
    assert "<svg" in loaded.plot_slot_heatmap().svg()


def test_positions_set_the_channel_and_a_dropped_trace_frees_the_network():
    network = nr.Network(ues=2)
    nr.SlotTrace.attach(network)
    trace = nr.SlotTrace.attach(network, pairs=[(0, 0), (0, 1)])
    network.submit([[4000, 4000]])
    network.step(positions_m=[[10, 0], [120, 0]])
    near, far = trace.summary()["sinr_tx_mean_db"]
    assert near > far


def test_bad_requests_say_what_to_do():
    network = nr.Network(ues=2)
    for call, words in [
        (lambda: nr.Network(uess=2), "ues"),
        (lambda: network.submit([1, 2, 3]), r"\(1, 2\)"),
        (lambda: network.submit(-1), "whole numbers"),
        (lambda: network.submit(10, direction="dl"), "dl"),
        (lambda: network.counters(ue=2), "2 UEs"),
        (lambda: nr.SlotTrace.attach(network, robots=[9]), "9"),
        (lambda: nr.SlotTrace.attach(network).frames("dl"), "no downlink"),
    ]:
        with pytest.raises(wl.Error, match=words):
            call()


def test_negative_numbers_do_not_stand_for_everything():
    net = nr.Network(envs=2, ues=2)
    for call in (
        lambda: net.reset(-1),
        lambda: nr.SlotTrace.attach(net, robots=[-1]),
        lambda: net.submit(100, tags=-1),
    ):
        with pytest.raises(wl.Error, match="from 0"):
            call()


def test_a_trace_never_replaces_another_programs_capture(tmp_path):
    capture = tmp_path / "run"
    stamping = "import whylate as wl; wl.stamp('in', 1); wl.stamp('out', 1)"
    environment = {**os.environ, "WHYLATE_DIR": capture, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", stamping], env=environment, check=True)
    with pytest.raises(wl.Error, match="no slot trace"):
        nr.SlotTrace.attach(nr.Network(), capture=capture)
    assert wl.open(capture).summary()["complete"] == 1
    for _ in range(2):
        nr.SlotTrace.attach(nr.Network(), capture=tmp_path / "slots").detach()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_steps_as_its_parent_does():
    network = nr.Network(envs=8, ues=4, threads=2)
    network.step(snr_db=10)
    child = os.fork()
    network.submit(2500)
    network.step(snr_db=10)
    if child == 0:
        os._exit(network.digest() % 256)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == network.digest() % 256


def test_tables_take_no_samples_of_another_run(tmp_path):
    traced()[1].save(tmp_path / "z.parquet")
    traced(robots=[1])[1].save(tmp_path / "z.csv", samples=False)
    with pytest.warns(Warning, match="no .samples table"):
        assert nr.SlotTrace.load(tmp_path / "z.csv").summary().sinr_tx_mean_db.isna().all()


def test_a_mask_of_numbers_and_a_hook_without_numbers_are_refused():
    network = nr.Network(envs=4)
    with pytest.raises(wl.Error, match="booleans"):
        network.reset([0, 1, 0, 0])
    network.set_sinr_hook(lambda sinr_db, *_: sinr_db.fill(numpy.nan))
    network.submit(100)
    with pytest.raises(wl.Error, match="not a number"):
        network.step(snr_db=10)


def test_a_pickle_resumes_elsewhere_but_not_with_other_curves(tmp_path, monkeypatch):
    def write_curves(shift_db):
        header = "mcs_table,mcs,cb_bits,snr_first_db,snr_last_db,p0,p1"
        rows = [f"1,{mcs},1000,{mcs + shift_db - 6},{mcs + shift_db - 4},1,0" for mcs in range(29)]
        (tmp_path / "b.csv").write_text("\n".join([header, *rows]))

    write_curves(0)
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(nr.Network(bler_table="b.csv"))
    monkeypatch.chdir("/")
    pickle.loads(pickled)
    write_curves(5)
    with pytest.raises(wl.Error, match="curves of bler_table"):
        pickle.loads(pickled)
