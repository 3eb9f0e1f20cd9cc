"""Splitting inputs by time, and widening the pieces until each has seen its journeys whole."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from . import _native
from ._capture import Capture

if TYPE_CHECKING:
    from distributed import Client

NEVER = 2**64 - 1
OVERLAP_PERCENT = 2


@dataclass(frozen=True)
class Piece:
    """Owns the journeys that start in [since_ns, until_ns), and reads beyond both ends."""

    capture: Capture
    since_ns: int = 0
    until_ns: int = NEVER
    read_since_ns: int = 0
    read_until_ns: int = NEVER
    overlap_ns: int = 0

    @property
    def bounds(self) -> tuple[int, int, int, int, int]:
        return self.since_ns, self.until_ns, self.read_since_ns, self.read_until_ns, self.overlap_ns


@dataclass(frozen=True)
class Count:
    """What reading a piece gave. python/native/pieces.c describes the signs of doubt."""

    summary: dict[str, Any]
    tally: object
    headless: int
    long_start_ns: int
    is_reordered: bool
    warnings: list[str]


def split(capture: Capture, count: int, overlap_ns: int | None) -> list[Piece]:
    cuts = _native.find_cuts(capture._request(), count)[0] if count > 1 else []
    if overlap_ns is None:
        quartiles = (_native.find_cuts(capture._request(), 4)[0] if cuts else []) or [0]
        piece_ns = 2 * (quartiles[-1] - quartiles[0]) // count
        overlap_ns = piece_ns * OVERLAP_PERCENT // 100
    return [
        Piece(
            capture,
            since,
            until,
            max(since - overlap_ns, 0),
            min(until + overlap_ns, NEVER),
            overlap_ns,
        )
        for since, until in pairwise([0, *cuts, NEVER])
    ]


def count_piece(piece: Piece) -> Count:
    answer, warnings = _native.tally_piece(piece.capture._request(), piece.bounds)
    text, tally, records, lost, headless, long_start_ns, is_reordered = answer
    summary = json.loads(text)
    if (piece.since_ns, piece.until_ns) != (0, NEVER):
        summary |= {"records": records, "lost": lost}
    return Count(summary, tally, headless, long_start_ns, is_reordered, warnings)


def widen(pieces: Sequence[Piece], counts: Sequence[Count]) -> list[Piece]:
    """One input's pieces, where each that may have missed something reads on to that end."""
    if len(pieces) > 1 and any(count.is_reordered for count in counts):
        return [Piece(pieces[0].capture)]
    wider = []
    ids_may_be_taken = False  # by an earlier journey that never ended
    for index, (piece, count) in enumerate(zip(pieces, counts, strict=True)):
        long_start_ns = min((later.long_start_ns for later in counts[index + 1 :]), default=NEVER)
        if count.headless or ids_may_be_taken:
            piece = replace(piece, read_since_ns=0)
        if count.summary["incomplete"] or long_start_ns < piece.until_ns:
            piece = replace(piece, read_until_ns=NEVER)
        ids_may_be_taken |= count.summary["flagged"]["ambiguous"] > 0
        wider.append(piece)
    return wider


def count_all(
    client: Client, captures: Sequence[Capture], piece_count: int, overlap_ns: int | None
) -> list[dict[Piece, Count]]:
    """For each input, its final pieces in time order, with their counts."""
    plans: list[list[Piece]] = client.gather(
        client.map(split, captures, count=piece_count, overlap_ns=overlap_ns, pure=False)
    )
    known: dict[Piece, Count] = {}
    while unread := [piece for plan in plans for piece in plan if piece not in known]:
        counts = client.gather(client.map(count_piece, unread, pure=False))
        known.update(zip(unread, counts, strict=True))
        plans = [widen(plan, [known[piece] for piece in plan]) for plan in plans]
    return [{piece: known[piece] for piece in plan} for plan in plans]
