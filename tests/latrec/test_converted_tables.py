"""latrec-csv against the tables of latrec's converter, and against its rules on random rings."""

import random

import pytest
from latrec.converter import convert, lines_in
from latrec.ring_files import STAGES, Stamp, write_ring

pytestmark = pytest.mark.sanitized

CASES = ["a_source", "b_full_path", "c_wrapped", "d_sigkill", "g_wrap_misread"]
EXPECTED = [(case, "expected") for case in CASES] + [(case, "expected_wall") for case in CASES[3:]]
ROLES = ["libe3.inbound", "libe3.outbound", "GNB_rx", "gnbx", "dapp", "ex.a", "ric", "unheard.of"]


def export(whylate, output, *arguments, **options):
    return whylate("export", *arguments, "--format", "latrec-csv", "-o", output, **options)


@pytest.mark.parametrize(("case", "expected"), EXPECTED)
def test_tables_equal_the_converters(whylate, data, tmp_path, case, expected):
    folder = data / "latrec" / case
    wall = expected == "expected_wall"
    export(whylate, tmp_path / "new" / "csv", folder / "rings", *["--wall"] * wall)
    assert lines_in(tmp_path / "new" / "csv") == lines_in(folder / expected)
    assert convert([folder / "rings"], wall) == lines_in(folder / expected)
    for table in (folder / expected).iterdir():
        comments = (tmp_path / "new" / "csv" / table.name).read_text().count("#")
        assert comments == table.read_text().count("#")


def random_ring(generator, directory, tid):
    stages = generator.sample([*STAGES, 0, 0x99], generator.choice([3, 12, 50]))
    time = 1000
    stamps = []
    for _ in range(generator.choice([0, 7, 32, 64, 150])):
        time += generator.choice([0, 0, 1, 700, 12345])
        dated = max(1, time - 20000) if generator.random() < 0.02 else time
        payload = generator.getrandbits(64), generator.randrange(12)
        stamps.append(Stamp(dated, generator.choice(stages), generator.randrange(4), *payload))
    path = write_ring(
        directory,
        f"{generator.choice(ROLES)}.{tid}",
        stamps,
        entries=generator.choice([32, 256]),
        flushed=generator.choice([None, None, 0, len(stamps) // 2]),
        version=generator.choice([1, 2, 2, 3]),
        drift_ns=generator.choice([0, 977, -40000]),
    )
    if generator.random() < 0.2:
        path.write_bytes(path.read_bytes()[: 4096 + generator.randrange(900)])


@pytest.mark.parametrize("seed", range(30))
def test_random_rings_follow_the_converters_rules(whylate, tmp_path, seed):
    generator = random.Random(seed)
    directories = [tmp_path / "b", tmp_path / "a"][: 1 + seed % 2]
    for directory in directories:
        for tid in range(generator.randint(1, 5)):
            random_ring(generator, directory, tid)
    wall = seed % 3 == 0
    export(whylate, tmp_path / "csv", *directories, *["--wall"] * wall)
    assert lines_in(tmp_path / "csv") == convert(directories, wall)


def test_the_converters_mistakes_are_warned_of(whylate, data, tmp_path):
    def warnings(case):
        return export(whylate, tmp_path / case, data / "latrec" / case / "rings").stderr

    assert warnings("a_source") == ""
    assert "rows of libe3.csv (outbound, inbound) mix" in warnings("b_full_path")
    assert "rings.csv says" not in warnings("c_wrapped")
    assert "the loss is unknown" in warnings("d_sigkill")
    misread = warnings("g_wrap_misread")
    assert "wrapped=0 for dapp.3.latrec" in misread
    assert "wrapped=0 for gnb.2.latrec" in misread
    assert "wrapped=1 for e3controller.l1_kpm.1.latrec" in misread


def test_a_table_left_from_another_run_is_named_and_kept(whylate, data, tmp_path):
    export(whylate, tmp_path, data / "latrec/b_full_path/rings")
    warning = export(whylate, tmp_path, data / "latrec/a_source/rings").stderr
    assert "libe3.csv is left from an earlier export" in warning
    assert "ocudu.csv" not in warning
    assert (tmp_path / "libe3.csv").exists()


def test_other_input_is_refused_and_nothing_is_written(whylate, tmp_path):
    table = tmp_path / "times.csv"
    table.write_text("id,a_ns,b_ns\n1,10,20\n")
    assert "holds no latrec stamps" in export(whylate, tmp_path / "csv", table, status=2).stderr
    assert not (tmp_path / "csv").exists()


def test_wall_clock_needs_a_reading(whylate, tmp_path):
    path = write_ring(tmp_path / "rings", "gnb.1", [Stamp(1000, "RECORD_BEGIN", 1)])
    path.write_bytes(path.read_bytes()[:32] + bytes(8) + path.read_bytes()[40:])
    result = export(whylate, tmp_path / "csv", tmp_path / "rings", "--wall", status=2)
    assert "leave out --wall" in result.stderr
    assert not list((tmp_path / "csv").iterdir())
