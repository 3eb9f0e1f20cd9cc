"""Every text format gives the same records however its file was saved."""

import gzip
import subprocess

import foreign_traces as traces
import pytest

pytestmark = pytest.mark.sanitized

WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\t\n")).encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: subprocess.check_output(["zstd", "-q"], input=text.encode()),
}


@pytest.mark.parametrize(
    "write", [traces.write_latseq, traces.write_chrome, traces.write_o3, traces.write_chronon]
)
def test_saved_another_way(write, tmp_path, whylate):
    path = tmp_path / "input"
    write(path, 200)
    files = {file: file.read_text() for file in (path.iterdir() if path.is_dir() else [path])}
    clean = whylate("summary", path, "--json")
    for way, save in WAYS.items():
        for file, text in files.items():
            stays_plain = file.suffix == ".json" and way in ("gzip", "zstd")
            file.write_bytes(text.encode() if stays_plain else save(text))
        saved = whylate("summary", path, "--json")
        assert (saved.stdout, saved.stderr) == (clean.stdout, ""), way


@pytest.mark.parametrize("write", [traces.write_latseq, traces.write_chrome, traces.write_o3])
def test_cut_off_compression_keeps_the_prefix(write, tmp_path, info):
    path = tmp_path / "input"
    write(path, 2000)
    whole = info(path)["records"]
    packed = gzip.compress(path.read_bytes())
    path.write_bytes(packed[: len(packed) // 2])
    described = info(path)
    assert whole / 4 < described["records"] < whole
    assert "cut" in described["warnings"]
