"""The NR model's network: its inputs, its step and its checkpoints."""

from __future__ import annotations

import contextlib
import enum
import functools
import json
import os
import pathlib
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, overload

import numpy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._capture import Path
from ._errors import Error, InputWarning

Direction = Literal["ul", "dl"]
Observations = dict[str, NDArray[Any]]
Triggers = ArrayLike | Mapping[str, ArrayLike]
SinrHook = Callable[[NDArray[numpy.float32], int, int, Direction], ArrayLike | None]

DELIVERED, TIMED_OUT, DROPPED = range(3)

OUTCOME = numpy.dtype(
    [(name, "i8") for name in ("env", "ue", "direction", "status")]
    + [("tag", "u8")]
    + [(name, "i8") for name in ("frame", "bytes", "arrival_ns", "end_ns", "delay_ns")]
    + [(name, "i8") for name in ("queue_index", "missed_deadline")]
)

ALL = -1


class _Absent(enum.Enum):
    ABSENT = enum.auto()


class Requests(NamedTuple):
    """What each [env, ue] sends: `send` is a place in msg_sizes from 1, or 0 for nothing.

    `det` marks the frames that report their env's hazard `hid`, for the observation det_env.
    """

    send: ArrayLike
    det: ArrayLike | None = None
    hid: ArrayLike | None = None


def direction_number(direction: str) -> int:
    if direction not in ("ul", "dl"):
        raise Error(f"direction is 'ul' or 'dl', not {direction!r}")
    return int(direction == "dl")


def index_or_all(index: int | None) -> int:
    """To the model -1 is all of them, whereas in Python it would be expected to be the last."""
    if index is not None and index < 0:
        raise Error(f"envs and UEs are numbered from 0, so there is no {index}")
    return ALL if index is None else index


def _as_plain(value: Any) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()


def _as_yaml(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=_as_plain)


def _spread(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    if isinstance(values, numpy.ndarray) and values.shape == shape:
        return values
    try:
        return numpy.broadcast_to(values, shape)
    except ValueError:
        raise Error(f"{name} has the shape {numpy.shape(values)}; give {shape}") from None


def _pack_whole(
    name: str, values: ArrayLike | None, shape: tuple[int, ...], dtype: DTypeLike
) -> bytes | None:
    """Floats will do if they are whole, as sizes from a policy often are."""
    if values is None:
        return None
    array = _spread(name, values, shape)
    if array.dtype.kind in "biuf":
        with numpy.errstate(invalid="ignore"):
            whole = array.astype(dtype)
        if (whole == array).all():
            return whole.tobytes()
    limits = numpy.iinfo(numpy.dtype(dtype).type)
    raise Error(f"{name} takes whole numbers from {limits.min} to {limits.max}")


def _pack(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike) -> bytes:
    return _spread(name, values, shape).astype(dtype).tobytes()


def _call_hook(
    hook: SinrHook, rows: bytearray, ues: int, rbgs: int, env: int, slot: int, is_downlink: int
) -> None:
    sinr_db = numpy.frombuffer(rows, numpy.float32).reshape(ues, -1)[:, :rbgs]
    changed_db = hook(sinr_db, env, slot, "dl" if is_downlink else "ul")
    if changed_db is not None:
        sinr_db[:] = _spread("the hook's result", changed_db, sinr_db.shape)
    if numpy.isnan(sinr_db).any():
        raise Error("the hook gave a SINR that is not a number")


class Network:
    """Many independent networks (envs) of many UEs, advanced one control step at a time.

    Keywords are the keys of a scenario, and override those of the YAML file `scenario`. A pickled
    or copied network goes on bit for bit as this one would.
    """

    def __init__(self, scenario: Path | None = None, /, **keys: object) -> None:
        seed = str(keys.pop("_fallback_seed", 0))  # unless the file or a keyword has one
        table = keys.get("bler_table")
        if isinstance(table, (str, os.PathLike)) and os.path.exists(table):
            keys["bler_table"] = os.path.abspath(table)  # for a pickle that is loaded elsewhere
        pairs = [(name, _as_yaml(value)) for name, value in keys.items()]
        pairs.sort(key=lambda pair: pair[0] != "preset")
        made = _native.nr_new(
            seed, os.fsencode(os.path.abspath(scenario) if scenario else ""), pairs
        )
        self._handle, self.envs, self.ues, self._rbgs, self.step_ns, sites, self._keys = made
        self.gnb_xy: NDArray[numpy.float64] = numpy.array(sites)
        self._lock = threading.RLock()  # a step runs without the interpreter's
        self._is_stepping = False
        self._after_step: list[Callable[[], object]] = []
        self._changes = 0  # steps and resets, which outdate a trace's tables
        self._end_trace: Any = None  # the finalizer of the latest trace
        self._hook: SinrHook | None = None
        self._block_bytes = 0
        self._arrays: list[tuple[str, tuple[int, ...], str, int]] = []

    def __repr__(self) -> str:
        return f"<whylate.nr.Network of {self.envs} envs with {self.ues} UEs>"

    @contextlib.contextmanager
    def _between_steps(self) -> Iterator[object]:
        with self._lock:
            if self._is_stepping:
                raise Error("the SINR hook cannot use its network; do that between steps")
            yield self._handle

    def submit(
        self,
        frame_bytes: ArrayLike | Requests | None,
        requests: Requests | None = None,
        *,
        tags: ArrayLike | None = None,
        priority: ArrayLike | None = None,
        deadline_ms: ArrayLike | None = None,
        direction: Direction = "ul",
    ) -> NDArray[numpy.bool_]:
        """Queues a frame for each [env, ue] whose size is not 0, and says which were accepted.

        Give the sizes in bytes, or size classes as isaac-net does: `submit(None, Requests(send))`.
        """
        shape = (self.envs, self.ues)
        if isinstance(frame_bytes, Requests):
            frame_bytes, requests = None, frame_bytes
        send, detections, hazards = requests or (None, None, None)
        arrays = (
            _pack_whole("frame_bytes", frame_bytes, shape, numpy.uint32),
            _pack_whole("send", send, shape, numpy.uint32),
            _pack_whole("tags", tags, shape, numpy.uint64),
            _pack_whole("priority", priority, shape, numpy.uint32),
            None if deadline_ms is None else _pack("deadline_ms", deadline_ms, shape, float),
            None if detections is None else _pack("det", detections, shape, bool),
            _pack_whole("hid", hazards, shape[:1], numpy.int32),
        )
        with self._between_steps() as handle:
            queued = _native.nr_submit(handle, direction_number(direction), *arrays)
        return numpy.frombuffer(queued, numpy.bool_).reshape(shape)

    def _name_channel(self, channel: ArrayLike) -> str:
        shape = numpy.shape(channel)
        if len(shape) > 1 and shape[:2] != (self.envs, self.ues):
            raise Error(
                f"the channel has the shape {shape}; give SNRs as {(self.envs, self.ues)} "
                f"or poses as {(self.envs, self.ues, 2)}"
            )
        may_be_poses = shape[-1:] in ((2,), (3,)) and shape[-2:-1] == (self.ues,)
        may_be_snrs = len(shape) < 3 or shape[2] == self._rbgs
        if may_be_poses and may_be_snrs and len(self.gnb_xy) == 1:
            raise Error(
                f"a channel of the shape {shape} may be SNRs or poses; "
                "give it as snr_db= or as positions_m="
            )
        return "positions_m" if may_be_poses else "snr_db"

    def _pack_channel(self, name: str, values: ArrayLike) -> bytes:
        shape = numpy.shape(values)
        if name == "positions_m":
            inner = (3,) if shape[-1:] == (3,) else (2,)
        elif name == "pathgain_db":
            inner = (len(self.gnb_xy),)
        else:
            return _pack(name, values, (self.envs, self.ues, *shape[2:]), numpy.float32)
        return _pack(name, values, (self.envs, self.ues, *inner), numpy.float32)

    def _pack_triggers(self, triggers: Triggers | None) -> list[tuple[str | None, bytes]]:
        shape = (self.envs, self.ues)
        if isinstance(triggers, Mapping):
            return [(name, _pack(name, mask, shape, bool)) for name, mask in triggers.items()]
        return [] if triggers is None else [(None, _pack("triggers", triggers, shape, bool))]

    @overload
    def step(
        self,
        /,
        *,
        positions_m: ArrayLike | None = None,
        snr_db: ArrayLike | None = None,
        pathgain_db: ArrayLike | None = None,
        triggers: Triggers | None = None,
    ) -> NDArray[numpy.void]: ...

    @overload
    def step(
        self,
        t: None,
        channel: ArrayLike | None = None,
        /,
        *,
        positions_m: ArrayLike | None = None,
        snr_db: ArrayLike | None = None,
        pathgain_db: ArrayLike | None = None,
        triggers: Triggers | None = None,
    ) -> Observations: ...

    def step(
        self,
        t: _Absent | None = _Absent.ABSENT,
        channel: ArrayLike | None = None,
        /,
        *,
        positions_m: ArrayLike | None = None,
        snr_db: ArrayLike | None = None,
        pathgain_db: ArrayLike | None = None,
        triggers: Triggers | None = None,
    ) -> NDArray[numpy.void] | Observations:
        """Runs one step. `step(None, poses)`, as isaac-net writes it, returns the observations.

        Without the first argument it returns `ended()` instead. `channel` is poses or SNRs, by its
        shape, and is refused if that fits both.

        `positions_m` is [env, ue, 2 or 3], `snr_db` [env, ue] or [env, ue, rbg], and
        `pathgain_db` [env, ue, cell]; each holds until one is given again. `triggers` is a mask
        [env, ue] for all `event` traffic models, or one for each trigger's name.
        """
        if t is not None and t is not _Absent.ABSENT:
            raise Error("each env keeps its own clock; write step(None, channel)")
        named = [("positions_m", positions_m), ("snr_db", snr_db), ("pathgain_db", pathgain_db)]
        if channel is not None:
            named.append((self._name_channel(channel), channel))
        given = [
            (name, self._pack_channel(name, array)) for name, array in named if array is not None
        ]
        if len(given) > 1:
            raise Error(f"{given[0][0]} and {given[1][0]} both set the channel; give one of them")
        masks = self._pack_triggers(triggers)
        with self._between_steps() as handle:
            for name, values in given:
                _native.nr_set_channel(handle, name, values)
            for trigger, mask in masks:
                _native.nr_trigger(handle, trigger, mask)
            block = self._run_step(observes=t is None)
            return self._view(block) if t is None else self.ended()

    def _run_step(self, *, observes: bool) -> bytearray:
        hook = None if self._hook is None else functools.partial(_call_hook, self._hook)
        self._changes += 1
        self._is_stepping = True
        try:
            return _native.nr_step(self._handle, observes, hook)
        finally:
            self._is_stepping = False
            while self._after_step:
                self._after_step.pop()()

    def _observe_start(self) -> Observations:
        """Only the rows of envs that have not stepped since their reset mean anything."""
        with self._between_steps() as handle:
            return self._view(_native.nr_observe_start(handle))

    def _list_arrays(self) -> list[tuple[str, tuple[int, ...]]]:
        return [array[:2] for array in _native.nr_observations(self._handle)]

    def _view(self, block: bytearray) -> Observations:
        if len(block) != self._block_bytes:
            self._block_bytes, self._arrays = len(block), _native.nr_observations(self._handle)
        return {
            name: numpy.ndarray(shape, dtype, block, offset)
            for name, shape, dtype, offset in self._arrays
        }

    def ended(self) -> NDArray[numpy.void]:
        """The frames that ended in the last step, with the dtype OUTCOME."""
        with self._between_steps() as handle:
            return numpy.frombuffer(_native.nr_outcomes(handle), OUTCOME)

    def set_sinr_hook(self, hook: SinrHook | None) -> None:
        """Has `hook(sinr_db, env, slot, direction)` see each data slot's SINRs before decoding.

        `sinr_db` is [ue, rbg], with the background UEs. Change it in place, or return another.
        """
        with self._between_steps():
            self._hook = hook

    def _choose_envs(self, envs: ArrayLike) -> list[int]:
        chosen = numpy.asarray(envs)
        if chosen.dtype == bool and chosen.shape == (self.envs,):
            chosen = numpy.flatnonzero(chosen)
        elif chosen.size > 0 and (chosen.dtype.kind not in "iu" or chosen.ndim > 1):
            raise Error(f"reset takes an env, a list of envs or a mask of {self.envs} booleans")
        numbers = sorted({int(env) for env in chosen.flat})
        if len(numbers) < chosen.size == self.envs and set(numbers) <= {0, 1}:
            raise Error("reset cannot tell a mask of 0 and 1 from a list of envs; give booleans")
        if numbers and not 0 <= numbers[0] <= numbers[-1] < self.envs:
            raise Error(f"there are {self.envs} envs, numbered from 0; reset cannot take {numbers}")
        return numbers

    def reset(self, env: ArrayLike | None = None) -> None:
        """Starts an env, a list of them or those of a mask afresh while the clock runs on.

        With nothing it restarts all of them and the clock.
        """
        chosen = [ALL] if env is None else self._choose_envs(env)
        with self._between_steps() as handle:
            self._changes += len(chosen)
            for one in chosen:
                _native.nr_reset(handle, one)

    def counters(
        self, *, env: int | None = None, ue: int | None = None, direction: Direction = "ul"
    ) -> dict[str, int]:
        """Totals since the network was made, such as "delivered" and "nack"."""
        if not (0 <= (env or 0) < self.envs and 0 <= (ue or 0) < self.ues):
            raise Error(f"there are {self.envs} envs of {self.ues} UEs, numbered from 0")
        env, ue = index_or_all(env), index_or_all(ue)
        with self._between_steps() as handle:
            return dict(_native.nr_counters(handle, env, ue, direction_number(direction)))

    def digest(self) -> int:
        """A hash of all state, random streams included, to check that two runs are the same."""
        with self._between_steps() as handle:
            return _native.nr_digest(handle)

    def state_dict(self) -> dict[str, bytes]:
        """All that the next step reads, but not the trace or the hook."""
        with self._between_steps() as handle:
            return {"checkpoint": _native.nr_save_checkpoint(handle)}

    def load_state_dict(self, state: Mapping[str, bytes], *, strict: bool = True) -> None:
        """Goes on from `state_dict()`. Other keys are an error, or without `strict` a warning."""
        with self._between_steps() as handle:
            warning = _native.nr_load_checkpoint(handle, state.get("checkpoint", b""), strict)
        if warning:
            warnings.warn(warning, InputWarning, stacklevel=2)

    def save_checkpoint(self, path: Path) -> None:
        """Writes `state_dict()` to a file. An earlier one stays until this one is whole."""
        draft = pathlib.Path(f"{os.fspath(path)}.{os.getpid()}.part")
        try:
            with open(draft, "wb") as file:
                file.write(self.state_dict()["checkpoint"])
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def load_checkpoint(self, path: Path, *, strict: bool = True) -> None:
        """Goes on from what `save_checkpoint` wrote."""
        try:
            self.load_state_dict({"checkpoint": pathlib.Path(path).read_bytes()}, strict=strict)
        except Error as error:
            raise Error(f"{path}: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {"keys": dict(self._keys), "hook": self._hook, **self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Network.__init__(self, **state["keys"])
        self.load_state_dict(state)
        self._hook = state["hook"]
