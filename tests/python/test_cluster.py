"""A real scheduler with worker processes on loopback gives the single machine's answers."""

import os
import signal

import dask.dataframe
import duckdb
import pyarrow.parquet
import pytest
import whylate as wl
from distributed import Client, LocalCluster
from pipelines import Pipeline
from whylate import cluster
from whylate.cluster import Fleet

MS = 1_000_000

# Messages 20 µs apart that take up to 2 ms, so that many cross each cut. Stamps are in time order,
# and each stage has its own thread, so that messages queue.
PROGRAM = """
import random, threading, whylate
random.seed({seed})
stamps = dict(rx=[], decode=[], tx=[])
for i in range({count}):
    at = 10**9 + i * 20_000
    id = {id}
    stamps["rx"].append((at, id))
    at += random.randrange(1000, 9000)
    stamps["decode"].append((at, id))
    if not ({never_ends}):
        stamps["tx"].append((at + int(1000 * 2000 ** random.random()) + ({extra_ns}), id))
def write(stage):
    whylate.thread_begin(stage)
    for index, (at, id) in enumerate(sorted(stamps[stage])):
        whylate.stamp_at(at, stage, id, **({fields}))
for stage in stamps:
    thread = threading.Thread(target=write, args=[stage])
    thread.start()
    thread.join()
"""


@pytest.fixture(scope="module")
def make(record):
    plain = dict(seed=1, count=40_000, id="i", never_ends=False, extra_ns=0, fields="{}")
    return lambda **changes: record(PROGRAM.format(**plain | changes))


@pytest.fixture(scope="module")
def plain(make):
    return make(fields="dict(late_field=1.5) if index > 39_000 else {}")


@pytest.fixture(scope="module")
def client():
    options = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", threads_per_worker=1)
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


def assert_same(fleet, path):
    assert fleet.summary() == wl.open(path).summary()
    worst = fleet.explain(worst=3)
    assert {message.pop("input") for message in worst["messages"]} == {str(path)}
    for gap in worst["gaps"]:
        del gap["input"]
    assert worst == wl.open(path).explain(worst=3)


def test_a_loops_gaps_are_the_same_in_any_pieces(client, program, tmp_path):
    starts = [10**12]
    for cycle in range(1, 40_000):
        stall_ns = 25 * MS * (cycle % 97 == 0)
        starts.append(max(10**12 + cycle * MS + cycle % 7 * 1000, starts[-1] + 200_000 + stall_ns))
    script = "".join(
        f"t {start} stage a {n}\nt {start + 1000} stage b {n}\n" for n, start in enumerate(starts)
    )
    program("tests/script")(input=script, env={"WHYLATE_DIR": tmp_path / "run"})
    capture = wl.open(tmp_path / "run")
    assert capture.why().startswith("cycle ")
    assert_same(Fleet(client, capture, pieces=9), tmp_path / "run")
    summary = Fleet(client, capture, pieces=13, period="1ms").summary()
    assert summary == capture.summary(period="1ms")
    assert summary["periods"][0]["missed"] == 24 * (39_999 // 97)


def test_journeys_that_cross_a_cut_count_once(client, plain):
    fleet = Fleet(client, plain, pieces=5, overlap_ns=10 * MS)
    assert_same(fleet, plain)
    assert fleet.summary()["complete"] == 40_000
    assert fleet.summary()["incidents"]
    assert fleet._analyses[0].slice_count == 5


@pytest.mark.parametrize("seed", range(310, 314))
def test_random_pipelines_give_the_commands_answer(client, program, whylate, tmp_path, seed):
    lines = Pipeline(seed, 70_000, troubled=True, lossy=seed % 2).lines
    script = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    program("tests/script")(input=script, env={"WHYLATE_DIR": tmp_path / "run"})
    assert wl.open(tmp_path / "run").summary() == whylate.json("summary", tmp_path / "run")
    for pieces in (None, 5):
        assert_same(Fleet(client, tmp_path / "run", pieces=pieces), tmp_path / "run")


@pytest.mark.parametrize(
    "changes",
    [
        dict(extra_ns="120_000_000 * (i == 1700)"),
        dict(never_ends="i % 3000 == 17"),
        dict(never_ends="i == 100", id="i % 5000"),
    ],
    ids=["longer than a piece", "never ends", "never ends and its id returns"],
)
def test_pieces_read_further_when_the_overlap_is_too_short(client, make, changes):
    path = make(count=10_000, **changes)
    assert_same(Fleet(client, path, pieces=5, overlap_ns=10 * MS), path)


def test_real_threads_with_links_drops_and_causes(client, record):
    path = record("""
import queue, threading, time, whylate
jobs = queue.Queue(8)
def serve():
    while (id := jobs.get()) is not None:
        whylate.stamp("dequeue", id)
        time.sleep(0.03 if id == 10_600 else 0)
        whylate.drop("unwanted", id) if id % 97 == 0 else whylate.stamp("done", id)
threading.Thread(target=serve).start()
for id in range(1500):
    whylate.stamp("rx", id)
    for child in (10_000 + id, 20_000 + id):
        whylate.link(id, child)
        whylate.stamp("enqueue", child)
        jobs.put(child)
jobs.put(None)
""")
    assert_same(Fleet(client, path), path)
    for overlap_ns in (0, None):
        assert_same(Fleet(client, path, pieces=4, overlap_ns=overlap_ns), path)


def test_lost_records_are_counted_once(client, record):
    path = record("""
import os
os.environ["WHYLATE_RING_SIZE"] = "64K"
import time, whylate
for i in range(60_000):
    whylate.stamp("rx", i)
    whylate.stamp("tx", i)
    if i % 10_000 == 0:
        time.sleep(0.02)
""")
    assert wl.open(path).summary()["lost"] > 0
    assert_same(Fleet(client, path, pieces=4, overlap_ns=MS), path)


def test_a_fleet_merges_inputs_with_different_stages(client, plain, tmp_path):
    table = tmp_path / "times.csv"
    table.write_text("name,sent_ns,got_ns\na,10,30\nb,100,9000000100\n")
    fleet = Fleet(client, [plain, wl.open(table, id_column="name")], pieces=2)
    summary, parts = fleet.summary(), [capture.summary() for capture in fleet.captures]
    assert (summary["complete"], summary["total"]["max_ns"]) == (40_002, 9 * 10**9)
    assert {(hop["to"], hop["p99_ns"]) for hop in summary["hops"]} == {
        (hop["to"], hop["p99_ns"]) for part in parts for hop in part["hops"]
    }
    [slowest] = fleet.explain()["messages"]
    assert (slowest["id"], slowest["input"]) == ("b", str(table))
    fleet.export(tmp_path / "set", table="journeys")
    query = f"select count(id), max(id_text) from '{tmp_path}/set/**/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(40_000, "b")]


@pytest.mark.parametrize("table", ["records", "hops"])
def test_the_dataset_reads_as_the_single_table(client, plain, tmp_path, table):
    Fleet(client, plain, pieces=4, overlap_ns=10 * MS).export(tmp_path / "set", table=table)
    whole = getattr(wl.open(plain), table)()
    assert [path.name for path in tmp_path.iterdir()] == ["set"]
    columns = ", ".join(name for name in whole.columns if name != "journey")
    parts = f"select {columns} from '{tmp_path}/set/**/*.parquet'"
    assert duckdb.sql(f"select {columns} from whole except all {parts}").fetchall() == []
    assert pyarrow.parquet.read_table(tmp_path / "set").num_rows == len(whole)
    frame = dask.dataframe.read_parquet(tmp_path / "set").compute(scheduler="sync")
    assert (len(frame), frame["part"].nunique()) == (len(whole), 4)


def test_bad_requests_say_what_to_do(client, plain, tmp_path):
    for call, words in [
        (lambda: Fleet(client, []), "needs an input"),
        (lambda: Fleet(client, [plain, plain]), "list it once"),
        (lambda: Fleet(client, tmp_path / "absent").summary(), "absent"),
        (lambda: Fleet(client, plain).export(tmp_path), "exists"),
        (lambda: Fleet(client, plain).export(tmp_path / "set", table="nope"), "no table"),
    ]:
        with pytest.raises(wl.Error, match=words):
            call()
    assert list(tmp_path.iterdir()) == []


def test_a_worker_is_killed_in_the_middle_of_the_run(client, plain, tmp_path):
    marker = str(tmp_path / "killed")

    def plant():
        scan_slice = cluster._native.scan_slice

        def scan_or_die(request, task, number):
            if number == 5 and not os.path.exists(marker):
                with open(marker, "w") as file:
                    file.write(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return scan_slice(request, task, number)

        cluster._native.scan_slice = scan_or_die
        return os.getpid()

    workers = set(client.run(plant).values())
    assert_same(Fleet(client, plain, pieces=6, overlap_ns=10 * MS), plain)
    assert int((tmp_path / "killed").read_text()) in workers


def test_large_plans_of_two_inputs_do_not_meet(client):
    def first_byte(number, task):
        return task[:1]

    names = [b"a", b"b", b"c"]
    futures = [cluster._map(client, first_byte, range(8), task=name * 200_000) for name in names]
    assert client.gather(futures) == [[name] * 8 for name in names]
