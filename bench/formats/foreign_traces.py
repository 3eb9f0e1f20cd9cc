"""Writes foreign traces from small models that know the truth. The tests use them too."""

import json
import random
import struct
from collections import deque
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

EPOCH_US = 1_600_000_000_000_000


@dataclass
class Cell:
    """An LTE base station with LatSeq's probes. `truth` has each packet's (psn, total_ns)."""

    random: random.Random
    mode: str = "am"
    lines: list[tuple[int, str]] = field(default_factory=list)
    truth: list[tuple[int, int]] = field(default_factory=list)

    def log(self, time_us: int, text: str) -> None:
        self.lines.append((time_us, text))

    def downlink(self, rnti: int, subframes: int) -> None:
        """Packets are concatenated and segmented, and some wait for a third of a second."""
        queue: deque[list[int]] = deque()  # psn, arrival, length, bytes sent
        count = rsn = stalled_until = 0
        for subframe in range(subframes + 2000):
            now = subframe * 1000 + rnti
            for burst in range(self.random.choice([0] * 12 + [1, 1, 3]) * (subframe < subframes)):
                count += 1
                psn, size, at = count % 4096, self.random.choice([52, 700, 1400]), now + 5 * burst
                rsdu = count if self.mode == "am" else 0
                ids = f"rnti{rnti}:drb1"
                self.log(at, f"D ip.in--pdcp.in.gtp len{size}:{ids}.gsn{count // 7}")
                self.log(at + 1, f"D pdcp.in--pdcp.tx len{size}:{ids}.gsn{count // 7}.psn{psn}")
                self.log(
                    at + 2,
                    f"D pdcp.tx--rlc.tx.{self.mode} len{size + 2}:{ids}.psn{psn}.lcid3.rsdu{rsdu}",
                )
                queue.append([count, at, size + 2, 0])
            if self.random.random() < 0.001:
                stalled_until = subframe + 330
            if subframe < stalled_until or self.random.random() < 0.4:
                continue
            if queue:
                rsn = (rsn + 1) % 1024
                self.send(rnti, subframe, self.fill_unit(rnti, now + 500, rsn, queue))
            elif self.random.random() < 0.05:
                self.send(rnti, subframe, 4)  # a status report, which no packet is in

    def fill_unit(self, rnti: int, now: int, rsn: int, queue: deque[list[int]]) -> int:
        room = capacity = self.random.choice([300, 1000, 4000])
        parts = []
        while queue and room:
            count, arrival, size, sent = queue[0]
            parts.append((count, size, sent))
            taken = min(room, size - sent)
            queue[0][3] += taken
            room -= taken
            if sent + taken == size:
                queue.popleft()
                self.truth.append((count % 4096, (now + 40 - arrival) * 1000))
        unit, ids = capacity - room + 2, f"rnti{rnti}:drb1.lcid3"
        for count, size, sent in parts:
            if self.mode == "am":
                self.log(now, f"D rlc.tx.am--rlc.seg.am len{unit}:{ids}.rsdu{count}.rsn{rsn}")
            else:
                self.log(now, f"D rlc.tx.um--rlc.seg.um len{size}:{ids}.rsdu0.rsn{rsn}.rso{sent}")
        frame = now // 10_000 % 1024
        self.log(now + 1, f"D rlc.seg.{self.mode}--mac.mux len{unit}:{ids}.rsn{rsn}.fm{frame}")
        return unit

    def send(self, rnti: int, subframe: int, unit: int) -> None:
        now = subframe * 1000 + rnti + 500
        slot = f"harq{subframe % 8}.fm{subframe // 10 % 1024}.subfm{subframe % 10}"
        self.log(now + 3, f"D mac.mux--mac.txreq len{unit + 3}:rnti{rnti}:lcid3.{slot}")
        self.log(now + 40, f"D mac.txreq--phy.out.proc len{unit + 3}:rnti{rnti}:ue0.{slot}")

    def uplink(self, rnti: int, subframes: int) -> None:
        """Units cut the stream of packets anywhere, and control units share their frames."""
        count = rsn = left = size = begun = 0
        for subframe in range(subframes + 2000):
            if self.random.random() < 0.75 or (subframe >= subframes and not left):
                continue
            now, frame = subframe * 1000 + rnti, subframe // 10 % 1024
            slot = f"ue{rnti}.fm{frame}.subfm{subframe % 10}"
            self.log(now, f"U phy.in.proc--mac.harq.up len999::{slot}")
            if self.random.random() < 0.3:
                self.log(now + 10, f"U mac.harq.up--mac.demux len2:rnti{rnti}:lcid3.{slot}")
                continue
            room = unit = self.random.choice([60, 200, 900])
            framing, ended = 2 * (left > 0), []
            while room and (left or subframe < subframes):
                if not left:
                    count, begun = count + 1, now
                    left = size = self.random.choice([54, 86, 700])
                taken = min(room, left)
                room, left = room - taken, left - taken
                if not left:
                    ended.append((count % 4096, size, begun))
            rsn = (rsn + 1) % 1024
            head = f"len{unit - room + 2}:rnti{rnti}"
            ids = f"drb1.rsn{rsn}.rso0.rfi{framing + (left > 0)}"
            self.log(now + 11, f"U mac.harq.up--mac.demux {head}:lcid3.{slot}")
            self.log(now + 12, f"U mac.demux--rlc.rx.am {head}:lcid3.{ids}.fm{frame}")
            self.log(now + 12, f"U rlc.rx.am--rlc.reas.am {head}:{ids}")
            for index, (psn, length, first) in enumerate(ended):
                at, head = now + 13 + 4 * index, f"len{length}:rnti{rnti}:drb1"
                self.log(at, f"U rlc.reas.am--pdcp.rx {head}.rsn{rsn}.rso0.psn0.psn{psn}")
                self.log(at + 3, f"U pdcp.rx--gtp.out {head}.psn{psn}")
                self.truth.append((psn, (at + 3 - first) * 1000))

    def text(self) -> str:
        """One bearer after another, as threads are written in turns."""
        return "".join(
            f"{(EPOCH_US + time) // 10**6}.{time % 10**6:06} {text}\n" for time, text in self.lines
        )


def write_latseq(path: Path, size: int) -> int:
    """Writes `size` lines or a few more, as runs 30 s apart. Returns the number of packets."""
    cell = Cell(random.Random(1))
    cell.downlink(1, 800)
    cell.uplink(2, 800)
    lines = [line.split(".", 1) for line in cell.text().splitlines(keepends=True)]
    runs = -(-size // len(lines))
    with path.open("w") as file:
        for run in range(runs):
            file.writelines(f"{int(seconds) + 30 * run}.{rest}" for seconds, rest in lines)
    return runs * len(cell.truth)


def write_chrome(path: Path, size: int) -> int:
    """Writes `size` events: tasks posted from one thread and run on another. Returns the flows."""
    flows = size // 4
    with path.open("w") as file:
        file.write('{"traceEvents":[\n')
        for thread, name, phase, delay in ((1, "post", "s", 0), (2, "run", "f", 7)):
            for flow in range(flows):
                place = f'"pid":1,"tid":{thread},"ts":{20 * flow + delay + flow % 5}'
                file.write(
                    f'{{"ph":"X","name":"{name}",{place},"dur":4,"args":{{"n":{flow}}}}},\n'
                    f'{{"ph":"{phase}","cat":"task","name":"task",{place},"id":{flow}}},\n'
                )
        file.write("{}]}\n")
    return flows


def write_o3(path: Path, size: int) -> int:
    """Writes `size` lines, with every fifth instruction squashed. Returns those that retire."""
    count = size // 35 * 5
    with path.open("w") as file:
        for place in range(count):
            number = place // 5 * 5 + (place + 4) % 5 + 1  # the squashed one is freed first
            tick, retires = 1000 + 500 * number, number % 5 != 0
            file.write(f"O3PipeView:fetch:{tick}:0x{4 * number:08x}:0:{number}:addi a0, a0, 1\n")
            for step, name in enumerate(["decode", "rename", "dispatch", "issue", "complete"], 1):
                file.write(f"O3PipeView:{name}:{(tick + 1000 * step) * (retires or step < 3)}\n")
            file.write(f"O3PipeView:retire:{(tick + 8000) * retires}:store:0\n")
    return count // 5 * 4


WRITE_PERIOD, READ_PERIOD = Fraction(1, 914_000_000), Fraction(1, 1_326_000_000)
READ_PHASE = Fraction(137, 10**12)
ChrononRow = tuple[int, str, int, int, int]  # cycle, event, phase, transaction, FIFO


def chronon_rows(count: int, stall_at: int = 0) -> tuple[list[ChrononRow], list[ChrononRow]]:
    """A writer's and a reader's rows. The reader leaves transaction `stall_at` for 40 cycles."""
    writer: list[ChrononRow] = []
    reader: list[ChrononRow] = []
    consume = 0
    for transaction in range(1, count + 1):
        write = 3 * transaction
        visible = (write * WRITE_PERIOD - READ_PHASE) // READ_PERIOD + 3
        read = max(visible + 1, consume)
        consume = read + 1 + 40 * (transaction == stall_at)
        writer.append((write, "fifo.write", 1, transaction, 0))
        reader.append((visible, "fifo.visible", 1, transaction, 0))
        reader.append((read, "fifo.read", 1, transaction, 0))
        reader.append((read, "fifo.output", 1, transaction, 0))
        reader.append((consume, "fifo.consume", 0, transaction, 0))
    return writer, sorted(reader, key=lambda row: (row[0], row[2]))


def write_chronon_logs(path: Path, writer: list[ChrononRow], reader: list[ChrononRow]) -> None:
    path.mkdir(exist_ok=True)
    domains, streams = [], []
    sides = [("sm", WRITE_PERIOD, Fraction(0), writer), ("lts", READ_PERIOD, READ_PHASE, reader)]
    for number, (name, period, phase, rows) in enumerate(sides, 1):
        domains.append(
            {"id": number, "name": name, "period_num": period.numerator}
            | {"period_den": period.denominator, "phase_num": phase.numerator}
            | {"phase_den": phase.denominator}
        )
        streams.append({"unit_id": number + 6, "unit": f"{name}.unit", "domain_id": number})
        with (path / f"text-domain-{name}.log").open("w") as file:
            file.write(f"# run=test domain={number} clock-manifest.json; per-stream order only\n")
            file.write("# local_cycle\tunit_id\tevent\tphase\ttransaction_id\tfifo_id\tvalue\t")
            file.write("ordinal\n")
            for ordinal, (cycle, event, *rest) in enumerate(rows):
                print(cycle, number + 6, event, *rest, 0, ordinal, sep="\t", file=file)
    manifest = {"version": 1, "run_id": "test", "perfetto_unit": "ns (floor)"}
    text = json.dumps(manifest | {"domains": domains, "streams": streams}, separators=(",", ":"))
    (path / "clock-manifest.json").write_text(text)
    stats = {"events": len(writer) + len(reader), "dropped_events": 0}
    (path / "clock-stats.json").write_text(json.dumps(stats))


def write_chronon(path: Path, size: int) -> int:
    """Writes `size` rows. Returns the number of transactions."""
    write_chronon_logs(path, *chronon_rows(size // 5))
    return size // 5


CTF_METADATA = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 32; align = 8; signed = false; } := u32;
trace { major = 1; minor = 8; byte_order = le; packet.header := struct { u32 magic; }; };
env { hostname = "HOST"; };
clock { name = monotonic; freq = 1000000000; offset_s = 1600000000; absolute = true; };
typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time;
stream {
    packet.context := struct {
        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size;
        u64 events_discarded;
    };
    event.header := struct { u32 id; time timestamp; };
    event.context := struct { u32 vpid; u32 vtid; };
};
"""


class Ctf:
    """A CTF 1.8 trace of one stream file, whose events have integers and strings."""

    def __init__(self, host: str = "robot") -> None:
        self.metadata = CTF_METADATA.replace("HOST", host)
        self.is_session = False  # its parts then have a UUID and a number for their stream
        self.classes: dict[str, int] = {}
        self.events: list[tuple[int, bytes]] = []

    def add(self, time_ns: int, thread: int, name: str, **fields: int | str) -> None:
        """Thread 21 is in process 2."""
        if name not in self.classes:
            self.classes[name] = len(self.classes)
            members = "".join(
                f"{'string' if isinstance(value, str) else 'u64'} _{key}; "
                for key, value in fields.items()
            )
            self.metadata += f'event {{ name = "{name}"; id = {self.classes[name]}; '
            self.metadata += f"fields := struct {{ {members}}}; }};\n"
        data = struct.pack("<IQII", self.classes[name], time_ns, thread // 10, thread)
        for value in fields.values():
            data += value.encode() + b"\0" if isinstance(value, str) else struct.pack("<Q", value)
        self.events.append((time_ns, data))

    def write(
        self,
        path: Path,
        per_packet: int = 1000,
        discard_packet: int = -1,
        packets: slice | None = None,
    ) -> None:
        path.mkdir(parents=True, exist_ok=True)
        metadata, header = self.metadata, struct.pack("<I", 0xC1FC1FC1)
        if self.is_session:
            uuid = 'uuid = "2a6422d0-6cee-11e0-8c08-cb07d7b3a564"; byte_order'
            metadata = metadata.replace("byte_order", uuid)
            metadata = metadata.replace("u32 magic;", "u32 magic; u64 stream_instance_id;")
            header += bytes(8)
        (path / "metadata").write_text(metadata)
        events = sorted(self.events, key=lambda event: event[0])
        discarded = 0
        with (path / "stream_0").open("wb") as file:
            for number, start in enumerate(
                range(0, len(events), per_packet)[packets or slice(None)]
            ):
                part = events[start : start + per_packet]
                if number == discard_packet:
                    discarded += len(part)
                    continue
                body = b"".join(data for _, data in part)
                bits = 8 * (len(header) + 40 + len(body))
                times = part[0][0], part[-1][0]
                file.write(header + struct.pack("<5Q", *times, bits, bits, discarded) + body)

    def node(self, thread: int, name: str, publishes: str = "", takes: str = "") -> None:
        """A ROS 2 node. Every process has the same handles, as without address randomisation."""
        self.add(1, thread, "ros2:rcl_node_init", node_handle=1, node_name=name)
        if publishes:
            self.add(2, thread, "ros2:rcl_publisher_init", publisher_handle=2, topic_name=publishes)
        if takes:
            handles = {"subscription_handle": 5, "rmw_subscription_handle": 3, "node_handle": 1}
            self.add(2, thread, "ros2:rcl_subscription_init", **handles, topic_name=takes)

    def publish(self, time_ns: int, thread: int) -> int:
        """As in Jazzy. Returns the source timestamp."""
        self.add(time_ns, thread, "ros2:rclcpp_publish", message=9)
        self.add(time_ns + 10, thread, "ros2:rcl_publish", publisher_handle=2, message=9)
        self.add(time_ns + 20, thread, "ros2:rmw_publish", message=9, timestamp=time_ns + 15)
        return time_ns + 15

    def take(self, time_ns: int, thread: int, timestamp: int) -> None:
        """The callback starts at `time_ns`."""
        sample = {"rmw_subscription_handle": 3, "message": 9, "source_timestamp": timestamp}
        self.add(time_ns - 30, thread, "ros2:rmw_take", **sample, taken=1)
        self.add(time_ns, thread, "ros2:callback_start", callback=4)
        self.add(time_ns + 100, thread, "ros2:callback_end", callback=4)


def write_ros2(path: Path, size: int) -> int:
    """Writes about `size` events. Returns the number of messages."""
    trace = Ctf()
    trace.node(11, "camera", publishes="/image")
    trace.node(21, "planner", takes="/image")
    for message in range(1, size // 6 + 1):
        trace.take(message * 10_000 + 900 + message % 7, 21, trace.publish(message * 10_000, 11))
    trace.write(path)
    return size // 6


def write_spans(path: Path, size: int) -> int:
    """OTLP, with five spans in each trace. Returns the number of traces."""
    with path.open("w") as file:
        for trace in range(1, size // 5 + 1):
            start_ns = 1_700_000_000 * 10**9 + trace * 10**6
            spans = [
                {
                    "traceId": f"{trace * 0x9E3779B97F4A7C15:032x}",
                    "spanId": f"{number + 1:016x}",
                    "parentSpanId": f"{number:016x}",
                    "name": f"step{number}",
                    "startTimeUnixNano": str(start_ns + 1000 * number),
                    "endTimeUnixNano": str(start_ns + 90_000 + trace % 977 - 1000 * number),
                }
                for number in range(5)
            ]
            file.write(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")
    return size // 5


def requests(size: int) -> list[dict[str, int | str]]:
    return [
        {"time_ms": 1_700_000_000_000 + 5 * n, "latency_us": 900 + n % 977, "url": f"/p{n % 7}"}
        for n in range(size)
    ]


def write_json_lines(path: Path, size: int) -> int:
    path.write_text("".join(json.dumps(row) + "\n" for row in requests(size)))
    return size


def write_metrics(path: Path, size: int) -> int:
    """Two rows for each request."""
    lines = [
        f"{metric},{row['time_ms']},{row['latency_us']},{row['url']}\n"
        for row in requests(size // 2)
        for metric in ("duration_us", "bytes")
    ]
    path.write_text("metric,time_ms,value,url\n" + "".join(lines))
    return size // 2
