"""Every text format gives the same records however its file was saved."""

import bz2
import gzip
import lzma
import shutil
import subprocess
import zlib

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
    "xz": lambda text: lzma.compress(text[:99].encode()) + lzma.compress(text[99:].encode()),
    "bzip2": lambda text: bz2.compress(text[:99].encode()) + bz2.compress(text[99:].encode()),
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
            stays_plain = file.suffix == ".json" and way in ("gzip", "zstd", "xz", "bzip2")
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


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress])
def test_damaged_compression_is_noticed(pack, tmp_path, info):
    path = tmp_path / "input"
    traces.write_latseq(path, 2000)
    lines = path.read_bytes().splitlines(keepends=True)
    first, second = pack(b"".join(lines[:1000])), bytearray(pack(b"".join(lines[1000:])))
    path.write_bytes(first + second[:-20])
    assert "cut off" in info(path)["warnings"]
    assert int(info(path)["lines_read"]) >= 990
    second[len(second) // 2] ^= 1
    path.write_bytes(first + second)
    assert "data is" in info(path)["warnings"]


def zstd(data, *options):
    command = ["zstd", "-qc", *options]
    return subprocess.run(command, input=data, capture_output=True, check=False).stdout


CODECS = {
    "gzip": (gzip.compress, lambda data: zlib.decompressobj(31).decompress(data)),
    "xz": (lzma.compress, lambda data: lzma.LZMADecompressor().decompress(data)),
    "bzip2": (lambda data: bz2.compress(data, 1), lambda d: bz2.BZ2Decompressor().decompress(d)),
    "zstd": (zstd, lambda data: zstd(data, "-d")),
}


@pytest.mark.parametrize("codec", CODECS)
def test_no_line_before_a_cut_is_lost_and_no_flipped_bit_is_missed(codec, tmp_path, info):
    pack, unpack = CODECS[codec]
    head = pack(b"id,a_ns,b_ns\n0,1,2\n1,3,4\n2,5,6\n3,7,8\n")
    rows = b"".join(b"%d,%d,%d\n" % (n, n * 977, n * 977 + n % 89) for n in range(4, 14_000))
    packed = pack(rows)
    path = tmp_path / "input"
    for cut in (len(packed) // 9, len(packed) * 2 // 3, len(packed) - 1):
        path.write_bytes(head + packed[:cut])
        described = info(path)
        lost = 4 + unpack(packed[:cut]).count(b"\n") - int(described["rows"])
        assert lost == 0 or (lost < 0 and codec == "zstd")  # whose own program drops its last bytes
        assert "cut off" in described["warnings"]
    for place in (1, len(packed) - 99, len(packed) - 4):
        flipped = bytearray(packed)
        flipped[place] ^= 0x80
        path.write_bytes(head + flipped)
        assert f"{codec} data is" in info(path)["warnings"]


@pytest.mark.parametrize("source", ["ctf", "latrec"])
def test_directories_of_compressed_binary_files(source, tmp_path, data, whylate):
    path = tmp_path / "input"
    if source == "ctf":
        traces.write_ros2(path, 3000)
    else:
        path.mkdir()
        for ring in (data / "latrec/b_full_path/rings").iterdir():
            shutil.copyfile(ring, path / ring.name)
    clean = whylate("summary", path, "--json").stdout
    files = sorted(path.iterdir())
    for keeps in (["--keep"], []):
        for number, file in enumerate(files):
            tool = ["gzip"] if number % 2 else ["zstd", "--rm"]
            subprocess.run([*tool, "-qf", *keeps, file], check=True)
        saved = whylate("summary", path, "--json")
        assert (saved.stdout, saved.stderr) == (clean, "")
    assert not any(file.exists() for file in files)


def test_near_misses_say_what_to_give(tmp_path, whylate):
    path = tmp_path / "trace"
    traces.write_ros2(path, 30)
    assert f"did you mean {path}?" in whylate("info", path / "stream_0", status=2).stderr
    archive = shutil.make_archive(tmp_path / "trace", "gztar", path)
    assert "tar archive" in whylate("info", archive, status=2).stderr
    assert "give it once" in whylate("info", path, f"{path}/", status=2).stderr
