"""Tunes when robots offload a camera frame, and which size, then explains the slowest loop.

Eight robots share a cell and one edge server. A large frame is worth three small ones, but only if
its command is back within two steps. Needs the extras `gym` and `frames`.
"""

from typing import Any

import numpy
from numpy.typing import NDArray
from whylate import nr
from whylate.nr_gym import NetworkVectorEnv

Array = NDArray[Any]

ENVS, STEPS = 64, 40
SCENARIO: dict[str, Any] = {
    "snr_db": [2, 5, 8, 11, 14, 17, 20, 23],
    "seed": 0,
    "control_step_ms": 50,
    "msg_sizes": [2000, 12000],
    "ul_grant_model": "bsr",
    "edge": {"service_ms": [2, 6], "service_dist": "exponential", "return_path": "delay"},
}


def act(seen: Array, policies: Array) -> Array:
    """A policy is the SINR from which frames are large, and the queue at which none is sent."""
    sinr_db, queue_len = seen[..., 0], seen[..., 1]
    size = numpy.where(sinr_db >= policies[:, :1], 2, 1)
    return numpy.where(queue_len < policies[:, 1:], size, 0)


def play(envs: NetworkVectorEnv, policies: Array) -> Array:
    """One episode, with a policy for each env. Returns their rewards for a step and robot."""
    seen, _ = envs.reset()
    sizes = numpy.zeros((STEPS, *seen.shape[:2]), int)
    worth = numpy.zeros(envs.num_envs)
    for step in range(STEPS):
        sizes[step] = act(seen, policies)
        seen, *_ = envs.step(sizes[step])
        out = envs.observations
        answered = numpy.take_along_axis(sizes, out["act_cap"][None], axis=0)[0]
        in_time = out["act_new"] & (out["act_latency"] <= 2)
        worth += (in_time * numpy.where(answered == 2, 3, 1)).mean(axis=1)
    return worth / STEPS


def main() -> None:
    # The cross-entropy method: each round tries a policy in every env, and keeps the best.
    envs = NetworkVectorEnv(ENVS, episode_steps=STEPS, **SCENARIO)
    random = numpy.random.default_rng(0)
    mean, spread = numpy.array([5.0, 4.0]), numpy.array([8.0, 2.0])
    for number in range(6):
        policies = random.normal(mean, spread, (ENVS, 2))
        rewards = play(envs, policies)
        best = policies[numpy.argsort(rewards)[-ENVS // 8 :]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.2
        print(f"round {number}: mean reward {rewards.mean():.2f}")
    print(f"\nSend large frames from {mean[0]:.1f} dB, and none with {mean[1]:.1f} queued.\n")

    one = NetworkVectorEnv(1, episode_steps=STEPS, **SCENARIO)
    trace = nr.SlotTrace.attach(one.network)
    play(one, mean[None])
    print(trace.capture.why())


if __name__ == "__main__":
    main()
