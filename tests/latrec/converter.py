"""latrec's conversion rules in their plainest form: the oracle for the tables."""

import struct
from pathlib import Path
from typing import Any

from latrec.ring_files import STAGES

NAMES = {number: name for name, number in STAGES.items()}
LEGS = {
    "source": ([0x10, 0x11, 0x18, 0x19], [0x70, 0x71]),
    "outbound": ([0x21, 0x22, 0x23, 0x24], [0x20, 0x2F]),
    "inbound": ([0x25, 0x26], [0x2F]),
    "deliver": ([0x27, 0x28], []),
    "report_q": ([0x29, 0x2A], []),
    "session": ([0x2B, 0x2C], [0x2F]),
    "consume": ([0x1A, 0x1B, 0x40, 0x41], [0x43]),
    "apply_ctrl": ([0x48, 0x49], []),
    "apply_pol": ([0x42], []),
    "ack": ([0x4A, 0x4B], []),
    "setup": ([0x30, 0x31], []),
    "subscribe": ([0x32, 0x33], []),
    "sm_start": ([0x34], []),
    "sm_stop": ([0x35], []),
    "sm_status": ([0x36, 0x37], []),
    "bridge": ([0x50, 0x51], []),
    "e2ap_out": ([0x58, 0x59], []),
    "e2ap_in": ([0x5A, 0x5B], []),
    "e2sm_in": ([0x60, 0x61, 0x62], []),
    "e2sm_out": ([0x63, 0x64], []),
    "context": ([0x72], []),
}
EXTRA_HOPS = {"source": (0x19, 0x70), "outbound": (0x20, 0x21)}
PREFIXES = {
    "oai": "oai gnb phy mac l1_kpm spectrum",
    "ocudu": "ocudu jbpf e3controller",
    "cubb": "cubb aerial",
    "dapp": "dapp",
    "xapp": "xapp xdevsm",
    "flexric": "flexric e2agent ric",
    "examples": "sm_simple bench",
    "libe3": "libe3 outbound inbound report setup session context ex ctx",
}
Row = list[Any]


def component_of(name: str) -> str:
    role = name.rsplit(".", 1)[0].lower()
    for component, prefixes in PREFIXES.items():
        if any(role == p or role.startswith((p + ".", p + "_")) for p in prefixes.split()):
            return component
    return "other"


def read_ring(path: Path, wall: bool) -> tuple[Row, list[Row]]:
    data = path.read_bytes()
    _, version, entries, count, mono0, real0, raw_name = struct.unpack_from("<II4Q64s", data)
    size, clock, mono1, real1 = (
        struct.unpack_from("<IIQQ", data, 104) if version > 1 else (32, 0, 0, 0)
    )
    name = raw_name.rstrip(b"\0").decode()
    body = data[4096 : 4096 + 32 * min(entries, (len(data) - 4096) // 32)]
    slots = [slot for slot in struct.iter_unpack("<4Q", body) if slot[1]]
    descents = [i for i in range(1, len(slots)) if slots[i][1] < slots[i - 1][1]]
    if len(descents) == 1:
        slots = slots[descents[0] :] + slots[: descents[0]]
    records = []
    for packed, time, aux, aux2 in slots:
        if wall and real1 and mono1 > mono0:
            time = real0 + (time - mono0) * (real1 - real0) // (mono1 - mono0)
        elif wall:
            time += real0 - mono0
        stage = packed >> 56
        leg = next((leg for leg, (a, b) in LEGS.items() if stage in a + b), "")
        stage_name = NAMES.get(stage, f"0x{stage:02X}")
        head = [name, component_of(name), leg, packed % 2**48, stage, stage_name]
        records.append([*head, packed >> 48 & 255, time, aux, aux2])
    counts = [count, len(slots), int(len(descents) == 1), max(0, count - entries)]
    clocks = [clock, mono0, real0, mono1, real1, real0 - mono0]
    return [path.name, name, version, entries, 4096 + 32 * entries, size, *counts, *clocks], records


def rows_of(records: list[Row], chain: list[int], extras: list[int]) -> list[dict[Any, int]]:
    rows: list[dict[Any, int]] = []
    current: dict[Any, dict[Any, int]] = {}
    waiting: dict[Any, dict[Any, int]] = {}
    for name, _, _, seq, stage, _, _, time, aux, _ in records:
        key = seq or name
        if stage in chain and (key not in current or stage in current[key]):
            current[key] = {"seq": seq, **waiting.pop(key, {})}
            rows.append(current[key])
        if stage in chain + extras:
            row = current[key] if key in current else waiting.setdefault(key, {})
            row[stage] = time
            if stage == 0x20:
                row["origin"] = aux
    return rows


def component_table(records: list[Row]) -> list[Row]:
    present = {record[4] for record in records}
    legs = {
        leg: ([s for s in chain if s in present], [s for s in extras if s in present])
        for leg, (chain, extras) in LEGS.items()
        if present & set(chain)
    }
    times = [stage for chain, extras in legs.values() for stage in chain + extras]
    hops = []
    for leg, (chain, _) in legs.items():
        pairs = list(zip(chain, chain[1:], strict=False))
        if leg in EXTRA_HOPS and present >= set(EXTRA_HOPS[leg]):
            pairs.append(EXTRA_HOPS[leg])
        hops += [(leg, a, b, f"{NAMES[a]}__{NAMES[b]}_us") for a, b in pairs]
        if len(chain) > 1:
            hops.append((leg, chain[0], chain[-1], f"{leg}_total_us"))
    origin = ["origin_seq"] if 0x20 in times else []
    header = ["leg", "seq", *(f"{NAMES[s]}_ns" for s in times), *(h[3] for h in hops), *origin]
    table: list[Row] = [header] if legs else []
    for leg, (chain, extras) in legs.items():
        for row in rows_of(records, chain, extras):
            cells: Row = [leg, row["seq"], *(row.get(stage, "") for stage in times)]
            for own, a, b, _ in hops:
                known = own == leg and a in row and b in row and row[b] >= row[a]
                cells.append(f"{(row[b] - row[a]) / 1000:.3f}" if known else "")
            table.append(cells + [row.get("origin", "") for _ in origin])
    return table


def convert(directories: list[Path], wall: bool = False) -> dict[str, list[str]]:
    """Each table's lines, without its comments."""
    rings = [read_ring(p, wall) for folder in directories for p in sorted(folder.glob("*.latrec"))]
    records = sorted((record for _, own in rings for record in own), key=lambda record: record[7])
    ring_header = (
        "file,ring,version,entries,bytes,rec_size,rec_count,valid,wrapped,lost_records,"
        "clock_ns_per_call,t0_mono_ns,t0_real_ns,t1_mono_ns,t1_real_ns,mono_real_offset_ns"
    )
    tables = {"rings.csv": [[ring_header], *(row for row, _ in rings)]}
    if records:
        header = "ring,component,leg,seq,stage,stage_name,cpu,t_ns,aux,aux2"
        tables["records.csv"] = [[header], *records]
    for component in {record[1] for record in records}:
        tables[f"{component}.csv"] = component_table([r for r in records if r[1] == component])
    return {
        name: [",".join(map(str, row)) for row in rows] for name, rows in tables.items() if rows
    }


def lines_in(directory: Path) -> dict[str, list[str]]:
    """The same for tables that have been written."""
    return {
        path.name: [
            line for line in path.read_bytes().decode().split("\n")[:-1] if not line.startswith("#")
        ]
        for path in directory.iterdir()
    }
