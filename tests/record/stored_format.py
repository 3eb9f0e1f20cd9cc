"""A second reader of captures, which follows docs/capture-format.md and shares no code."""

import struct
from collections import namedtuple
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow

MAGIC = b"\xf1WLY"
FRAME = struct.Struct("<4sHBBIIIII")
RECORDS_HEAD = struct.Struct("<4I7Q6I")
PROCESS, DEFINITIONS, RECORDS, WALL_CLOCK, END, SKIP, EXCERPT = range(1, 8)
KINDS = ["stage", "link", "drop", "discard", "note", "cause", "range_held", "range_carried"]
PLACES = ["inferred", "first", "middle", "end", "may_begin"]
UNSIGNED, SIGNED, DOUBLE, ENUM, TEXT = range(1, 6)
WORD = 2**64

Chunk = namedtuple("Chunk", "offset end type codec head body")
Head = namedtuple(
    "Head",
    "ring tenant tid clock tenant_first first begin_ns least greatest ring_bytes sufficient "
    "count flags heads_bytes times_bytes ids_bytes value_words",
)
Event = namedtuple("Event", "name kind space fields place", defaults=["inferred"])
Record = namedtuple("Record", "time_ns event id ordinal is_given fields place")
SWITCH = Event(
    "whylate.switch",
    "switch",
    "",
    [
        ("state", ENUM, "running,preempted,blocked,unknown"),
        ("cpu", UNSIGNED, ""),
        ("page_faults", UNSIGNED, ""),
        ("preempted_by", TEXT, ""),
    ],
)


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 255]
    return crc ^ 0xFFFFFFFF


def make_chunk(chunk_type, head=b"", body=b"", version=1):
    start = FRAME.pack(
        MAGIC, version, chunk_type, 0, len(head), len(body), len(body), crc32c(body), 0
    )[:24]
    return start + struct.pack("<I", crc32c(start + head)) + head + body


def chunks(data):
    """Each chunk of an undamaged file."""
    offset = 0
    while offset < len(data):
        magic, version, chunk_type, codec, head_bytes, stored, plain, body_crc, head_crc = (
            FRAME.unpack_from(data, offset)
        )
        body_at = offset + FRAME.size + head_bytes
        head, body = data[offset + FRAME.size : body_at], data[body_at : body_at + stored]
        assert (magic, version) == (MAGIC, 1)
        assert crc32c(data[offset : offset + 24] + head) == head_crc and crc32c(body) == body_crc
        if codec == 1:
            body = pyarrow.Codec("zstd").decompress(body, plain, asbytes=True)
        assert len(body) == plain
        end = body_at + stored + (struct.unpack_from("<Q", head)[0] if chunk_type == SKIP else 0)
        yield Chunk(offset, end, chunk_type, codec, head, body)
        offset = end


def head_of(chunk):
    return Head(*RECORDS_HEAD.unpack_from(chunk.head))


class Cursor:
    def __init__(self, data, at=0):
        self.data, self.at = data, at

    def varint(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def after(self, previous):
        coded = self.varint()
        return (previous + (-(coded + 1) // 2 if coded % 2 else coded // 2)) % WORD

    def text(self):
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1].decode()


def label_of(number, labels):
    value = -1
    for label in labels.split(","):
        name, _, given = label.partition("=")
        value = int(given, 0) if given else value + 1
        if value == number:
            return name.strip()
    return str(number)


def field_values(event, words):
    laid_out = struct.pack(f"<{len(words)}Q", *words)
    values = {}
    for i, (name, field_type, labels) in enumerate(event.fields):
        code = {SIGNED: "<q", ENUM: "<q", DOUBLE: "<d"}.get(field_type, "<Q")
        (value,) = struct.unpack_from(code, laid_out, 8 * i)
        if field_type == TEXT:
            offset, length = divmod(value, 2**32)
            assert laid_out[offset + length] == 0
            value = laid_out[offset : offset + length].decode()
        values[name] = label_of(value, labels) if field_type == ENUM else value
    return values


@dataclass
class Stream:
    role: str
    tid: int = 0
    is_kernel: bool = False
    lost: int = 0
    records: list = field(default_factory=list)


@dataclass
class Ring:
    tenant: int = 0
    expected: int = 0
    stream: Stream | None = None
    skips_seen: int = 0


class Recorder:
    """One process-N.wly."""

    def __init__(self, path):
        self.streams, self.properties = [], {}
        self.has_end = False
        self._definitions, self._rings, self._skips = {}, {}, 0
        unrecorded, window = 0, None
        for chunk in chunks(path.read_bytes()):
            if chunk.type == PROCESS:
                self.pid, self.clock = struct.unpack_from("<II", chunk.head)
                self.name = Cursor(chunk.head, 8).text()
            elif chunk.type == DEFINITIONS:
                self._define(chunk.body)
            elif chunk.type == RECORDS:
                self._take_records(chunk)
                self.has_end = False
            elif chunk.type == END:
                (unrecorded,) = struct.unpack_from("<Q", chunk.head)
                self.has_end = True
            elif chunk.type == EXCERPT:
                window = struct.unpack_from("<QQ", chunk.head)
            self._skips += chunk.type in (SKIP, EXCERPT)
        if unrecorded:
            self.streams.append(Stream("(threads without a ring)", lost=unrecorded))
        for stream in self.streams if window else []:
            since = 0 if stream.is_kernel else window[0]
            stream.records = [r for r in stream.records if since <= r.time_ns <= window[1]]

    def _define(self, body):
        at = 0
        while at < len(body):
            number, length = struct.unpack_from("<II", body, at)
            entry = Cursor(body[at + 8 : at + 8 + length])
            at += 8 + length
            sort = entry.varint()
            if sort == 1:
                kind, place, _ = (entry.varint() for _ in range(3))
                name, space, _, _, _ = (entry.text() for _ in range(5))
                fields = []
                for _ in range(entry.varint()):
                    field_type = entry.varint()
                    field_name, _, _, labels = (entry.text() for _ in range(4))
                    fields.append((field_name, field_type, labels))
                self._definitions[number] = Event(name, KINDS[kind], space, fields, PLACES[place])
            elif sort == 2:
                entry.text()
                self._definitions[number] = [entry.varint() for _ in range(5)][1:]
            else:
                key = entry.text()
                self.properties[key] = entry.text()
            assert entry.at == length

    def _take_records(self, chunk):
        head = head_of(chunk)
        is_kernel = bool(head.flags & 2)
        ring = self._rings.setdefault((is_kernel, head.ring), Ring())
        if head.tenant < ring.tenant:
            return
        is_loss, ring.skips_seen = ring.skips_seen == self._skips, self._skips
        if head.tenant > ring.tenant:
            missing = (head.tenant_first - ring.expected) * is_loss
            if missing and head.tenant == ring.tenant + 1:
                ring.stream.lost += missing
            elif missing:
                self.streams.append(Stream("(ended threads)", lost=missing))
            ring.tenant, ring.expected = head.tenant, head.tenant_first
            ring.stream = Stream(Cursor(chunk.head, 96).text(), head.tid, is_kernel)
            self.streams.append(ring.stream)
        ring.stream.lost += max(head.first - ring.expected, 0) * is_loss
        ring.stream.records += self._decode(head, chunk.body)[max(ring.expected - head.first, 0) :]
        ring.expected = max(ring.expected, head.first + head.count)

    def _nanoseconds(self, head, time):
        if not head.clock:
            return time
        period, period_unit, phase, phase_unit = self._definitions[head.clock - 1]
        phase_unit = phase_unit or 1
        seconds = time * period * phase_unit + phase * period_unit
        return seconds * 10**9 // (period_unit * phase_unit)

    def _decode(self, head, body):
        heads, times = Cursor(body), Cursor(body, head.heads_bytes)
        ids = Cursor(body, times.at + head.times_bytes)
        values = Cursor(body, ids.at + head.ids_bytes)
        latest = [[0] * 32 for _ in range(16)]
        time = record_id = 0
        records = []
        for ordinal in range(head.first, head.first + head.count):
            number, rest = divmod(heads.varint(), 2048)
            time, record_id = times.after(time), ids.after(record_id)
            assert head.least <= time <= head.greatest
            words = []
            for i in range(rest // 2):
                if i < 32:
                    latest[number % 16][i] = values.after(latest[number % 16][i])
                words.append(latest[number % 16][i] if i < 32 else values.varint())
            event = SWITCH if head.flags & 2 else self._definitions[number]
            records.append(
                Record(
                    self._nanoseconds(head, time),
                    event.name,
                    record_id,
                    ordinal - head.tenant_first,
                    bool(rest % 2),
                    field_values(event, words),
                    event.place,
                )
            )
        assert values.at == len(body)
        return records


def recorders(capture):
    count = (Path(capture) / "whylate.capture").stat().st_size
    return [Recorder(Path(capture) / f"process-{n}.wly") for n in range(1, count + 1)]


def streams(capture):
    """The program's own streams, in the order of their files."""
    return [s for recorder in recorders(capture) for s in recorder.streams if not s.is_kernel]
