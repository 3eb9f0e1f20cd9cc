"""What the manual's examples take for granted: inputs, programs, and the code around fragments."""

import gzip
import shutil

from docs.manual import ROOT

# Commands that cannot run within a page's test, by page, and what runs them instead.
RUN_ELSEWHERE = [
    ("attaching.md", r"^sudo | -p ", "tests/attach/test_guide.py"),
    ("README.md install.md", r"^(cmake|sudo apt|pip) ", "tests/packages/installs.py"),
    ("README.md CONTRIBUTING.md", r"^(make test|scripts/setup|cmake --build)", "Makefile"),
]

# Other tools that a pipeline passes through. Their part is played by a stand-in. Redis is the real
# one, but it listens on a socket of its own, and ends after a request.
STAND_INS = {
    "fst2vcd": 'cat "$1"',
    "flamegraph.pl": 'cat "$3"',
    "redis-server": """PATH=${PATH#*"${0%/*}":}
        redis-server --port 0 --unixsocket socket --save '' &
        until redis-cli -s socket keys '*'; do kill -0 $! || exit 1; sleep 0.02; done
        redis-cli -s socket shutdown; wait $!""",
}

# What the capitals of a synopsis stand for. Its optional parts are all given.
PLACEHOLDERS = {
    "--from INPUT": "--from slots",
    "COMMAND": "explain",
    "DIR...": "rings",
    "DIR": "rings",
    "FILE": "times.csv",
    "INPUT": "run",
    "OUT": "out",
    "PAGE.html": "page.html",
    "PERCENT": "5",
    "PROGRAM": "./program",
    "SEQ": "21",
    "STEM": "stem",
}

# What a command that a sentence gives without its operands needs. Others get the input `run`.
OPERANDS = {
    "clean": "",
    "doctor": "",
    "record": "-o recorded -- ./program",
    "watch": "-o watched -- ./program",
    "report": "1 run -o page.html",
}

# What a name stands for, as a path from the checkout, the build, the public data or the stock.
INPUTS = {
    "run before after run-main run-branch new-run client-run": "{stock}/run",
    "server-run /var/lib/server/incidents/incident-0001": "{stock}/other",
    "cache-run": "{stock}/cache-run",
    "slots": "{stock}/slots",
    "rings": "{data}/latrec/b_full_path/rings",
    "trace": "{stock}/requests",
    "times.csv uplink.csv": "{data}/edaf/uplink.csv",
    "gnb.lseq": "{data}/latseq/latseq.simple.lseq",
    "session ~/.ros/tracing/session": "{data}/ctf/ros2",
    "trace.json": "{data}/chrome/kineto-rocm.json.gz",
    "*.json": "{data}/spans/zipkin-yelp.json",
    "dump.vcd dump.fst": "{stock}/dump.vcd",
    "requests.jsonl.gz sent.csv received.csv torn.pftrace": "{stock}/{name}",
    "busiest_set.c cache.yaml": "{root}/examples/cache-model/{name}",
    "busiest_set.so": "{build}/examples/{name}",
    "model.c program.c": "{root}/examples/pipeline/main.c",
    "./pipeline ./server ./program ./loop": "{stock}/program",
}

# On these pages `run` is the cache model's capture.
CACHE_PAGES = {"consumers.md", "statistics.md", "probes-guide.md"}

# The public trace has other topics than the example's. A whole scenario takes too long, and so do
# the benchmarks.
REWORDED = {
    "callback /image in planner": "callback /topic_b in sink",
    "--envs 100": "--envs 100 --steps 1",
    "run --format chronon": "cache-run --format chronon",
    "make bench": "make -n bench",
    "record -o rings": "record -o new-rings",
}

# For a YAML block that no command names: the file to save it as, and what reads it.
YAML_READERS = {
    "domains:": "clocks.yaml",
    "n_cells:": "whylate-nr block.yaml --steps 1",
    "rules:": "whylate summary trace --rules block.yaml",
}

SIMULATION = """
struct core { uint64_t issued, sent; } core_state;
struct dram { uint64_t id, done_at; } dram_state;
static struct whylate_port *requests;
static struct whylate_sim_event *issue, *done;
@FUNCTIONS
int main(void)
{
    struct whylate_sim *sim = whylate_sim_create();
    struct whylate_domain *mem =
        whylate_sim_add_domain(sim, 1, "mem", 800000000, 1, whylate_sim_picoseconds(0));
    struct whylate_unit *core = whylate_sim_add_unit(sim, mem, "core", core_tick, &core_state);
    struct whylate_unit *dram = whylate_sim_add_unit(sim, mem, "dram", dram_tick, &dram_state);
    whylate_sim_trace(sim, "dram-run", NULL);
    @STATEMENTS
    if (whylate_sim_run_batches(sim, 8000) != WHYLATE_SIM_DONE || !whylate_sim_close_trace(sim)) {
        return 1;
    }
    return system("whylate explain dram-run | grep 'At the root, dram, in refresh'") != 0;
}
"""

# A fragment goes into the first frame whose key it holds. In the last, any name of the program's
# own that it uses is a number, or a function that does nothing.
C_FRAMES = {
    "dram_tick": SIMULATION,
    "whylate_sim_trace(": "int main(void) { struct whylate_sim *sim = whylate_sim_create(); "
    "@STATEMENTS }",
    "miss_probe": """static void interrupt(const struct whylate_overflow *overflow, void *core) {}
        int main(void) {
            struct whylate_event miss_event = {.name = "l1.miss"};
            struct whylate_probe miss_probe = {0};
            void *core = NULL;
            @STATEMENTS }""",
    "select_named(counter": "int main(void) { struct whylate_counter *counter = "
    "whylate_counter_new(); @STATEMENTS }",
    "message.is_traced": "int main(void) { struct { bool is_traced; } message; @STATEMENTS }",
    "const Request &": """#include <string>
        struct Request { std::string uuid, path; };
        @FUNCTIONS
        int main() { handle({"a1", "/"}); }""",
    "": "@FUNCTIONS\nint main(void) { @STATEMENTS }",
}

# Before a page's Python blocks, which run one after another.
PYTHON_PRELUDE = """
import distributed, duckdb, gymnasium, polars, whylate
slot, store, compact = 1, None, id
Local = distributed.Client
distributed.Client = lambda address: Local(
    processes=False, n_workers=1, dashboard_address=None, protocol="tcp", host="127.0.0.1"
)
"""


def waveform():
    """A FIFO with the signals of the page's example, whose output stalls once."""
    names = {"tb": ["read_clock", "push", "full", "in_valid", "in_ready"]}
    names["dut"] = ["output_valid", "take"]
    lines = ["$timescale 1ns $end"]
    for scope, signals in names.items():
        lines += [f"$scope module {scope} $end"]
        lines += [f"$var wire 1 {name} {name} $end" for name in signals]
    lines += ["$upscope $end"] * 2 + ["$enddefinitions $end"]
    for cycle in range(200):
        pushes, takes = cycle % 10 == 1, cycle % 10 == (9 if cycle // 10 == 7 else 3)
        offers = cycle % 10 == 3 or 73 <= cycle <= 79
        values = [0, pushes, 0, pushes, 1, offers, takes]
        lines += [f"#{10 * cycle}"]
        lines += [f"{v:d}{n}" for v, n in zip(values, names["tb"] + names["dut"], strict=True)]
        lines += [f"#{10 * cycle + 5}", "1read_clock"]
    return "\n".join(lines) + "\n"


def fill(stock, build, data, whylate, program):
    pipeline = build / "examples/pipeline"
    (stock / "program").write_text(f"#!/bin/sh\nexec '{pipeline}' --messages 50\n")
    (stock / "program").chmod(0o755)
    for name, script in STAND_INS.items():
        (stock / name).write_text(f"#!/bin/sh\n{script}\n")
        (stock / name).chmod(0o755)
    whylate("record", "-o", stock / "run", "--", pipeline, "--stall", "forward")
    whylate("record", "-o", stock / "other", "--", stock / "program")
    program("examples/cache")(ROOT / "examples/cache-model/cache.yaml", cwd=stock)
    program("bin/whylate-nr")("--steps", 3, "--trace", stock / "slots")
    whylate("export", stock / "run", "-o", stock / "whole.pftrace")
    (stock / "torn.pftrace").write_bytes((stock / "whole.pftrace").read_bytes()[:-9])
    (stock / "dump.vcd").write_text(waveform())
    requests = (data / "tables/vllm-requests.jsonl").read_bytes()
    (stock / "requests.jsonl.gz").write_bytes(gzip.compress(requests))
    for name, offset_ns in (("sent", 0), ("received", 500)):
        rows = "".join(f"{n},{1000 * n + offset_ns}\n" for n in range(50))
        (stock / f"{name}.csv").write_text("id,time_ns\n" + rows)
    events = ["request_in", "parse_done", "reply_out"]
    rows = [f"{100 * n + i},{event},{n},{n}" for n in range(50) for i, event in enumerate(events)]
    (stock / "requests").write_text("\n".join(["time_ns,event,id,request", *rows]))


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
