"""Manual pages and completion have what --help has, as man and the shells read them."""

import os
import re
import subprocess

import pytest

pytestmark = pytest.mark.sanitized


def output_of(*command, **variables):
    environment = {**os.environ, **variables}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert result.stderr == ""
    return result.stdout


def flags_of(whylate, command):
    return re.findall(r"^  ... (--\S+)", whylate(command, "--help").stdout, re.MULTILINE)


def test_every_command_has_a_page_with_its_flags_and_examples(whylate, tmp_path):
    whylate("manual", "-o", tmp_path / "man1")
    commands = re.findall(r"^  (\w+) ", whylate("--help").stdout.split("Commands:")[1], re.M)
    pages = {page.stem for page in (tmp_path / "man1").iterdir()}
    assert pages == {"whylate", *(f"whylate-{command}" for command in commands)}
    for command in ("record", "export"):
        page = tmp_path / f"man1/whylate-{command}.1"
        text = output_of("man", "--warnings", "-l", page, MANWIDTH="300", LC_ALL="C.UTF-8")
        examples = whylate(command, "--help").stdout.split("Examples:")[1].strip().splitlines()
        for words in flags_of(whylate, command) + examples:
            assert " ".join(words.split()) in " ".join(text.split())


def choices(shell, script, line):
    name = line.split()[0]
    function = "_" + name.replace("-", "_")
    ask = {
        "bash": f"COMP_WORDS=({line}) COMP_CWORD={line.count(' ')}; {function}; "
        'printf "%s\\n" "${COMPREPLY[@]}"',
        "zsh": f"words=({line}) CURRENT={line.count(' ') + 1}; "
        f"export COMP_CWORD={line.count(' ')}; COMP_WORDS=({line}); compgen -F {function}",
        "fish": f"function {name}; end; complete -C '{line}'",
    }[shell]
    start = "autoload -Uz compinit; compinit -D -u\n" if shell == "zsh" else ""
    answer = output_of(shell, "-c", start + script + ask)
    return {choice.split("\t")[0] for choice in answer.splitlines()}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_shell_completes_commands_and_flags(whylate, shell):
    script = whylate("completion", shell).stdout
    assert {"explain", "export"} <= choices(shell, script, "whylate ex")
    assert choices(shell, script, "whylate explain --") == set(flags_of(whylate, "explain"))


def test_the_nr_model_has_a_page_and_completion(program, tmp_path):
    nr = program("bin/whylate-nr")
    flags = set(re.findall(r"^  (?:-h, )?(--\S+)", nr("--help").stdout, re.MULTILINE))
    nr("--manual", tmp_path / "man1")
    page = tmp_path / "man1/whylate-nr.1"
    text = output_of("man", "--warnings", "-l", page, MANWIDTH="300", LC_ALL="C.UTF-8")
    assert len(flags) > 15 and flags <= set(text.split())
    for shell in ("bash", "zsh", "fish"):
        script = nr("--completion", shell).stdout
        assert choices(shell, script, "whylate-nr --") == flags
        assert "n_harq" in choices(shell, script, "whylate-nr --set n_h")
    assert "bash, zsh or fish" in nr("--completion", "csh", status=2).stderr


def test_bad_usage_is_refused(whylate):
    assert "bash, zsh or fish" in whylate("completion", "csh", status=2).stderr
    assert "-o DIRECTORY" in whylate("manual", status=2).stderr
