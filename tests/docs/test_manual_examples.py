"""Every command and program of the manual is run, page by page and in order, against an install.

A command gets from stock.py the inputs that are not there yet, and what its placeholders stand for.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import duckdb
import pytest
from docs.manual import PAGES, ROOT, examples_in

from docs import stock

HEADERS = ["stdio.h", "stdlib.h", "unistd.h"]
HEADERS += [f"whylate/{name}.h" for name in ("record", "counter", "switch", "sim", "nr")]
LIBRARIES = "$(pkg-config --cflags --libs whylate whylate-sim whylate-nr)"


@pytest.fixture(scope="module")
def world(build, data, whylate, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    stock.fill(folder, build, data, whylate, program)
    prefix = folder / "prefix"
    subprocess.run(
        ["cmake", "--install", build, "--prefix", prefix], check=True, capture_output=True
    )
    [module] = prefix.glob("**/whylate.pc")
    variables = {
        "PATH": f"{prefix}/bin:{folder}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(module.parent),
        "LD_LIBRARY_PATH": str(module.parents[1]),
        "PYTHONPATH": str(build / "python"),
        "LC_ALL": "C.UTF-8",
    }
    return SimpleNamespace(stock=folder, build=build, data=data, variables=variables)


class Reader:
    """Follows one page in an empty directory."""

    def __init__(self, page, folder, world):
        self.page, self.folder, self.world = page, folder, world
        self.examples = list(examples_in(page))
        self.unread_yaml = [e for e in self.examples if e.kind == "yaml"]
        self.environment = os.environ | world.variables | {"HOME": str(folder)}
        (folder / "build").mkdir()
        for name in ("bin", "examples"):
            (folder / "build" / name).symlink_to(world.build / name)
        for name in ("examples", "models"):
            (folder / name).symlink_to(ROOT / name)

    def shell(self, command, statuses=(0,)):
        result = subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )
        assert result.returncode in statuses, f"{command}\n{result.stdout[-999:]}{result.stderr}"
        return result

    def nearest(self, example, candidates):
        return min(candidates, key=lambda other: abs(other.line - example.line), default=None)

    def provide(self, name, example):
        target = self.folder / name.replace("~/", "").replace("*", "any").lstrip("/")
        blocks = {
            ".yaml": [e for e in self.examples if e.kind == "yaml"],
            ".py": [e for e in self.examples if e.kind == "python" and "stamp(" in e.text],
            ".c": [e for e in self.examples if "int main(" in e.text and e.line < example.line],
        }
        block = self.nearest(example, blocks.get(target.suffix, []))
        if target.exists():
            return
        if block:
            prelude = "import whylate\nslot = 1\n" if block.kind == "python" else ""
            target.write_text(prelude + block.text)
            self.unread_yaml = [e for e in self.unread_yaml if e is not block]
            return
        is_of_cache = name == "run" and self.page.name in stock.CACHE_PAGES
        for names, source in stock.INPUTS.items():
            if ("cache-run" if is_of_cache else name) in names.split():
                path = source.format(root=ROOT, name=name, **vars(self.world))
                stock.copy(ROOT / path, target)

    def prepare(self, text, example):
        words = shlex.split(text)
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-o", "--trace") and (self.folder / word).is_dir():
                shutil.rmtree(self.folder / word)
            elif word == "run" and "./a.out" in words:
                continue  # the program writes it
            elif before not in ("-o", "--trace", ">", "--export", "--text") and len(word) < 99:
                self.provide(word, example)

    def completed(self, example):
        """The command as a reader would type it."""
        text = re.sub(r"\[(-[^]]*)\]", r"\1", example.text)
        for name, value in stock.PLACEHOLDERS.items():
            text = re.sub(rf"(?<= ){re.escape(name)}(?= |$)", value, text)
        for written, real in stock.REWORDED.items():
            text = text.replace(written, real)
        bare = re.fullmatch(r"whylate (\w+)((?: --[\w-]+(?: \d\w*)?)*)", text)
        if example.kind == "mention" and bare:
            is_a_name = not bare[2] and stock.OPERANDS.get(bare[1]) != ""
            text += " --help" if is_a_name else " " + stock.OPERANDS.get(bare[1], "run")
        return text

    @contextlib.contextmanager
    def running_program(self, text):
        """`switch` and `trigger` speak to one."""
        found = re.match(r"whylate (switch|trigger) (\w+)", text)
        if not found:
            yield
            return
        shutil.rmtree(self.folder / found[2], ignore_errors=True)
        verb = "record" if found[1] == "switch" else "watch"
        command = ["whylate", verb, "-o", found[2], "--", "build/examples/pipeline"]
        with subprocess.Popen(
            [*command, "--messages", "300000"], cwd=self.folder, env=self.environment
        ) as process:
            try:
                deadline = time.monotonic() + 60
                while not list((self.folder / found[2]).glob("**/process-*")):
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
                yield
            finally:
                process.terminate()

    def command(self, example):
        for pages, pattern, test in stock.RUN_ELSEWHERE:
            if self.page.name in pages and re.search(pattern, example.text):
                assert (ROOT / test).exists()
                return
        text = self.completed(example)
        if shell := re.search(r"whylate completion (zsh|fish)", text):
            start = "autoload -Uz compinit; compinit -D -u; " if shell[1] == "zsh" else ""
            self.shell(f"{shell[1]} -c '{start}{text}'")
            return
        if text == "make demo":
            recipe = self.shell(f"make -n -C '{ROOT}' demo").stdout.replace("\\\n", "")
            text = " && ".join(re.findall(r"^build/bin/.*", recipe, re.M))
            assert "explain" in text
        elif text.startswith("cmake --preset"):
            text = f"cd '{ROOT}' && {text} -N"
        elif text.startswith("ctest "):
            text = f"cd '{ROOT}' && {text} --test-dir '{self.world.build}'"
        elif text.startswith(("pytest ", "make ")):
            text = f"cd '{ROOT}' && WHYLATE_BUILD='{self.world.build}' {text}"
        elif text.startswith("whylate clean"):
            text = f"WHYLATE_SHM_DIR=$PWD {text}"  # other tests' rings are not for it to save
        self.prepare(text, example)
        text = text.replace(" /var/lib/", " var/lib/")
        is_a_gate = re.match(r"whylate (check|doctor|diff .*--fail|schema \S+ [^-])", text)
        with self.running_program(text):
            self.shell(text, (0, 1) if is_a_gate else (0,))

    def compile(self, source, suffix):
        """Declares whatever names of the program's own the compiler misses."""
        compiler = "c++" if suffix == "cpp" else "cc -Werror=implicit-function-declaration"
        command = f"{compiler} -g -pthread block.{suffix} {LIBRARIES} -o block"
        (self.folder / f"block.{suffix}").write_text(source)
        errors = self.shell(command, (0, 1)).stderr
        numbers = set(re.findall(r"error: .(?!whylate|WHYLATE)(\w+). undeclared", errors))
        calls = set(
            re.findall(r"implicit declaration of function .(?!whylate|WHYLATE)(\w+)", errors)
        )
        if "error" in errors:
            own = [f"static unsigned long {name} = 1;\n" for name in numbers]
            own += [f"#define {name}(...) 0\n" for name in calls]
            (self.folder / f"block.{suffix}").write_text("".join(own) + source)
            self.shell(command)

    def program(self, example):
        source = example.text
        if "int main(" not in source:
            source = re.sub(r"^(#include.*|\s*\.\.\.)$", "", source, flags=re.M)
            has_functions = re.search(r"^\{$", source, re.M)
            cut = source.rindex("\n}\n") + 3 if has_functions else 0
            frame = next(frame for key, frame in stock.C_FRAMES.items() if key in source)
            source = frame.replace("@FUNCTIONS", source[:cut]).replace("@STATEMENTS", source[cut:])
            source = "".join(f"#include <{header}>\n" for header in HEADERS) + source
        self.compile(source, example.kind)
        self.shell("mkdir -p blocks && cd blocks && rm -rf ./* && whylate record -o of -- ../block")

    def yaml(self, example):
        (self.folder / "block.yaml").write_text(example.text)
        [command] = [c for key, c in stock.YAML_READERS.items() if example.text.startswith(key)]
        if command == "clocks.yaml":
            body = 'return !whylate_sim_load(whylate_sim_create(), "../block.yaml");'
            return self.program(SimpleNamespace(kind="c", text=body))
        self.command(SimpleNamespace(kind="command", text=command, line=example.line))

    def sql(self, example):
        self.provide("run", example)
        self.shell("whylate export run --table hops -o hops.parquet")
        query = example.text.replace("hops.parquet", str(self.folder / "hops.parquet"))
        assert duckdb.sql(query).fetchall()

    def diff(self, example):
        [path] = [p for p in self.folder.glob("*.c") if p.stem != "block"]
        lines = example.text.splitlines(keepends=True)
        old, new = ("".join(n[1:] for n in lines if n[0] != sign) for sign in "+-")
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))

    def python(self):
        blocks = [e for e in self.examples if e.kind == "python"]
        if blocks:
            source = "".join(block.text for block in blocks)
            for name in ("run", "site1/run", "site2/run"):
                if f'"{name}"' in source and not (self.folder / name).exists():
                    stock.copy(self.world.stock / "run", self.folder / name)
            (self.folder / "blocks.py").write_text(stock.PYTHON_PRELUDE + source)
            self.shell("python blocks.py")

    def follow(self):
        ways = {"command": self.command, "mention": self.command, "sql": self.sql}
        ways |= {"c": self.program, "cpp": self.program, "diff": self.diff}
        self.python()
        for example in self.examples:
            # tests/packages builds the CMake blocks, and tests/sockets runs the unit's command.
            if example.kind not in ("python", "yaml", "cmake", "ini"):
                ways[example.kind](example)
        for example in self.unread_yaml:
            self.yaml(example)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name != "tutorial.md"], ids=lambda p: p.name
)
def test_a_page_can_be_followed(page, world, tmp_path):
    Reader(page, tmp_path, world).follow()


def test_the_tutorial_leads_to_the_line_and_its_fix_helps(whylate, world, tmp_path):
    page = ROOT / "docs/tutorial.md"
    source = (ROOT / "examples/tutorial/router.c").read_text()
    Reader(page, tmp_path, world).follow()
    stamps = next(e.text for e in examples_in(page) if e.kind == "c")
    assert " ".join(stamps.split()) in " ".join(source.split())
    for function, line in re.findall(r"(\w+) \(router\.c:(\d+)\)", page.read_text()):
        above = "\n".join(source.splitlines()[: int(line)])
        assert re.findall(r"^static .*?(\w+)\(", above, re.M)[-1] == function

    def waits_for_the_lock(capture):
        worst = whylate.json("explain", tmp_path / capture, "--worst", 20)["messages"]
        chains = [message["verdict"]["chain"] for message in worst]
        return [c for c in chains if c[0]["on"] == "table_lock" and c[0]["ns"] > 10**7]

    roots = [chain[-1] for chain in waits_for_the_lock("before")]
    assert {root["role"] for root in roots} == {"maintenance"}
    assert any("reload_routes (router.c:51);sort_routes" in (r["stack"] or "") for r in roots)
    assert not waits_for_the_lock("after")


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                names = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in names, f"{page.name}: {target}#{anchor}"


def test_the_guide_for_contributors_names_what_is_there():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    for path in re.findall(r"`((?:src|tests|include|models|python)/[^` ]*)`", text):
        assert list(ROOT.glob(path.replace("NAME", "*").rstrip("/"))), path


def test_the_presets_build_what_make_builds():
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    targets = ["all", "unit", "sanitized", "threaded", "bench"]
    recipes = subprocess.check_output(["make", "-n", *targets], cwd=ROOT, text=True)
    for preset in presets:
        directory = preset["binaryDir"].removeprefix("${sourceDir}/")
        made = re.search(rf"cmake -S \. -B {directory} (.*?)>", recipes)[1]
        command = ["cmake", "--preset", preset["name"], "-N"]
        shown = subprocess.check_output(command, cwd=ROOT, text=True)
        assert dict(re.findall(r'(\w+)="(.*)"', shown)) == {
            name: value
            for name, value in re.findall(r"-D(\w+)=(\S+)", made)
            if "SECONDS" not in name
        }
