"""The NR model as a Gymnasium environment. Install it with the extra `gym`.

envs = gymnasium.make_vec("whylate.nr_gym:whylate/NR-v0", num_envs=64, ues=4)

In each step, every UE sends one frame of a size in msg_sizes, or none.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ._capture import Path
from ._errors import Error
from .nr import Network, Observations, Requests

__all__ = ["NetworkEnv", "NetworkVectorEnv", "freshness"]

Array = NDArray[Any]
Info = dict[str, Any]


def freshness(observations: Observations) -> Array:
    """The usual reward: less for each step of the UEs' mean age."""
    return numpy.asarray(-observations["age"].mean(axis=1))


class NetworkVectorEnv(VectorEnv[Array, Array, Array]):
    """All envs of one network. An episode is truncated after `episode_steps`.

    An action is a size class for each UE, 0 for no frame. An observation is [ue, feature], where a
    feature is any of the step's arrays of [env, ue], or "age": the steps since the capture of the
    newest frame that was delivered, or with an edge of the command that the UE holds. NaN becomes
    -1. `reward` and `terminate` turn the step's arrays into one value for each env. Other keywords
    are those of `Network`, but a `seed` that is neither given nor in the scenario is drawn anew.
    """

    def __init__(
        self,
        num_envs: int = 1,
        scenario: Path | None = None,
        *,
        episode_steps: int = 100,
        features: Sequence[str] = ("sinr_db", "queue_len", "queue_bytes", "age"),
        reward: Callable[[Observations], ArrayLike] = freshness,
        terminate: Callable[[Observations], ArrayLike] | None = None,
        **keys: object,
    ) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}
        self.num_envs = num_envs
        self._scenario, self._keys = scenario, {**keys, "envs": num_envs}
        self._episode_steps, self._features = episode_steps, features
        self._reward, self._terminate = reward, terminate
        # Gymnasium makes many envs from the same arguments, and they must not be one world.
        self.network = Network(scenario, **self._keys, _fallback_seed=secrets.randbits(63))
        self.observations: Observations = {}  # all that the last step or reset saw, with "age"
        self._check_features()

        ues, most = self.network.ues, numpy.finfo(numpy.float32).max
        size_count = dict(self.network._keys)["msg_sizes"].count(",") + 1
        self.single_action_space = gymnasium.spaces.MultiDiscrete([size_count + 1] * ues)
        self.single_observation_space = gymnasium.spaces.Box(-most, most, (ues, len(features)))
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._seen = numpy.zeros((num_envs, ues, len(features)), numpy.float32)
        self._newest = numpy.zeros((num_envs, ues), numpy.int64)
        self._has_ended = numpy.zeros(num_envs, bool)

    def _check_features(self) -> None:
        arrays = self.network._list_arrays()
        known = ["age"] + [
            name for name, shape in arrays if len(shape) == 2 and not name.startswith("bg_")
        ]
        for name in self._features:
            if name not in known:
                raise Error(f"this network has no feature {name!r}; choose from {', '.join(known)}")

    def _see(self, out: Observations, envs: Array | slice) -> None:
        out["age"] = out["t"][:, None] + 1 - self._newest
        for column, name in enumerate(self._features):
            self._seen[envs, :, column] = numpy.nan_to_num(out[name][envs], nan=-1)

    def _begin_episodes(self, mask: Array) -> None:
        self._newest[mask] = self._has_ended[mask] = 0
        start = self.network._observe_start()
        self._see(start, mask)
        for name in start.keys() & self.observations.keys():
            start[name][~mask] = self.observations[name][~mask]
        self.observations = start

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """A seed makes a new `network`. The option "reset_mask" resets only some envs."""
        mask = (options or {}).get("reset_mask")
        if seed is not None and mask is not None:
            raise Error("a seed restarts every env; give it or reset_mask, not both")
        if seed is None:
            self.network.reset(mask)
        else:
            if isinstance(seed, Sequence):
                seed = int(numpy.random.SeedSequence(seed).generate_state(1)[0])
            super().reset(seed=int(seed))
            self.network = Network(self._scenario, **{**self._keys, "seed": seed})
        restarted = numpy.zeros(self.num_envs, bool)
        restarted[slice(None) if mask is None else self.network._choose_envs(mask)] = True
        self._begin_episodes(restarted)
        return self._seen.copy(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        """An env whose episode ended in the last step is reset in this one, whatever its action."""
        restarting = self._has_ended.copy()
        if restarting.all():
            self.network.reset(restarting)
            self._begin_episodes(restarting)
            return self._seen.copy(), numpy.zeros(self.num_envs), ~restarting, ~restarting, {}
        self.network.submit(Requests(numpy.where(restarting[:, None], 0, actions)))
        out = self.observations = self.network.step(None)
        numpy.maximum(self._newest, out.get("act_cap", out["newest"]), out=self._newest)
        self._see(out, slice(None))
        rewards = numpy.where(restarting, 0.0, self._reward(out))
        truncated = (out["t"] + 1 >= self._episode_steps) & ~restarting
        terminated = (
            numpy.asarray(self._terminate(out) if self._terminate else False, bool) & ~restarting
        )
        self._has_ended = truncated | terminated
        if restarting.any():
            self.network.reset(restarting)
            self._begin_episodes(restarting)
        return self._seen.copy(), rewards, terminated, truncated, {}


class NetworkEnv(gymnasium.Env[Array, Array]):
    """One env, for code that takes no vector. `vector` has its network and observations."""

    def __init__(self, scenario: Path | None = None, **settings: Any) -> None:
        self.vector = NetworkVectorEnv(1, scenario, **settings)
        self.action_space = self.vector.single_action_space
        self.observation_space = self.vector.single_observation_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        return self.vector.reset(seed=seed)[0][0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        seen, rewards, terminated, truncated, _ = self.vector.step(action)
        return seen[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}


gymnasium.register(
    "whylate/NR-v0",
    entry_point="whylate.nr_gym:NetworkEnv",
    vector_entry_point="whylate.nr_gym:NetworkVectorEnv",
)
