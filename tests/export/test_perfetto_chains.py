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
