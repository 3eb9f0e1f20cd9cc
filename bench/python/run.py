"""The Python package beside its peers. Usage: run.py BUILD [load|stamp|cluster]...

load:    10 M records into a DataFrame, beside pyarrow reading the same table from Parquet.
stamp:   a stamp under `whylate record`, beside a `logging` call to a file.
cluster: the summary of a capture on two Dask workers, beside one; then of a longer capture.
The contenders take turns, and each figure is a median.
"""

import importlib
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

MESSAGES = 2_000_000  # of five records each
LONG_MESSAGES = 8_000_000
ROUNDS = 3
STAMPS = 50_000


def take_turns(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            result = work()
            times[name].append(time.perf_counter() - start)
            del result
    return {name: statistics.median(each) for name, each in times.items()}


def show(title: str, seconds: dict[str, float], scale: float, unit: str) -> None:
    print(title)
    for name, value in seconds.items():
        ratio = value / next(iter(seconds.values()))
        print(f"  {name:40} {value * scale:9.2f} {unit} {ratio:7.2f}x", flush=True)


def load(path: str) -> object:
    import pyarrow.parquet
    import whylate

    if path.endswith(".parquet"):
        frame = pyarrow.parquet.read_table(path).to_pandas()
    else:
        frame = whylate.open(path).records().to_pandas()
    assert len(frame) == 5 * MESSAGES
    return frame


def time_first_load(path: str) -> None:
    for module in ("pandas", "pyarrow.parquet", "whylate"):
        importlib.import_module(module)
    print(take_turns({"": partial(load, path)}, 1)[""])


def time_loading(build: Path, capture: Path) -> None:
    """Twice, as pyarrow keeps the memory of one load for the next, and whylate gives it back."""
    table = capture.with_suffix(".parquet")
    subprocess.run([build / "bin/whylate", "export", capture, "-o", table], check=True)
    paths = {"pyarrow, from Parquet": str(table), "whylate, from the capture": str(capture)}
    times: dict[str, list[float]] = {name: [] for name in paths}
    for _ in range(ROUNDS):
        for name, path in paths.items():
            command = [sys.executable, __file__, "--first-load", path]
            times[name].append(float(subprocess.check_output(command)))
    title = f"{5 * MESSAGES:,} records into a DataFrame"
    medians = {name: statistics.median(each) for name, each in times.items()}
    show(f"{title}, in a new process", medians, 1, "s")
    again = take_turns({name: partial(load, path) for name, path in paths.items()}, ROUNDS)
    show(f"{title}, repeatedly in one process", again, 1, "s")


def time_stamps(log_path: str) -> None:
    """Runs under `whylate record`. The log's lines have what a stamp has: a time, name and id."""
    from whylate import stamp, thread_begin

    logging.basicConfig(filename=log_path, level=logging.INFO, format="%(created)f %(message)s")
    log = logging.getLogger().info
    thread_begin("bench")

    def stamp_plain() -> None:
        for id in range(STAMPS):
            stamp("decode", id)

    def stamp_fields() -> None:
        for id in range(STAMPS):
            stamp("decode", id, bytes=1500, snr_db=17.5)

    def log_plain() -> None:
        for id in range(STAMPS):
            log("decode %d", id)

    def log_fields() -> None:
        for id in range(STAMPS):
            log("decode %d bytes=%d snr_db=%f", id, 1500, 17.5)

    for title, ours, theirs in [
        ("A call without fields", stamp_plain, log_plain),
        ("A call with two fields", stamp_fields, log_fields),
    ]:
        seconds = take_turns({"whylate.stamp": ours, "logging.info": theirs}, ROUNDS)
        show(title, seconds, 1e9 / STAMPS, "ns")


def pin_process(core: int) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {core})


def time_cluster(capture: Path, messages: int) -> None:
    import whylate
    from distributed import Client, LocalCluster
    from whylate.cluster import Fleet

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=1, **options) as small,
        LocalCluster(n_workers=2, **options) as large,
        Client(small) as one,
        Client(large) as two,
    ):
        # Some kernels leave both workers on the core that woke them.
        for core, worker in zip(sorted(os.sched_getaffinity(0)), two.nthreads(), strict=False):
            two.run(pin_process, core, workers=[worker])
        alone = dict(whylate.open(capture).summary())
        for client in (one, two):
            assert dict(Fleet(client, capture).summary()).items() <= alone.items()
        contenders: dict[str, Callable[[], object]] = {
            "two workers": lambda: Fleet(two, capture).summary(),
            "one worker": lambda: Fleet(one, capture).summary(),
        }
        show(f"Summary of {5 * messages:,} records", take_turns(contenders, ROUNDS), 1, "s")


def main() -> None:
    if child := {"--stamps": time_stamps, "--first-load": time_first_load}.get(sys.argv[1]):
        child(sys.argv[2])
        return
    build = Path(sys.argv[1]).resolve()
    parts = sys.argv[2:] or ["stamp", "load", "cluster"]
    os.environ["PYTHONPATH"] = str(build / "python")
    os.environ["WHYLATE_WHEN_FULL"] = "wait"
    sys.path.insert(0, str(build / "python"))
    record = [str(build / "bin/whylate"), "record", "--quiet", "--force", "-o"]
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "run")
        if "stamp" in parts:
            program = [sys.executable, __file__, "--stamps", f"{folder}/log"]
            subprocess.run([*record, capture, "--", *program], check=True)
        if parts != ["stamp"]:
            program = [str(build / "bench/export-pipeline"), str(MESSAGES)]
            subprocess.run([*record, capture, "--", *program], check=True)
        if "load" in parts:
            time_loading(build, capture)
        if "cluster" in parts:
            time_cluster(capture, MESSAGES)
            program = [str(build / "bench/export-pipeline"), str(LONG_MESSAGES)]
            subprocess.run([*record, capture, "--", *program], check=True)
            time_cluster(capture, LONG_MESSAGES)


if __name__ == "__main__":
    main()
