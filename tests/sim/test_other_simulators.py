"""The examples that record from Verilator and from SystemC, built as their first lines say."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def libraries(build):
    return [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lwhylate-read", "-lwhylate"]


def run(tmp_path, *command):
    done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def worst_of(whylate, tmp_path):
    assert whylate.json("summary", tmp_path / "run")["complete"] == 100
    [worst] = whylate.json("explain", tmp_path / "run")["messages"]
    return int(worst["id"]), worst["verdict"]["cause"], worst["hops"][-1]["ns"]


def test_verilator(whylate, libraries, tmp_path):
    sources = [ROOT / "examples/verilator" / name for name in ("divider.sv", "trace.cpp")]
    flags = ["-CFLAGS", f"-I{ROOT}/include", "-LDFLAGS", " ".join(libraries)]
    quickly = ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    run(tmp_path, "verilator", "--binary", *sources, *flags, *quickly)
    run(tmp_path, "obj_dir/Vdivider")
    assert worst_of(whylate, tmp_path) == (50, "dividing", 16)


def test_systemc(whylate, libraries, tmp_path):
    source = ROOT / "examples/systemc/memory.cpp"
    run(tmp_path, "c++", source, f"-I{ROOT}/include", "-lsystemc", *libraries)
    run(tmp_path, "./a.out")
    assert worst_of(whylate, tmp_path) == (60, "refresh", 362)
