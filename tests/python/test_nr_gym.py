"""The NR model as a Gymnasium environment, held to Gymnasium's own checks."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy
import pytest
import whylate as wl
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from whylate.nr import Network

NAME = "whylate.nr_gym:whylate/NR-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings", [{}, {"edge": True, "energy": True, "features": ["act_latency", "battery_frac"]}]
)
def test_gymnasiums_checks_pass(settings):
    check_env(gymnasium.make(NAME, control_step_ms=10, **settings).unwrapped)


def test_a_vector_of_one_equals_gymnasiums_own_around_a_single_env():
    """So episodes end and restart in the steps in which Gymnasium would have them."""
    ours, theirs = (
        gymnasium.make_vec(NAME, 1, mode, episode_steps=3, snr_db=[30], fading=False, olla=False)
        for mode in ("vector_entry_point", "sync")
    )
    assert (ours.action_space, ours.observation_space) == (
        theirs.action_space,
        theirs.observation_space,
    )
    ours.reset(seed=1), theirs.reset(seed=1)
    for _ in range(10):
        actions = ours.action_space.sample()
        for own, expected in zip(ours.step(actions), theirs.step(actions), strict=True):
            numpy.testing.assert_equal(own, expected)


def test_envs_end_and_restart_one_by_one():
    def has_backlog(out):
        return out["queue_len"].max(axis=1) >= 2

    keys = {"snr_db": [0], "msg_sizes": [10**6], "episode_steps": 4}
    envs = RecordEpisodeStatistics(gymnasium.make_vec(NAME, 2, terminate=has_backlog, **keys))
    envs.reset(seed=0)
    steps = [envs.step(numpy.array([[1], [0]])) for _ in range(5)]
    assert [step[2].tolist() for step in steps] == [[0, 0], [1, 0], [0, 0], [0, 0], [1, 0]]
    assert [step[3].tolist() for step in steps] == [[0, 0], [0, 0], [0, 0], [0, 1], [0, 0]]
    assert steps[3][4]["episode"]["r"][1] == -(1 + 2 + 3 + 4)
    assert all(step[0] in envs.observation_space for step in steps)
    with pytest.raises(wl.Error, match="no feature 'act_age'"):
        gymnasium.make_vec(NAME, 2, features=["act_age"])


def test_an_episode_begins_with_true_observations():
    features = ["sinr_db", "battery_frac", "act_latency", "age"]
    keys = {"snr_db": [20, 5], "edge": True, "energy": {"initial_soc": 0.5}, "episode_steps": 1}
    envs = gymnasium.make_vec(NAME, 2, features=features, **keys)
    first = [[[20, 0.5, -1, 0], [5, 0.5, -1, 0]]] * 2
    assert envs.reset(seed=1)[0].tolist() == first
    stepped = envs.step(numpy.ones((2, 2), int))[0].tolist()
    assert stepped != first
    partly = envs.reset(options={"reset_mask": numpy.array([True, False])})[0].tolist()
    assert partly == [first[0], stepped[1]]
    assert envs.step(numpy.ones((2, 2), int))[0][1].tolist() == first[1]


def test_envs_differ_unless_they_are_given_a_seed(tmp_path):
    def are_alike(**keys):
        seen, _ = gymnasium.make_vec(NAME, 2, "sync", **keys).reset()
        return (seen[0] == seen[1]).all()

    (tmp_path / "seeded.yaml").write_text("seed: 0")
    (tmp_path / "plain.yaml").write_text("ues: 3")
    assert not are_alike() and not are_alike(scenario=tmp_path / "plain.yaml")
    assert are_alike(seed=0) and are_alike(scenario=tmp_path / "seeded.yaml")


def test_no_step_shows_between_episodes():
    keys = {"snr_db": [20], "message_bytes": 100, "episode_steps": 2}
    envs, actions = gymnasium.make_vec(NAME, 2, **keys), numpy.zeros((2, 1), int)

    def clocks(steps):
        return [envs.step(actions) and envs.observations["t"].tolist() for _ in range(steps)]

    envs.reset(seed=1)
    assert clocks(4) == [[0, 0], [1, 1], [-1, -1], [0, 0]]
    assert envs.network.counters(env=0)["frames"] == 3
    kept = envs.observations
    envs.reset(options={"reset_mask": numpy.array([True, False])})
    assert (kept["t"].tolist(), envs.observations["t"].tolist()) == ([0, 0], [-1, 0])
    assert clocks(3) == [[0, 1], [1, -1], [-1, 0]]
    assert envs.observations["age"].tolist() == [[0], [1]]


def test_the_first_observation_is_of_the_new_channel_and_changes_nothing():
    keys = {"ues": 5, "n_cells": 3, "seed": 2}
    envs = gymnasium.make_vec(NAME, 4, features=["sinr_db", "serving_cell"], **keys)
    seen, _ = envs.reset(seed=2)
    out = Network(envs=4, **keys).step(None)
    numpy.testing.assert_allclose(seen, numpy.dstack([out["sinr_db"], out["serving_cell"]]), 1e-6)
    unobserved = Network(envs=4, **keys)
    for network in (envs.network, unobserved):
        network.step(positions_m=[125, 46])
    assert envs.network.digest() == unobserved.digest()


def test_the_example_improves_its_policy_and_explains_a_frame():
    example = Path(__file__).parents[2] / "examples/python/tune_offloading.py"
    environment = {**os.environ, "PYTHONPATH": str(Path(wl.__file__).parents[1])}
    printed = subprocess.check_output([sys.executable, example], env=environment, text=True)
    scores = [float(line.split()[-1]) for line in printed.splitlines() if "reward" in line]
    assert scores[-1] > 1.2 * scores[0] > 0
    assert "loop.begin" in printed
