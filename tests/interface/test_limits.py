"""Each figure in docs/limits.md is the value of the constant that its row names."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ROW = re.compile(r"\| ([\d,]+)( MiB| GiB|) \|[^|]+\| `(\w+)` in `(.+)` \|$")
SHIFTS = {"": 0, " MiB": 20, " GiB": 30}


def test_the_stated_limits_are_the_codes():
    lines = (ROOT / "docs/limits.md").read_text().splitlines()
    rows = [line for line in lines if line.startswith("|")][2:]
    assert rows
    source = "#include <stdint.h>\n"
    for row in rows:
        figure, unit, name, path = ROW.search(row).groups()
        definition = re.search(rf"^#define {name} (.*?)(/\*.*)?$", (ROOT / path).read_text(), re.M)
        assert definition, f"{path} no longer defines {name}"
        stated = int(figure.replace(",", "")) << SHIFTS[unit]
        source += f'_Static_assert({definition[1]} == {stated}ULL, "{name} in {path}");\n'
    subprocess.run(["cc", "-fsyntax-only", "-x", "c", "-"], input=source, text=True, check=True)
