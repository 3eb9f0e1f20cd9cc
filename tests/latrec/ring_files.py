"""Writes .latrec files as libe3 does, and follows the links that whylate derives from them."""

import csv
import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

STAGES = {
    name: first + offset
    for first, names in {
        0x10: "RECORD_BEGIN PROCESS_BEGIN",
        0x18: "ENCODE_E3SM_BEGIN ENCODE_E3SM_DONE DECODE_E3SM_BEGIN DECODE_E3SM_DONE",
        0x20: "EMIT_ENTER ENQUEUE DEQUEUE ENCODE_E3AP_DONE SEND_DONE RECV DECODE_E3AP_DONE "
        "DELIVER_BEGIN DELIVER_DONE REPORT_QUEUED REPORT_DONE SESSION_QUEUED SESSION_POLLED",
        0x2F: "DROP SETUP_BEGIN SETUP_DONE SUB_BEGIN SUB_DONE SM_START SM_STOP SM_STATUS_BEGIN "
        "SM_STATUS_DONE",
        0x40: "PROCESS_DONE CREATE_OUTPUT APPLY_POLICY_DONE ADMITTED",
        0x48: "APPLY_CONTROL_DONE LIVE_ON_AIR ACK_SENT ACK_RECV",
        0x50: "BRIDGE_IN BRIDGE_OUT",
        0x58: "ENCODE_E2AP_BEGIN ENCODE_E2AP_DONE DECODE_E2AP_BEGIN DECODE_E2AP_DONE",
        0x60: "DECODE_E2SM_BEGIN DECODE_E2SM_DONE XAPP_PROCESS_DONE ENCODE_E2SM_BEGIN "
        "ENCODE_E2SM_DONE",
        0x70: "WAIT_ENTER SKIPPED CONTEXT",
    }.items()
    for offset, name in enumerate(names.split())
}
WALL_NS = 1_798_191_565_000_000_000
Record = dict[str, Any]


class Stamp(NamedTuple):
    time: int
    stage: str | int
    seq: int
    aux: int = 0
    aux2: int = 0


def write_ring(
    directory: Path,
    name: str,
    stamps: list[Stamp],
    entries: int | None = None,
    flushed: int | None = None,
    version: int = 2,
    drift_ns: int = 0,
) -> Path:
    """`flushed` is the number of stamps before the last flush: by default all, and 0 for none."""
    entries = entries or 1 << len(stamps).bit_length()
    flushed = len(stamps) if flushed is None else flushed
    slots = [bytes(32)] * entries
    for index, stamp in enumerate(stamps):
        stage = STAGES[stamp.stage] if isinstance(stamp.stage, str) else stamp.stage
        packed = stage << 56 | index % 3 << 48 | stamp.seq
        slots[index % entries] = struct.pack("<4Q", packed, stamp.time, stamp.aux, stamp.aux2)
    opened = 500
    last_flush = max((stamp.time for stamp in stamps[:flushed]), default=opened)
    header = struct.pack(
        "<II4Q64s", 0x31524C41, version, entries, flushed, opened, WALL_NS + opened, name.encode()
    )
    header += struct.pack("<IIQQ", 32, 25, last_flush, WALL_NS + last_flush + drift_ns)
    directory.mkdir(exist_ok=True)
    path = directory / f"{name}.latrec"
    path.write_bytes(header.ljust(4096, b"\0") + b"".join(slots))
    return path


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(line for line in file if not line.startswith("#")))


def joined_records(whylate: Any, *inputs: Path) -> list[Record]:
    """Every stamp, with the `source` seq that links lead back to (or None), and whether any link on
    the way is `doubtful`."""
    lines = whylate(
        "export", *inputs, "--all-records", "--format", "jsonl", "-o", "-"
    ).stdout.splitlines()
    origins: dict[int, tuple[int | None, bool]] = {}
    stamps = []
    for record in map(json.loads, lines):
        generation = record.get("generation", 0)
        if record["event"] == "RECORD_BEGIN":
            origins[generation] = (record["id"], False)
        source, doubtful = origins.get(generation, (None, False))
        doubtful |= "ambiguous" in record.get("flags", "")
        if generation:
            origins[generation] = (source, doubtful)
        if record["kind"] == "link":
            origins[record["child_generation"]] = (source, doubtful)
        elif "seq" in record:
            stamps.append({**record, "source": source, "doubtful": doubtful})
    return stamps
