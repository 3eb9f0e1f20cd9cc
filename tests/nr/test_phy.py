"""Transport block sizes and error curves, against public vectors and measured points."""

import csv
import ctypes
from ctypes import c_char_p, c_double, c_int, c_void_p

import pytest

# Where the measured curves reach 10%, recomputed by a separate implementation.
THRESHOLDS_DB = {
    1: "-6.39 -5.20 -4.20 -2.90 -1.90 -1.00 0.50 0.80 2.40 2.51 2.90 4.20 4.50 6.00 6.30 7.90 7.90 "
    "8.80 9.80 10.10 11.60 12.30 13.40 14.30 15.00 16.60 17.10 18.40 19.00",
    2: "-6.39 -4.20 -1.60 0.10 1.70 3.70 4.80 6.10 6.40 7.90 8.10 9.50 10.60 11.10 12.80 13.30 "
    "14.40 15.60 16.10 17.40 18.60 18.90 19.80 20.90 22.20 23.00 23.90 24.70",
}


@pytest.fixture(scope="module")
def library(build):
    library = ctypes.CDLL(build / "lib/libwhylate-nr.so")
    for name, result, *arguments in [
        ("scenario_new", c_void_p),
        ("scenario_set", c_int, c_void_p, c_char_p, c_char_p, c_char_p),
        ("new", c_void_p, c_void_p, c_char_p),
        ("tbs_bits", c_int, c_int, c_int, c_int, c_double, c_int, c_int),
        ("bler", c_double, c_void_p, c_int, c_double, c_double),
        ("threshold_db", c_double, c_void_p, c_int),
    ]:
        function = getattr(library, f"whylate_nr_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def network(library, **settings):
    error = ctypes.create_string_buffer(1024)
    scenario = library.whylate_nr_scenario_new()
    for key, value in settings.items():
        library.whylate_nr_scenario_set(scenario, key.encode(), str(value).encode(), error)
    made = library.whylate_nr_new(scenario, error)
    assert not error.value
    return made


def threshold_errors_db(library, table, **settings):
    made = network(library, mcs_table=table, **settings)
    return [
        abs(library.whylate_nr_threshold_db(made, mcs) - float(expected))
        for mcs, expected in enumerate(THRESHOLDS_DB[table].split())
    ]


def test_every_tbs_vector(library, data):
    with open(data / "nr/tbs-vectors.csv") as file:
        vectors = list(csv.DictReader(file))
    assert len(vectors) == 140
    for row in vectors:
        elements = 12 * int(row["n_symb"]) - int(row["n_dmrs_re"]) - int(row["n_oh_re"])
        bits = library.whylate_nr_tbs_bits(
            elements,
            int(row["n_prb"]),
            int(row["qm"]),
            float(row["rate_x1024"]) / 1024,
            int(row["layers"]),
            int(row["tb_scaling"]),
        )
        assert bits == int(row["tbs_bits"]), row


@pytest.mark.parametrize("table", [1, 2])
def test_fitted_thresholds_are_near_the_measured(library, table):
    assert max(threshold_errors_db(library, table)) <= 0.3


@pytest.mark.parametrize("table", [1, 2])
def test_a_loaded_table_gives_the_measured_thresholds(library, data, table):
    assert max(threshold_errors_db(library, table, bler_table=data / "nr/bler-awgn.csv")) < 0.011


def test_spot_values_of_a_loaded_table(library, data):
    path = data / "nr/bler-awgn.csv"
    networks = {table: network(library, mcs_table=table, bler_table=path) for table in (1, 2)}
    for table, mcs, sinr_db, bits, expected in [
        (1, 0, -6.5, 304, 0.168),
        (1, 5, -1.2, 100, 0.563),
        (1, 14, 6.0, 2000, 0.280),
        (1, 14, 6.3, 2000, 0.0736),
        (1, 22, 13.0, 750, 0.422),
        (1, 28, 19.0, 8000, 0.0912),
        (2, 27, 24.5, 2000, 0.186),
    ]:
        actual = library.whylate_nr_bler(networks[table], mcs, sinr_db, bits)
        assert actual == pytest.approx(expected, rel=0.003), (table, mcs)


HEADER = "mcs_table,mcs,cb_bits,snr_first_db,snr_last_db,p0,p1,p2\n"


def test_a_table_from_a_spreadsheet_reads_like_a_clean_one(run, tmp_path):
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.csv"
    text = HEADER + "1,9,100,0,4,1,0.5,0.001\n"
    clean.write_text(text)
    european = text.upper().replace(",", ";").replace(".", ",")
    saved.write_text("My curves\n" + european, encoding="utf-8-sig", newline="\r\n")
    assert run(bler_table=saved)["digest"] == run(bler_table=clean)["digest"] != run()["digest"]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n1,2\n", "not a BLER table"),
        (HEADER + "1,9,100,0,4,1,x,0\n", 'curves.csv:2: "x" is not a number'),
        (HEADER + '1,9,"2,000",0,4,1,0.5,0\n', "plain digits"),
        (HEADER + "1,29,100,0,4,1,0.5,0\n", "no such MCS"),
        (HEADER + "1,9,100,0,4,1,50,0\n", "not an error rate"),
        (HEADER + "1,9,100,0,4,1,0.5,0\n1,9,200,0,4,1,0.5\n", "cut short"),
        (HEADER + "1,9,100,0,4,1,1,1\n", "no curve gets down to 0.1"),
    ],
)
def test_a_bad_table_is_refused(nr, tmp_path, text, words):
    (tmp_path / "curves.csv").write_text(text)
    (tmp_path / "scenario.yaml").write_text("bler_table: curves.csv\n")
    assert words in nr(tmp_path / "scenario.yaml", status=2).stderr
