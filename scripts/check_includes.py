#!/usr/bin/env python3
"""Fails if an include points the wrong way. docs/architecture.md shows the same order."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What each part of src/ may include besides itself and the public headers.
ALLOWED = {
    "format": set(),
    "record": {"format"},
    "base": {"format"},
    "collect": {"base", "format"},
    "read": {"base", "format", "collect"},
    "explain": {"base", "format", "read"},
    "consume": {"base", "format", "collect", "read", "explain"},
    "draw": {"base", "format", "read", "explain", "consume"},
    "sim": {"base", "format"},
    "cli": {"base", "format", "collect", "read", "explain", "consume", "draw"},
}


def wrong_includes(path: Path, allowed: set[str]) -> list[str]:
    included = re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
    wrong = sorted((set(included) & set(ALLOWED)) - allowed)
    return [f"{path.relative_to(ROOT)} may not include src/{part}/" for part in wrong]


def main() -> int:
    problems = []
    for path in sorted((ROOT / "src").glob("*/**/*.[ch]")):
        part = path.relative_to(ROOT / "src").parts[0]
        problems += wrong_includes(path, ALLOWED[part] | {part})
    for clients in ("include", "models", "compat", "examples"):
        for path in sorted((ROOT / clients).rglob("*.[ch]")):
            problems += wrong_includes(path, {"base"} if clients == "models" else set())
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
