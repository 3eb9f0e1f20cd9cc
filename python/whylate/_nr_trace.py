"""The NR model's slot trace: its tables and its figures."""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._capture import Capture, Figure, Path, after_warning
from ._errors import Error
from ._nr_network import ALL, Direction, Network, direction_number, index_or_all

if TYPE_CHECKING:
    import pandas

_MOST_DRAWN_SLOTS = 2000


class SlotTrace:
    """Every MAC event of some UEs. Reading gives all so far, and the trace goes on."""

    def __init__(self) -> None:
        """Use `attach` or `load`."""
        self._scratch = pathlib.Path(tempfile.mkdtemp(prefix="whylate-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._path: Path = self._scratch / "capture"
        self._close: weakref.finalize[[Network], SlotTrace] | None = None
        self._network: Network | None = None  # while it is attached
        self._tables_changes: int | None = None  # the network's, when the tables were last made
        self._truncated = False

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

        The trace is kept in the directory `capture`, or else lasts as long as this object. A
        network has one trace at a time, so this ends an earlier one.
        """
        trace = cls()
        trace._path = os.path.abspath(capture or trace._path)
        if pairs is not None:
            chosen = [(index_or_all(one), index_or_all(robot)) for one, robot in pairs]
        elif robots is not None:
            chosen = [(index_or_all(env), index_or_all(robot)) for robot in robots]
        else:
            chosen = [(index_or_all(env), ALL)]
        with network._between_steps() as handle:
            if network._end_trace and network._end_trace.alive:
                warnings.warn("attaching a trace ended the network's earlier one", stacklevel=2)
                network._end_trace()
            _native.nr_trace(handle, os.fsencode(trace._path))
            try:
                for pair in chosen:
                    _native.nr_attach(handle, *pair)
            except BaseException:
                _native.nr_trace(handle, b"")
                raise
            trace._network = network
            trace._close = network._end_trace = weakref.finalize(trace, _close_trace, network)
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
        if self._close and self._network:
            self._close()
            self._network = self._tables_changes = None

    @contextlib.contextmanager
    def _whole(self) -> Iterator[Capture]:
        """Keeps other threads from stepping the network while its trace is read."""
        if self._network and self._close and self._close.alive:
            with self._network._between_steps() as handle:
                _native.nr_flush(handle)
                yield Capture((self._path,), {})
        else:
            yield Capture((self._path,), {})

    @property
    def capture(self) -> Capture:
        """The trace so far as any other input, for `why()`, `explain()` and `hops()`."""
        with self._whole() as capture:
            return capture

    @property
    def truncated(self) -> bool:
        """Whether the scenario's max_events stopped the trace."""
        self._make_tables()
        return self._truncated

    def _save(self, stem: Path, format: str) -> bool:
        with self._whole() as capture:
            request = capture._request()
            return after_warning(_native.nr_save_tables(request, os.fsencode(stem), format))

    def _make_tables(self) -> None:
        changes = self._network._changes if self._network else 0
        if changes != self._tables_changes:
            self._truncated = self._save(self._scratch / "table", "parquet")
            self._tables_changes = changes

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
        part = ".dl-frames" if direction_number(direction) else ".frames"
        self._make_tables()
        if not (self._scratch / f"table{part}.parquet").exists():
            raise Error("this trace has no downlink; make the network with dl=True")
        frames = self._read(part)
        frames["tbs"] = [json.loads(rows) for rows in frames["tbs"]]
        return frames

    def summary(self, direction: Direction | None = None) -> pandas.DataFrame:
        """A row for each traced UE and direction, or for one direction."""
        rows = self._read(".summary")
        if direction is None:
            return rows
        direction_number(direction)
        return rows[rows["dir"] == direction].reset_index(drop=True)

    def save(self, path: Path, samples: bool = True) -> list[str]:
        """Writes the events to a .parquet or .csv file, and the other tables beside it.

        Any other name gets .csv added. Returns the paths of the events, the samples and the meta
        file. `load` reads these, and the table of causes beside them.
        """
        stem, ending = os.path.splitext(path)
        if ending.lower() not in (".parquet", ".csv"):
            stem, ending = os.fspath(path), ".csv"
        ending = ending.lower()
        self._save(stem, ending[1:])
        paths = [stem + ending, f"{stem}.samples{ending}", f"{stem}.meta.json"]
        if not samples:
            os.remove(paths.pop(1))
        return paths

    def _plot(self, name: str, path: Path | None, **settings: Any) -> Figure:
        with self._whole() as capture:
            figure = capture.plot(name, **settings)
        if path is not None:
            figure.save(path)
        return figure

    def plot_timeline(
        self,
        robot: int | None = None,
        *,
        env: int | None = None,
        path: Path | None = None,
        **settings: Any,
    ) -> Figure:
        """One UE's frames, HARQ processes and SINR, around its slowest frame.

        It is also saved if there is a `path`. `settings` are those of `Capture.figures`.
        """
        ue = robot if env is None else f"{env}:{robot or 0}"
        return self._plot("timeline", path, ue=ue, **settings)

    def plot_slot_heatmap(self, *, path: Path | None = None, **settings: Any) -> Figure:
        """The traced UEs against the slots."""
        return self._plot("slots", path, **settings)


def _close_trace(network: Network) -> None:
    """Also runs when a trace is dropped, which may happen in a SINR hook, in mid-step."""
    with network._lock:
        if network._is_stepping:
            network._after_step.append(lambda: _close_trace(network))
        else:
            _native.nr_trace(network._handle, b"")


def _window(t0_ms: float | None, t1_ms: float | None) -> dict[str, str | None]:
    ends = {"since": t0_ms, "until": t1_ms}
    return {end: None if ms is None else f"{round(ms * 1e6)}ns" for end, ms in ends.items()}


def plot_timeline(
    trace: SlotTrace,
    robot: int = 0,
    t0_ms: float | None = None,
    t1_ms: float | None = None,
    *,
    env: int | None = None,
    direction: Direction = "ul",
    run: int | None = None,
    max_frames: int = 24,
    path: Path | None = None,
    **settings: Any,
) -> Figure:
    """`trace.plot_timeline` with isaac-net's defaults.

    They are the lowest env with that UE, the last run, and its first `max_frames` frames, as far
    as they can be drawn.
    """
    frames = trace.frames(direction)
    meta = json.loads((trace._scratch / "table.meta.json").read_text())
    envs = [one for one, ue in meta["pairs"] if ue == robot and env in (None, one)]
    if not envs:
        raise Error(
            f"robot {robot} is not traced there; the (env, robot) pairs are {meta['pairs']}"
        )
    frames = frames[(frames["env"] == envs[0]) & (frames["robot"] == robot)]
    if run is None and len(frames):
        run = int(frames["run"].max())
    frames = frames[frames["run"] == run]
    if t1_ms is None:
        frames = frames[frames["arrival_ms"] >= (t0_ms or 0)].head(max_frames)
    if t0_ms is None and t1_ms is None and len(frames):
        t0_ms = frames["arrival_ms"].min()
    if t0_ms is not None and t1_ms is None and len(frames):
        last_ms = frames["end_ms"].fillna(frames["arrival_ms"] + meta["step_ms"]).max()
        t1_ms = min(last_ms + meta["slot_ms"], t0_ms + (_MOST_DRAWN_SLOTS - 1) * meta["slot_ms"])
    settings |= {"direction": direction, "run": run, **_window(t0_ms, t1_ms)}
    return trace.plot_timeline(robot, env=envs[0], path=path, **settings)


def plot_slot_heatmap(
    trace: SlotTrace,
    t0_ms: float | None = None,
    t1_ms: float | None = None,
    *,
    path: Path | None = None,
    **settings: Any,
) -> Figure:
    """`trace.plot_slot_heatmap`, with its window in milliseconds."""
    return trace.plot_slot_heatmap(path=path, **settings, **_window(t0_ms, t1_ms))
