#!/usr/bin/env python3
"""Fails if an include points the wrong way. docs/architecture.md shows the same order."""

import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

PLUMBING = {"src/base", "src/format"}
STREAM = PLUMBING | {"src/stream"}
ENGINE = STREAM | {"src/journey", "src/cause", "src/analysis"}
ANSWERS = ENGINE | {"src/present"}

# What each part may include besides itself and the public headers.
ALLOWED = {
    "include": set(),
    "src/format": set(),
    "src/base": {"src/format"},
    "src/record": {"src/format"},
    "src/sockets": {"src/format", "src/record"},
    "src/collect": PLUMBING,
    "src/sim": PLUMBING,
    "src/nr_trace": {"src/base"},
    "src/stream": PLUMBING | {"src/collect"},
    "src/import": STREAM | {"src/nr_trace"},
    "src/journey": STREAM,
    "src/cause": STREAM,
    "src/analysis": ENGINE,
    "src/present": ENGINE,
    # A format that is both read and written keeps its definitions with its importer.
    "src/export": ANSWERS | {"src/import"},
    "src/live": ANSWERS | {"src/collect"},
    "src/cli": ANSWERS | {"src/collect", "src/export", "src/live"},
    "python": ANSWERS | {"src/export"},
    "models": {"src/base", "src/nr_trace"},
    "compat": set(),
    "examples": set(),
}


def part_of(path: Path) -> str:
    parts = Path(os.path.relpath(path.resolve(), ROOT)).parts
    return "/".join(parts[: 2 if parts[0] == "src" else 1])


def included_parts(path: Path) -> set[str]:
    """Looks for each header as the compiler does: beside the file, then under src/."""
    parts = set()
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE):
        found = [place / name for place in (path.parent, ROOT / "src") if (place / name).is_file()]
        parts |= {part_of(header) for header in found[:1]}
    return parts


def main() -> int:
    problems = []
    for top in ("include", "src", "python", "models", "compat", "examples"):
        for path in sorted((ROOT / top).rglob("*.[ch]")):
            part = part_of(path)
            wrong = included_parts(path) - ALLOWED[part] - {part, "include"}
            problems += [f"{path.relative_to(ROOT)} may not include {to}/" for to in sorted(wrong)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
