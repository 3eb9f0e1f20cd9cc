"""Tables, summaries and figures, against the command, real Arrow readers and known values."""

import gc
import xml.etree.ElementTree as xml

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
import whylate as wl

MESSAGES = 30_000  # more records than one batch of rows holds
SLOW = 217


@pytest.fixture(scope="module")
def run(record):
    return record(f"""
import whylate
for i in range({MESSAGES}):
    start = 10**9 + i * 10**6
    whylate.stamp_at(start, "rx", i, big=2**63 + i, mode="ab"[i % 2])
    whylate.stamp_at(start + 100, "decode", i, snr=i / 4)
    whylate.stamp_at(start + (9000 if i == {SLOW} else 300), "tx", i)
whylate.stamp_at(10**11, "rx", 2**64 - 1, last="é")
""")


@pytest.fixture
def times(tmp_path):
    path = tmp_path / "times.csv"
    rows = [f"m{i},{i * 1000},{i * 1000 + (700 if i == 3 else 20)}" for i in range(1, 10)]
    path.write_text("\n".join(["name,sent_ns,got_ns", *rows, ""]))
    return path


@pytest.mark.parametrize("table", ["records", "journeys", "hops"])
def test_tables_equal_the_exported_ones(run, whylate, tmp_path, table):
    whylate("export", run, "--table", table, "-o", tmp_path / "table.parquet")
    exported = pyarrow.parquet.read_table(tmp_path / "table.parquet")
    ours = getattr(wl.open(run), table)().to_arrow()
    ours.validate(full=True)
    assert ours.num_rows > MESSAGES
    assert ours.cast(exported.schema).equals(exported)


def test_pandas_polars_and_duckdb_take_a_table(run):
    hops = wl.open(run).hops()
    total = 300 * MESSAGES + 8700
    assert pandas.DataFrame.from_arrow(hops)["ns"].sum() == total
    assert polars.DataFrame(hops).filter(to_stage="tx")["ns"].max() == 8900
    query = "select id, to_stage, (select sum(ns) from hops) from hops order by ns desc limit 1"
    assert duckdb.sql(query).fetchall() == [(SLOW, "tx", total)]


def test_a_frame_keeps_large_integers_and_outlives_its_table(run):
    table = wl.open(run).records()
    columns, column = table.columns, table.to_arrow()["time_ns"]
    frame = table.to_pandas()
    del table
    gc.collect()
    assert list(frame.columns) == columns
    assert frame["big"].dropna().tolist() == [2**63 + i for i in range(MESSAGES)]
    assert frame["last"].dropna().tolist() == ["é"]
    assert frame["snr"].dropna().tolist() == [i / 4 for i in range(MESSAGES)]
    assert frame["mode"].dropna().tolist() == ["a", "b"] * (MESSAGES // 2)
    assert column[-1].as_py() == 10**11
    frame.loc[0, "time_ns"] = 5


def test_tables_can_be_narrowed(run):
    capture = wl.open(run)
    assert len(capture.records(events="decode", where="snr < 1")) == 4
    assert len(capture.records(since="2ms", until=10**9 + 5 * 10**6)) == 9
    assert capture.journeys(worst=1).to_pandas()["id"].tolist() == [SLOW]
    with pytest.warns(wl.InputWarning, match="empty") as caught:
        assert capture.hops(since="900s").to_pandas().shape[0] == 0
    assert caught[0].filename == __file__


def test_summary_and_explain_are_the_commands(run, whylate):
    capture = wl.open(run)
    assert capture.summary() == whylate.json("summary", run)
    assert capture.explain(worst=3) == whylate.json("explain", run, "--worst", 3)
    assert capture.explain(0) == whylate.json("explain", run, "--id", 0)
    assert capture.explain()["messages"][0]["id"] == str(SLOW)
    assert "Late between decode and tx" in capture.why()
    assert wl.open(run, to_stage="decode").summary()["total"]["max_ns"] == 100


def test_a_foreign_input_takes_its_flags(times):
    capture = wl.open(times, id_column="name")
    assert capture.explain()["messages"][0]["id"] == "m3"
    assert capture.journeys(worst=1).to_pandas()["id"].tolist() == ["m3"]


def test_bad_requests_say_what_to_do(times, tmp_path):
    with pytest.raises(wl.Error, match="absent"):
        wl.open(tmp_path / "absent")
    with pytest.raises(TypeError, match="id_column"):
        wl.open(times, idcolumn="name")
    capture = wl.open(times, id_column="name")
    for call, words in [
        (lambda: capture.explain("m99"), "no message with the id"),
        (lambda: capture.explain(worst=0), "from 1"),
        (lambda: capture.explain("m1", worst=2), "give one"),
        (lambda: capture.summary(late="soon"), "250us"),
        (lambda: capture.records(where="((("), r"\(\(\("),
        (lambda: wl.open(times, id_column="name", to_stage="nope").hops(), "no stage"),
    ]:
        with pytest.raises(wl.Error, match=words):
            call()


def test_figures_show_and_save(run, whylate, tmp_path):
    figures = wl.open(run).figures(theme="dark")
    for figure in figures.values():
        assert xml.fromstring(figure._repr_svg_()).tag.endswith("svg")
    whylate("plot", run, "--theme", "dark", "-o", tmp_path / "theirs.svg")
    wl.open(run).plot(theme="dark").save(tmp_path / "ours.svg")
    assert (tmp_path / "ours.svg").read_text() == (tmp_path / "theirs.svg").read_text()
    figures["hops"].save(tmp_path / "hops.png")
    assert (tmp_path / "hops.png").read_bytes().startswith(b"\x89PNG")
    figures.save_report(tmp_path / "report.html")
    assert str(SLOW) in (tmp_path / "report.html").read_text()
    with pytest.raises(KeyError, match="waterfall"):
        figures["timeline"]


def test_patterns_may_be_a_list(times):
    capture = wl.open(times)
    names = sorted(set(capture.records().to_pandas()["event"]))
    assert [len(capture.records(events=names[:count])) for count in (1, 2)] == [9, 18]


def test_why_tells_what_the_ranking_leaves_out(times):
    times.write_text(times.read_text() + "m10,10000,\n")
    assert "1 message incomplete, and not timed" in wl.open(times).why()
