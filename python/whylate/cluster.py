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
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast
from urllib.parse import quote

from . import _native
from ._capture import Capture, Path, after_warning
from ._errors import Error
from ._pieces import Count, Piece, count_all
from ._results import Explanation, MergedSummary

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["Fleet", "MergedSummary"]

_MAX_PIECES = 65_535


def _merge(piece: Piece, tallies: list[object], worst: int | None = None) -> list[Any]:
    answers, _ = _native.merge_piece(piece.capture._request(worst=worst), piece.bounds, tallies)
    return [json.loads(answer) for answer in answers]


def _merge_unfinished(summaries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    merged: dict[tuple[object, ...], dict[str, Any]] = {}
    for outcome in (outcome for summary in summaries for outcome in summary["unfinished"]):
        kind = tuple(value for key, value in outcome.items() if key not in ("count", "example"))
        merged.setdefault(kind, outcome | {"count": 0})["count"] += outcome["count"]
    return sorted(merged.values(), key=lambda o: (-o["count"], len(o["example"]), o["example"]))


class Fleet:
    """Inputs whose ids are independent of each other. They are counted once, on first use.

    An input is a path, or what `whylate.open` gave. Each capture is cut into up to `pieces` spans
    of time; by default, enough to give each of the workers' threads one. Pieces read `overlap_ns`
    (by default 2% of a span) beyond their ends, and again, further, if a journey was longer.
    """

    def __init__(
        self,
        client: Client,
        inputs: Path | Capture | Iterable[Path | Capture],
        *,
        pieces: int | None = None,
        overlap_ns: int | None = None,
    ) -> None:
        each = [inputs] if isinstance(inputs, str | os.PathLike | Capture) else inputs
        self.captures = [one if isinstance(one, Capture) else Capture((one,), {}) for one in each]
        self._client = client
        if not self.captures:
            raise Error("a fleet needs an input; check the pattern that was to list them")
        for paths, count in Counter(capture.paths for capture in self.captures).items():
            if count > 1:
                raise Error(f"{paths[0]} would be counted {count} times; list it once")
        if pieces is None:
            pieces = max(sum(client.nthreads().values()) // len(self.captures), 1)
        if not 1 <= pieces <= _MAX_PIECES or (overlap_ns or 0) < 0:
            raise Error(f"pieces is from 1 to {_MAX_PIECES:,}, and overlap_ns is not negative")
        self._piece_count = pieces
        self._overlap_ns = overlap_ns

    @cached_property
    def _plans(self) -> list[dict[Piece, Count]]:
        plans = count_all(self._client, self.captures, self._piece_count, self._overlap_ns)
        warnings = {text for plan in plans for count in plan.values() for text in count.warnings}
        return after_warning((plans, sorted(warnings)))

    @property
    def _counts(self) -> list[tuple[Piece, Count]]:
        return [item for plan in self._plans for item in plan.items()]

    def _sum(self, key: str) -> int:
        return sum(count.summary[key] for _, count in self._counts)

    def summary(self) -> MergedSummary:
        """As `Capture.summary`, without the late count, the incidents and the telling fields."""
        summaries = [count.summary for _, count in self._counts]
        tallies = [count.tally for _, count in self._counts]
        nothing = Piece(self.captures[0], read_until_ns=0)
        merged = self._client.submit(_merge, nothing, tallies, pure=False).result()[0]
        merged |= {key: self._sum(key) for key in ("records", "lost")}
        for key in ("first_stages", "end_stages"):
            merged[key] = list(dict.fromkeys(name for one in summaries for name in one[key]))
        merged["unfinished"] = _merge_unfinished(summaries)
        return cast(MergedSummary, {key: merged[key] for key in MergedSummary.__annotations__})

    def explain(self, *, worst: int = 1) -> Explanation:
        """The slowest messages, judged against the whole fleet. Each has its path as "input"."""
        if worst < 1:
            raise Error(f"worst takes a number from 1, not {worst}")
        counts = self._counts
        suspects = sorted(counts, key=lambda item: -item[1].summary["total"]["max_ns"])[:worst]
        futures = [
            self._client.submit(
                _merge, piece, [c.tally for _, c in counts if c is not own], worst, pure=False
            )
            for piece, own in suspects
        ]
        messages = [
            message | {"input": piece.capture.paths[0]}
            for (piece, _), answer in zip(suspects, self._client.gather(futures), strict=True)
            for message in answer[1]["messages"]
        ]
        messages.sort(key=lambda message: (-message["total_ns"], message["start_ns"]))
        return {
            "messages": messages[:worst],
            "complete": self._sum("complete"),
            "dropped": self._sum("dropped"),
            "incomplete": self._sum("incomplete"),
            "lost": self._sum("lost"),
        }

    def _partition_names(self) -> list[str]:
        """Each input's path below what all share. One that is given twice gets its number too."""
        paths = [capture.paths[0] for capture in self.captures]
        shared = os.path.commonpath([os.path.dirname(path) for path in paths])
        names = [os.path.relpath(path, shared) for path in paths]
        uses = Counter(names)
        return [name if uses[name] == 1 else f"{name}#{i}" for i, name in enumerate(names)]

    def _write_parts(self, directory: str, table: str) -> None:
        from ._dataset import conform_part, unite, write_part

        pieces = [piece for piece, _ in self._counts]
        paths = [
            os.path.join(directory, f"input={quote(name, safe='')}/part={number}/0.parquet")
            for name, plan in zip(self._partition_names(), self._plans, strict=True)
            for number in range(len(plan))
        ]
        client = self._client
        schemas = client.gather(client.map(write_part, pieces, paths, table=table, pure=False))
        schema, names = unite(schemas)
        for name in {"input", "part"} & {name.lower() for name in schema.names}:
            raise Error(f"the field {name!r} has a partition's name; rename it with rules")
        client.gather(client.map(conform_part, paths, names, schema=schema, pure=False))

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
