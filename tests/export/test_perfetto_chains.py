"""Activities, chains and stacks of a real stall, as Perfetto's Trace Processor reads them."""

import subprocess
from pathlib import Path


def test_activities_chains_and_stacks_are_slices(trace_processor, whylate, build, tmp_path):
    def trace(capture, *flags):
        whylate("export", capture, "-o", tmp_path / "t.pftrace", *flags)
        return trace_processor.load(tmp_path / "t.pftrace")

    source, program = tmp_path / "tidy.c", tmp_path / "tidy"
    source.write_text("""
        #include <unistd.h>
        #include <whylate/record.h>
        static void sweep(void) { usleep(200000); }
        int main(void) {
            for (int id = 0; id < 40; id++) {
                WHYLATE_BEGIN("take", id);
                if (id == 30) {
                    WHYLATE_ACTIVITY_END("never begun");
                    WHYLATE_ACTIVITY_BEGIN("tidy");
                    WHYLATE_ACTIVITY_BEGIN("sweep");
                    sweep();
                    WHYLATE_ACTIVITY_END("sweep");
                    WHYLATE_ACTIVITY_END("tidy");
                }
                WHYLATE_END("reply", id);
            }
        }""")
    include = Path(__file__).parents[2] / "include"
    library = build / "lib/libwhylate.a"
    subprocess.run(
        ["cc", "-g", "-pthread", f"-I{include}", source, library, "-o", program], check=True
    )
    whylate("record", "-o", tmp_path / "run", "--", program)
    on_track = """select slice.name, depth, dur >= 2e8 from slice join track on track_id = track.id
                  where track.name glob '{}' order by track.name, depth"""
    assert trace(tmp_path / "run")(on_track.format("activities")) == [
        ("tidy", 0, 1),
        ("sweep", 1, 1),
    ]

    (message,) = whylate.json("explain", tmp_path / "run", "--id", 30)["messages"]
    of_the_stall = on_track.replace("where", "where dur > 1e8 and").format("chain, step *")
    slices = trace(tmp_path / "run", "--id", 30)(of_the_stall)
    assert trace(tmp_path / "run")(of_the_stall) == slices
    chain = message["verdict"]["chain"]
    assert [name for name, depth, _ in slices if not depth] == [
        f"{s['role']}: {s['cause']}" for s in chain
    ]
    if chain[-1]["function"]:
        assert slices[-1][0] == "sweep (tidy.c:4)"


def test_a_whole_trace_has_the_incidents_that_summary_gives(
    trace_processor, whylate, build, tmp_path
):
    """One thread serves a message every 100 µs, and stalls at three. Each has its victims."""
    lines, free = [], 0
    for number in range(600):
        taken = max(number * 100_000 + 1_000, free + 100)
        free = taken + {100: 3_000_000, 300: 900_000, 500: 2_000_000}.get(number, 10_000)
        stamps = (number * 100_000, "sent", 0), (taken, "taken", 1), (free, "done", 1)
        lines += [(ns, f"{t} {10**9 + ns} stage {stage} {number}\n") for ns, stage, t in stamps]
    script = "".join(line for _, line in sorted(lines))
    run = tmp_path / "run"
    whylate("record", "-q", "--no-switches", "-o", run, "--", build / "tests/script", input=script)
    whylate("export", run, "-o", tmp_path / "t.pftrace")
    verdicts = trace_processor.load(tmp_path / "t.pftrace")(
        """select extract_arg(arg_set_id, 'debug.id') from slice join track on track_id = track.id
           where track.name glob 'journeys*' order by ts"""
    )
    assert verdicts == [(100,), (300,), (500,)]
    assert len(whylate.json("summary", run)["incidents"]) == 3
