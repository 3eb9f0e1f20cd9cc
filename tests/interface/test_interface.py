"""Holds the public interface to public.txt, a list that may only grow.

WHYLATE_EXTEND_INTERFACE=1 pytest tests/interface adds what is new. Nothing removes a line.
"""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIST = Path(__file__).with_name("public.txt")
HEADERS = sorted((ROOT / "include/whylate").glob("*.h"))
SAMPLE = ROOT / "tests/record/samples/v1-x86-64"
INCLUDES = "".join(f"#include <whylate/{header.name}>\n" for header in HEADERS)

# The members of these objects are named by the input, not by whylate.
OPEN_OBJECTS = {"properties", "fields", "statistics"}
ENDS = ["--from", "send", "--to", "deliver"]
JSON_COMMANDS = [
    ["check", SAMPLE, *ENDS, "--budget", "max=1ms"],
    ["diff", SAMPLE, SAMPLE, *ENDS],
    ["explain", SAMPLE, *ENDS],
    ["info", SAMPLE],
    ["schema", SAMPLE],
    ["stats", SAMPLE],
    ["summary", SAMPLE, *ENDS],
]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def symbols(build):
    for library in sorted((build / "lib").glob("libwhylate*.so")):
        for line in output_of("nm", "--dynamic", "--defined-only", library).splitlines():
            yield f"symbol {library.stem} {line.split()[-1]}"


def header_names(folder):
    """Macros, inline functions, and enumerators with their values."""
    enumerators = []
    for header in HEADERS:
        code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
        for name in re.findall(r"^#define (WHYLATE_\w*[^_\W])\b[( ]", code, re.MULTILINE):
            yield f"macro {header.name} {name}"
        inline = r"^(?:static inline|WHYLATE_INLINE_)[^(]*?(whylate_\w+)\("
        for name in re.findall(inline, code, re.MULTILINE):
            yield f"inline {header.name} {name}"
        for body in re.findall(r"\benum \w* ?\{(.*?)\}", code, re.DOTALL):
            enumerators += re.findall(r"(?:^|,)\s*(WHYLATE_\w+)", body)
    # A count at the end of an enum grows with it.
    prints = "".join(
        f'printf("enum {name} %lld\\n", (long long){name});'
        for name in enumerators
        if not name.endswith("_COUNT")
    )
    source = f"#include <stdio.h>\n{INCLUDES}int main(void) {{ {prints} }}"
    output_of("cc", "-I", ROOT / "include", "-x", "c", "-", "-o", folder / "enums", input=source)
    yield from output_of(folder / "enums").splitlines()


def members():
    """The offset of each member of each public struct."""
    dump = ["-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete"]
    layouts = output_of("clang", "-I", ROOT / "include", *dump, "-x", "c", "-", input=INCLUDES)
    for name, body in re.findall(r"0 \| struct (whylate_\w+)\n(.*?)\[sizeof", layouts, re.DOTALL):
        for offset, member in re.findall(r"(\d+) \|   \S.* (\w+)$", body, re.MULTILINE):
            if member != "reserved":
                yield f"member {name}.{member} {offset}"


def flags(name, usage):
    for letter, flag in re.findall(r"^  (?:(-\w), |    )?(--[\w-]+)", usage, re.MULTILINE):
        yield from (f"flag {name} {spelling}" for spelling in (letter, flag) if spelling)


def commands(build):
    whylate = build / "bin/whylate"
    listing = output_of(whylate, "--help").partition("Commands:")[2]
    for command in re.findall(r"^  (\w+)  ", listing, re.MULTILINE):
        yield f"command {command}"
        yield from flags(command, output_of(whylate, command, "--help"))
    yield from flags("whylate-nr", output_of(build / "bin/whylate-nr", "--help"))


def key_paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in OPEN_OBJECTS:
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")


def json_keys(build):
    for command in JSON_COMMANDS:
        result = subprocess.run([build / "bin/whylate", *command, "--json"], capture_output=True)
        yield from key_paths(json.loads(result.stdout), f"json {command[0]} ")


def test_the_interface_only_grows(build, tmp_path):
    found = {
        *symbols(build),
        *header_names(tmp_path),
        *members(),
        *commands(build),
        *json_keys(build),
    }
    listed = set(LIST.read_text().splitlines())
    if os.environ.get("WHYLATE_EXTEND_INTERFACE"):
        listed |= found
        LIST.write_text("".join(f"{line}\n" for line in sorted(listed)))
    assert not listed - found, "users rely on these, so bring them back"
    assert not found - listed, "to promise these: WHYLATE_EXTEND_INTERFACE=1 pytest tests/interface"
