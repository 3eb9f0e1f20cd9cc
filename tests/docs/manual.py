"""Finds the examples in a page of the manual: fenced blocks, and commands wherever they stand."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]

# An indented line is a command if it begins with "$ " or with one of these. Others are output.
PROGRAMS = r"whylate(-nr)?|cc|make|cmake|pip|sudo|python|zcat|cat|fst2vcd|(build|scripts|\.)/\S+"
COMMAND = re.compile(rf"(\w+=\S+ )*({PROGRAMS}) (?!→| )")


@dataclass
class Example:
    kind: str  # "command", "mention" for one within a sentence, or a block's language
    text: str
    line: int


def commands_in(lines, first_line, is_command):
    for number, line in enumerate(lines):
        line = line.strip()
        continues = number and lines[number - 1].endswith("\\")
        if not continues and (line.startswith("$ ") or is_command(line)):
            for more in lines[number + 1 :]:
                if not line.endswith("\\"):
                    break
                line = line[:-1] + more.strip()
            text = re.sub(r"\s+# .*", "", line.removeprefix("$ "))
            yield Example("command", text, first_line + number)


def examples_in(page):
    text = page.read_text()
    for found in re.finditer(
        r"^```(\w*)\n(.*?)^```|((?:^    [^\n]*\n)+)|`([^`\n]+)`", text, re.S | re.M
    ):
        language, block, indented, inline = found.groups()
        line = text.count("\n", 0, found.start()) + 1
        if language == "sh":
            yield from commands_in(block.splitlines(), line + 1, bool)
        elif language == "console":
            yield from commands_in(block.splitlines(), line + 1, lambda line: False)
        elif block is not None:
            yield Example(language, block, line)
        elif indented:
            yield from commands_in(indented.splitlines(), line, COMMAND.match)
        elif re.search(r"(^|\| |<\()whylate(-nr)? ", inline):
            yield Example("mention", inline.replace("\\|", "|"), line)
