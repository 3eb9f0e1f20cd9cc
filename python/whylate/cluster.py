"""A fleet's captures, or one very long one, analysed on Dask.

    fleet = whylate.cluster.Fleet(Client("scheduler:8786"), ["site1/run", "site2/run"])
    fleet.summary()
    fleet.explain(worst=10)
    fleet.export("dataset", table="hops")

Workers need this package, and the captures at the same paths.
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, cast
from urllib.parse import quote

from . import _native
from ._capture import Capture, Path, Request, Time, _duration, after_warning
from ._errors import Error
from ._results import Explanation, Summary

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Fleet"]

_MAX_PIECES = 65_535
_SUMMED = ("records", "lost", "lost_switches", "late", "late_examined")
_OF_EACH_INPUT = (
    "incidents",
    "roots",
    "telling_fields",
    "doubts",
    "deadlocks",
    "standstills",
    "periods",
)


@dataclass(frozen=True)
class _Analysis:
    summary: dict[str, Any]
    explanation: dict[str, Any]
    tally: bytes
    plan: bytes
    slice_count: int
    warnings: list[str]


def _map(client: Client, function: Callable[..., Any], *lists: Iterable[Any], **shared: Any) -> Any:
    """Dask would store a large keyword under its bare name, which other calls use too."""
    return client.map(partial(function, **shared), *lists, pure=False)


def _scan_slice(number: int, request: Request, task: bytes) -> bytes:
    return _native.scan_slice(request, task, number)[0]


def _analyse(request: Request, pieces: int, overlap_ns: int, peers: bytes) -> _Analysis:
    """The engine's driver runs in this task, and has other tasks scan its slices."""

    def scan(task: bytes, count: int) -> bytes:
        from distributed import worker_client

        with worker_client() as client:
            slices = _map(client, _scan_slice, range(count), request=request, task=task)
            return b"".join(client.gather(slices))

    answer, warnings = _native.drive_slices(request, scan, pieces, overlap_ns, peers)
    summary, explanation, tally, plan, slice_count = answer
    return _Analysis(
        json.loads(summary), json.loads(explanation), tally, plan, slice_count, warnings
    )


def _merge_tallies(request: Request, tallies: bytes) -> dict[str, Any]:
    merged: dict[str, Any] = json.loads(_native.merge_tallies(request, tallies)[0])
    return merged


def _merge_unfinished(summaries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    merged: dict[tuple[object, ...], dict[str, Any]] = {}
    for outcome in (outcome for summary in summaries for outcome in summary["unfinished"]):
        kind = tuple(value for key, value in outcome.items() if key not in ("count", "example"))
        merged.setdefault(kind, outcome | {"count": 0})["count"] += outcome["count"]
    return sorted(merged.values(), key=lambda o: (-o["count"], len(o["example"]), o["example"]))


class Fleet:
    """Inputs whose ids are independent of each other. They are counted once, on first use.

    An input is a path, or what `whylate.open` gave. A capture is cut into the slices that one
    machine's threads would take, or into up to `pieces`. A slice reads `overlap_ns` beyond its
    ends, and further if a journey turns out longer. `period` is that of `Capture.summary`.
    """

    def __init__(
        self,
        client: Client,
        inputs: Path | Capture | Iterable[Path | Capture],
        *,
        pieces: int | None = None,
        overlap_ns: int | None = None,
        period: Time | None = None,
    ) -> None:
        each = [inputs] if isinstance(inputs, str | os.PathLike | Capture) else inputs
        self.captures = [one if isinstance(one, Capture) else Capture((one,), {}) for one in each]
        self._client = client
        self._period = _duration(period)
        if not self.captures:
            raise Error("a fleet needs an input; check the pattern that was to list them")
        for paths, count in Counter(capture.paths for capture in self.captures).items():
            if count > 1:
                raise Error(f"{paths[0]} would be counted {count} times; list it once")
        if not (pieces is None or 1 <= pieces <= _MAX_PIECES) or (overlap_ns or 0) < 0:
            raise Error(f"pieces is from 1 to {_MAX_PIECES:,}, and overlap_ns is not negative")
        self._cutting = (pieces or 0, -1 if overlap_ns is None else overlap_ns)

    def _run(self, jobs: Iterable[tuple[Capture, bytes]], **flags: object) -> list[_Analysis]:
        """Analyses each input, with the packed tallies that count towards its typical times."""
        futures = [
            self._client.submit(
                _analyse,
                one._request(period=self._period, **flags),
                *self._cutting,
                peers,
                pure=False,
            )
            for one, peers in jobs
        ]
        analyses: list[_Analysis] = self._client.gather(futures)
        return after_warning(
            (analyses, sorted({text for one in analyses for text in one.warnings}))
        )

    @cached_property
    def _analyses(self) -> list[_Analysis]:
        return self._run(((capture, b"") for capture in self.captures), diagnose=True)

    def _sum(self, key: str) -> int:
        return sum(analysis.summary[key] for analysis in self._analyses)

    def _of_each(self, key: str) -> list[dict[str, Any]]:
        return [
            item | {"input": capture.paths[0]}
            for capture, analysis in zip(self.captures, self._analyses, strict=True)
            for item in analysis.summary[key]
        ]

    @cached_property
    def _merged(self) -> dict[str, Any]:
        summaries = [analysis.summary for analysis in self._analyses]
        if len(summaries) == 1:
            return summaries[0]
        tallies = b"".join(analysis.tally for analysis in self._analyses)
        request = self.captures[0]._request()
        merged: dict[str, Any] = self._client.submit(
            _merge_tallies, request, tallies, pure=False
        ).result()
        merged |= {key: self._sum(key) for key in _SUMMED}
        merged |= {key: self._of_each(key) for key in _OF_EACH_INPUT}
        merged["roots"].sort(key=lambda root: -root["lateness_ns"])
        merged["incidents"].sort(key=lambda incident: -incident["max_ns"])
        for key in ("first_stages", "end_stages"):
            merged[key] = list(dict.fromkeys(name for one in summaries for name in one[key]))
        own_kinds = self._of_each("kinds")
        for kind in merged["kinds"]:
            kind["late"] = sum(
                k["late"] for k in own_kinds if k["first_stage"] == kind["first_stage"]
            )
        merged["unfinished"] = _merge_unfinished(summaries)
        return merged

    def summary(self) -> Summary:
        """As `Capture.summary`. Of several inputs, each has its own incidents, roots, telling
        fields and doubts, with its path as "input"."""
        return cast(Summary, json.loads(json.dumps(self._merged)))

    def _suspects(self, worst: int) -> list[int]:
        """The numbers of the inputs whose worst messages most exceed the fleet's typical ones."""
        typical_ns = {kind["first_stage"]: kind["typical_ns"] for kind in self._merged["kinds"]}

        def excess_ns(number: int) -> float:
            kinds = self._analyses[number].summary["kinds"]
            excesses = (k["total"]["max_ns"] - typical_ns[k["first_stage"]] for k in kinds)
            periods = self._analyses[number].summary["periods"]
            delays = (period["lateness"]["max_ns"] for period in periods if period["missed"])
            return max([*excesses, *delays], default=float("-inf"))

        return sorted(range(len(self.captures)), key=excess_ns, reverse=True)[:worst]

    def explain(self, *, worst: int = 1) -> Explanation:
        """The worst messages, judged against the whole fleet. Each has its path as "input"."""
        if worst < 1:
            raise Error(f"worst takes a number from 1, not {worst}")
        jobs = [
            (
                self.captures[n],
                b"".join(a.tally for a in self._analyses if a is not self._analyses[n]),
            )
            for n in self._suspects(worst)
        ]
        analyses = self._run(jobs, worst=worst)
        messages, gaps = (
            [
                item | {"input": capture.paths[0]}
                for (capture, _), analysis in zip(jobs, analyses, strict=True)
                for item in analysis.explanation[key]
            ]
            for key in ("messages", "gaps")
        )
        if len(jobs) > 1:
            gaps.sort(key=lambda gap: -gap["late_ns"])
            messages.sort(key=lambda m: (m["typical_ns"] - m["total_ns"], m["start_ns"]))
        return {
            "messages": messages[:worst],
            "gaps": gaps[:worst],
            "complete": self._sum("complete"),
            "dropped": self._sum("dropped"),
            "incomplete": self._sum("incomplete"),
            "lost": self._sum("lost"),
            "doubts": self._merged["doubts"],
            "deadlocks": self._merged["deadlocks"],
            "standstills": self._merged["standstills"],
        }

    def _partition_names(self) -> list[str]:
        """Each input's path below what all share. One that is given twice gets its number too."""
        paths = [capture.paths[0] for capture in self.captures]
        shared = os.path.commonpath([os.path.dirname(path) for path in paths])
        names = [os.path.relpath(path, shared) for path in paths]
        uses = Counter(names)
        return [name if uses[name] == 1 else f"{name}#{i}" for i, name in enumerate(names)]

    def _write_parts(self, directory: str, table: str) -> None:
        from distributed import wait

        from ._dataset import conform_part, unite, write_part

        parts = [
            (
                capture,
                analysis.plan,
                number,
                os.path.join(directory, f"input={quote(name, safe='')}/part={number}/0.parquet"),
            )
            for name, capture, analysis in zip(
                self._partition_names(), self.captures, self._analyses, strict=True
            )
            for number in range(analysis.slice_count)
        ]
        paths = [path for *_, path in parts]
        client = self._client
        writing = [client.submit(write_part, *part, table, pure=False) for part in parts]
        wait(writing)  # after one fails, the others would write into what is being removed
        schema, names = unite(client.gather(writing))
        for name in {"input", "part"} & {name.lower() for name in schema.names}:
            raise Error(f"the field {name!r} has a partition's name; rename it with rules")
        conforming = _map(client, conform_part, paths, names, schema=schema)
        wait(conforming)
        client.gather(conforming)

    def export(
        self, directory: Path, *, table: Literal["records", "journeys", "hops"] = "records"
    ) -> None:
        """Writes DIRECTORY/input=NAME/part=N/0.parquet, all with the same columns.

        The directory appears whole or not at all. Workers must be able to write beside it.
        """
        directory = os.path.abspath(directory)
        if os.path.lexists(directory):
            raise Error(f"{directory} exists; remove it, or give another directory")
        os.makedirs(os.path.dirname(directory), exist_ok=True)
        scratch = tempfile.mkdtemp(prefix=".whylate-", dir=os.path.dirname(directory))
        try:
            self._write_parts(os.path.join(scratch, "dataset"), table)
            os.rename(os.path.join(scratch, "dataset"), directory)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        if lost := self._sum("lost"):
            after_warning((None, [f"{directory} lacks {lost:,} records that the inputs lost"]))
