"""The 5G NR MAC model and its slot trace. It needs NumPy, and for tables pandas and pyarrow.

net = Network(envs=2, snr_db=[5, 12, 15, 18], control_step_ms=20)
trace = SlotTrace.attach(net, env=0, robots=[0, 3])
for _ in range(50):
    net.submit(2500)
    ended = net.step()
trace.summary()
"""

from __future__ import annotations

import json
import os
import pathlib
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._capture import Capture, Figure, Path, after_warning
from ._errors import Error

if TYPE_CHECKING:
    import pandas

__all__ = ["DELIVERED", "DROPPED", "OUTCOME", "TIMED_OUT", "Network", "SlotTrace"]

Direction = Literal["ul", "dl"]

DELIVERED, TIMED_OUT, DROPPED = range(3)

OUTCOME = numpy.dtype(
    [(name, "i8") for name in ("env", "ue", "direction", "status")]
    + [("tag", "u8")]
    + [(name, "i8") for name in ("frame", "bytes", "arrival_ns", "end_ns", "delay_ns")]
    + [(name, "i8") for name in ("queue_index", "missed_deadline")]
)

_ALL = -1
_MAX_FRAME_BYTES = 2**32 - 1


def _direction_number(direction: str) -> int:
    if direction not in ("ul", "dl"):
        raise Error(f"direction is 'ul' or 'dl', not {direction!r}")
    return int(direction == "dl")


def _index_or_all(index: int | None) -> int:
    """To the model -1 is all of them, whereas in Python it would be expected to be the last."""
    if index is not None and index < 0:
        raise Error(f"envs and UEs are numbered from 0, so there is no {index}")
    return _ALL if index is None else index


def _as_yaml(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=lambda a: a.tolist())


class Network:
    """Many independent networks (envs) of many UEs, advanced one control step at a time.

    Keywords are the keys of a scenario, and override those of the YAML file `scenario`.
    """

    def __init__(self, scenario: Path | None = None, /, **keys: object) -> None:
        pairs = [(name, _as_yaml(value)) for name, value in keys.items()]
        self._handle, self.envs, self.ues, self.step_ns = _native.nr_new(
            os.fsencode(scenario or ""), pairs
        )
        self._lock = threading.RLock()  # a step runs without the interpreter's

    def __repr__(self) -> str:
        return f"<whylate.nr.Network of {self.envs} envs with {self.ues} UEs>"

    def _spread(self, name: str, values: ArrayLike, *inner: int) -> NDArray[Any]:
        shape = (self.envs, self.ues, *inner)
        try:
            return numpy.broadcast_to(values, shape)
        except ValueError:
            raise Error(f"{name} has the shape {numpy.shape(values)}; give {shape}") from None

    def submit(
        self, frame_bytes: ArrayLike, *, tags: ArrayLike = 0, direction: Direction = "ul"
    ) -> NDArray[numpy.bool_]:
        """Queues a frame for each [env, ue] whose size is not 0, and says which were accepted."""
        sizes = self._spread("frame_bytes", frame_bytes)
        if sizes.dtype.kind not in "iu" or sizes.min() < 0 or sizes.max() > _MAX_FRAME_BYTES:
            raise Error("frame_bytes takes whole numbers of bytes, with 0 for no frame")
        tags = self._spread("tags", tags)
        if tags.dtype.kind not in "iu" or tags.min() < 0:
            raise Error("tags takes whole numbers from 0")
        requests = numpy.empty((*sizes.shape, 2), numpy.uint64)
        requests[..., 0], requests[..., 1] = sizes, tags
        with self._lock:
            queued = _native.nr_submit(
                self._handle, _direction_number(direction), requests.tobytes()
            )
        return numpy.frombuffer(queued, numpy.bool_).reshape(sizes.shape).copy()

    def step(
        self, *, positions_m: ArrayLike | None = None, snr_db: ArrayLike | None = None
    ) -> NDArray[numpy.void]:
        """Runs one step, and returns the frames that ended in it, with the dtype OUTCOME.

        `positions_m` is [env, ue, 2], and `snr_db` is [env, ue] or [env, ue, rbg]. Either holds
        until one is given again.
        """
        if positions_m is not None and snr_db is not None:
            raise Error("positions_m and snr_db both set the channel; give one of them")
        channel = None
        if positions_m is not None:
            channel = self._spread("positions_m", positions_m, 2)
        elif snr_db is not None:
            channel = self._spread("snr_db", snr_db, *numpy.shape(snr_db)[2:])
        with self._lock:
            if channel is not None:
                values = channel.astype(numpy.float32).tobytes()
                _native.nr_set_channel(self._handle, positions_m is not None, values)
            return numpy.frombuffer(_native.nr_step(self._handle), OUTCOME)

    def reset(self, env: int | None = None) -> None:
        """Starts one env afresh while the clock runs on, or all of them and the clock."""
        with self._lock:
            _native.nr_reset(self._handle, _index_or_all(env))

    def counters(
        self, *, env: int | None = None, ue: int | None = None, direction: Direction = "ul"
    ) -> dict[str, int]:
        """Totals since the network was made, such as "delivered" and "nack"."""
        if not (0 <= (env or 0) < self.envs and 0 <= (ue or 0) < self.ues):
            raise Error(f"there are {self.envs} envs of {self.ues} UEs, numbered from 0")
        env, ue = _index_or_all(env), _index_or_all(ue)
        with self._lock:
            return dict(_native.nr_counters(self._handle, env, ue, _direction_number(direction)))


class SlotTrace:
    """Every MAC event of some UEs. Reading anything from an attached trace detaches it."""

    def __init__(self) -> None:
        """Use `attach` or `load`."""
        self._scratch = pathlib.Path(tempfile.mkdtemp(prefix="whylate-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._path: Path = self._scratch / "capture"
        self._close: Callable[[], object] | None = None
        self._truncated: bool | None = None  # known once the tables are in the scratch directory

    @classmethod
    def attach(
        cls,
        network: Network,
        env: int = 0,
        robots: Iterable[int] | None = None,
        *,
        pairs: Iterable[tuple[int, int]] | None = None,
        capture: Path | None = None,
    ) -> SlotTrace:
        """Traces `robots` of `env` (all by default), or (env, robot) `pairs`.

        The trace is kept in the directory `capture`, or else lasts as long as this object.
        """
        trace = cls()
        trace._path = os.path.abspath(capture or trace._path)
        if pairs is not None:
            chosen = [(_index_or_all(one), _index_or_all(robot)) for one, robot in pairs]
        elif robots is not None:
            chosen = [(_index_or_all(env), _index_or_all(robot)) for robot in robots]
        else:
            chosen = [(_index_or_all(env), _ALL)]
        with network._lock:
            _native.nr_trace(network._handle, os.fsencode(trace._path))
            try:
                for pair in chosen:
                    _native.nr_attach(network._handle, *pair)
            except BaseException:
                _native.nr_trace(network._handle, b"")
                raise
        trace._close = weakref.finalize(trace, _close_trace, network)
        return trace

    @classmethod
    def load(cls, path: Path) -> SlotTrace:
        """Reads what `save` wrote, or a capture of the model."""
        trace = cls()
        trace._path = os.path.abspath(path)
        trace._make_tables()
        return trace

    def detach(self) -> None:
        """Ends the trace. The network runs on, and can be given another."""
        if self._close:
            self._close()

    @property
    def capture(self) -> Capture:
        """The trace as any other input, for `why()`, `explain()` and `hops()`."""
        self.detach()
        return Capture((self._path,), {})

    @property
    def truncated(self) -> bool:
        """Whether the scenario's max_events stopped the trace."""
        return self._make_tables()

    def _save(self, stem: Path, format: str) -> bool:
        request = self.capture._request()
        return after_warning(_native.nr_save_tables(request, os.fsencode(stem), format))

    def _make_tables(self) -> bool:
        if self._truncated is None:
            self._truncated = self._save(self._scratch / "table", "parquet")
        return self._truncated

    def _read(self, part: str) -> pandas.DataFrame:
        import pandas

        self._make_tables()
        return pandas.read_parquet(self._scratch / f"table{part}.parquet")

    def to_frame(self, table: Literal["events", "samples"] = "events") -> pandas.DataFrame:
        """A row for each event, or for each data slot of each traced UE."""
        if table not in ("events", "samples"):
            raise Error(f"there is no table {table!r}; choose events or samples")
        return self._read("" if table == "events" else ".samples")

    def frames(self, direction: Direction = "ul") -> pandas.DataFrame:
        """A row for each frame. `tbs` lists the rows of `to_frame()` that carried its bytes."""
        part = ".dl-frames" if _direction_number(direction) else ".frames"
        self._make_tables()
        if not (self._scratch / f"table{part}.parquet").exists():
            raise Error("this trace has no downlink; make the network with dl=True")
        frames = self._read(part)
        frames["tbs"] = [json.loads(rows) for rows in frames["tbs"]]
        return frames

    def summary(self) -> pandas.DataFrame:
        """A row for each traced UE and direction."""
        return self._read(".summary")

    def save(self, path: Path) -> None:
        """Writes the events to a .parquet or .csv file, and the other tables beside it."""
        stem, ending = os.path.splitext(path)
        if ending not in (".parquet", ".csv"):
            raise Error(f"{path}: this name implies no format; end it in .parquet or .csv")
        self._save(stem, ending[1:])

    def plot_timeline(
        self, robot: int | None = None, *, env: int | None = None, **settings: Any
    ) -> Figure:
        """One UE's frames, HARQ processes and SINR. `settings` are those of `Capture.figures`."""
        ue = robot if env is None else f"{env}:{robot or 0}"
        return self.capture.plot("timeline", ue=ue, **settings)

    def plot_slot_heatmap(self, **settings: Any) -> Figure:
        """The traced UEs against the slots."""
        return self.capture.plot("slots", **settings)


def _close_trace(network: Network) -> None:
    """Also runs when a trace is dropped, which may happen while this thread holds the lock."""
    with network._lock:
        _native.nr_trace(network._handle, b"")
