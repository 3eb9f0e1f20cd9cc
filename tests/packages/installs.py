"""Each way of installing gives a whylate that does the main job. Run by scripts/test-packages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

C_PROGRAM = """
#include <whylate/record.h>
int main(void)
{
    for (uint64_t id = 0; id < 100; id++) {
        WHYLATE_STAMP_AT(1000000 * (id + 1), "send", id);
        WHYLATE_STAMP_AT(1000000 * (id + 1) + (id == 42 ? 9000 : 100), "receive", id);
    }
}
"""

C_READER = """
#include <stdio.h>
#include <whylate/draw.h>
#include <whylate/explain.h>
int main(int argc, char **argv)
{
    struct whylate_reader *reader = whylate_reader_open(argv[argc - 1], NULL, NULL);
    struct whylate_explain_options options = {.keep_worst = 1};
    printf("%d ", (int)whylate_explainer_kept(whylate_explain(reader, &options, NULL), 0)->id);
    whylate_reader_rewind(reader, NULL);
    puts(whylate_figure_name(whylate_figures_read(reader, NULL, NULL), 0));
}
"""

PYTHON_PROGRAM = """
import whylate
for id in range(100):
    whylate.stamp_at(1000000 * (id + 1), "send", id)
    whylate.stamp_at(1000000 * (id + 1) + (9000 if id == 42 else 100), "receive", id)
"""


SERVER = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
client.send(b"?")
server = listener.accept()[0]
server.send(server.recv(1))
"""

C_STALL = """#include <pthread.h>
#include <unistd.h>
#include <whylate/record.h>
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int is_held;
static void *flush(void *unused)
{
    whylate_thread_begin("holder");
    pthread_mutex_lock(&table_lock);
    is_held = 1;
    usleep(300000);
    pthread_mutex_unlock(&table_lock);
    return unused;
}
int main(void)
{
    pthread_t holder;
    for (int id = 0; id < 40; id++) {
        if (id == 30 && pthread_create(&holder, 0, flush, 0) == 0)
            while (!is_held) usleep(100);
        WHYLATE_BEGIN("take", id);
        pthread_mutex_lock(&table_lock);
        pthread_mutex_unlock(&table_lock);
        WHYLATE_END("reply", id);
        usleep(500);
    }
    return pthread_join(holder, 0);
}
"""

PYTHON_STALL = """
import time, whylate
whylate.thread_begin("server")
for id in range(40):
    whylate.begin("take", id)
    if id == 30:
        with whylate.activity("flush"):
            time.sleep(0.3)
    whylate.end("reply", id)
    time.sleep(0.0005)
"""


def run(*command, cwd, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("WHYLATE", "PYTHON"))}
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def do_main_job(command, program, cwd, **variables):
    run(command, "record", "--force", "-o", "run", "--", *program, cwd=cwd, **variables)
    [slowest] = json.loads(run(command, "explain", "run", "--json", cwd=cwd))["messages"]
    assert (slowest["id"], slowest["total_ns"]) == ("42", 9000)
    server = [sys.executable, "-c", SERVER]
    run(command, "record", "--sockets", "--force", "-o", "served", "--", *server, cwd=cwd)
    assert json.loads(run(command, "summary", "served", "--json", cwd=cwd))["complete"] == 1


def find_a_root(command, program, cwd, expected, **variables):
    """In `program`, message 30 waits 300 ms for a sleep."""
    run(command, "record", "--force", "-o", "stall", "--", *program, cwd=cwd, **variables)
    answer = json.loads(run(command, "explain", "stall", "--json", "--id", 30, cwd=cwd))
    root = answer["messages"][0]["verdict"]["root"]
    assert {key: root[key] for key in expected} == expected
    assert root["function"], "this build has no libdw"


def do_python_job(prefix, python, cwd, **variables):
    do_main_job(prefix / "bin/whylate", [python, "-c", PYTHON_PROGRAM], cwd, **variables)
    source = "import whylate as w; r = w.open('run'); print(w.__file__, r.why(), r.plot().svg())"
    answer = run(python, "-c", source, cwd=cwd, **variables)
    assert answer.startswith(str(prefix))
    assert "42 took" in answer and "<svg" in answer
    assert (Path(answer.split()[0]).parent / "py.typed").exists()
    run(prefix / "bin/whylate-nr", "--steps", 1, cwd=cwd)
    root = {"role": "server", "cause": "blocked", "call": "clock_nanosleep", "on": "flush"}
    find_a_root(prefix / "bin/whylate", [python, "-c", PYTHON_STALL], cwd, root, **variables)


def build_project(directory, lines, *flags):
    (directory / "program.c").write_text(C_PROGRAM)
    (directory / "reader.c").write_text(C_READER)
    head = "cmake_minimum_required(VERSION 3.18)\nproject(client C)\n"
    (directory / "CMakeLists.txt").write_text(head + lines)
    run("cmake", "-S.", "-Bbuild", "-GNinja", *flags, cwd=directory)
    run("cmake", "--build", "build", cwd=directory)


@pytest.fixture(scope="module")
def commit():
    return run("git", "rev-parse", "HEAD", cwd=ROOT).strip()


@pytest.fixture(scope="module")
def deb(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", directory, cwd=directory)
    [path] = directory.glob("whylate_*.deb")
    return path


@pytest.fixture(scope="module")
def usr(deb):
    run("dpkg-deb", "--extract", deb, "root", cwd=deb.parent)
    return deb.parent / "root/usr"


@pytest.fixture(scope="module")
def from_git(commit, tmp_path_factory):
    """The wheel that pip builds on the way is kept, so that two tests share one compilation."""
    directory = tmp_path_factory.mktemp("pip")
    flags = ["--no-build-isolation", "--no-index", "--no-cache-dir", "--no-clean"]
    flags += ["--config-settings=cmake.build-type=None"]  # unoptimised, which halves its time
    place = ["--ignore-installed", "--prefix", directory / "prefix"]
    url = f"git+{ROOT.as_uri()}@{commit}"
    run(
        sys.executable, "-m", "pip", "install", *flags, *place, url, cwd=directory, TMPDIR=directory
    )
    return directory


def test_the_debian_package_names_what_it_needs(deb):
    depends = run("dpkg-deb", "--field", deb, "Depends", cwd=deb.parent)
    assert "libzstd1" in depends and "libyaml" in depends
    assert "Inst whylate" in run("apt-get", "install", "--simulate", deb, cwd=deb.parent)


def test_the_debian_package_does_the_main_job_through_pkg_config(usr, tmp_path):
    [module] = usr.glob("lib/**/whylate.pc")
    for name, source, wanted in [
        ("a", C_PROGRAM, "whylate"),
        ("b", C_READER, "whylate-draw"),
        ("c", C_STALL, "whylate"),
    ]:
        (tmp_path / f"{name}.c").write_text(source)
        query = ["pkg-config", "--cflags", "--libs", wanted]
        flags = run(*query, cwd=tmp_path, PKG_CONFIG_PATH=module.parent).split()
        run("cc", "-g", "-pthread", f"{name}.c", *flags, "-o", name, cwd=tmp_path)
    libraries = {"LD_LIBRARY_PATH": module.parents[1]}
    do_main_job(usr / "bin/whylate", ["./a"], tmp_path, **libraries)
    assert run("./b", "run", cwd=tmp_path, **libraries) == "42 waterfall\n"
    root = {"role": "holder", "cause": "blocked", "function": "flush", "line": 11}
    find_a_root(usr / "bin/whylate", ["./c"], tmp_path, root, **libraries)
    assert "--worst" in run("man", "-M", usr / "share/man", "whylate-explain", cwd=tmp_path)
    assert "--trace-ues" in run("man", "-M", usr / "share/man", "whylate-nr", cwd=tmp_path)
    for name in ("whylate", "whylate-nr"):
        assert (usr / "share/bash-completion/completions" / name).stat().st_size


def test_shared_libraries_are_versioned_and_export_only_public_names(usr):
    libraries = [
        path for path in usr.glob("lib/**/libwhylate*.so") if path.parent.name != "whylate"
    ]
    assert len(libraries) >= 5
    for library in libraries:
        assert f"[{library.name}.0]" in run("readelf", "--dynamic", library, cwd=usr)
        names = run("nm", "-D", "--defined-only", "-j", library, cwd=usr).split()
        assert names and all(name.startswith(("whylate_", "latrec_")) for name in names)


def cmake_of_the_manual(word):
    blocks = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    [block] = [block for block in blocks if word in block]
    return "add_executable(program program.c)\n" + block


def test_find_package(usr, tmp_path):
    lines = cmake_of_the_manual("find_package")
    for name, library in [
        ("program-shared", "whylate-shared"),
        ("reader", "whylate-draw"),
        ("reader-shared", "whylate-draw-shared"),
    ]:
        lines += f"add_executable({name} {name.removesuffix('-shared')}.c)\n"
        lines += f"target_link_libraries({name} whylate::{library})\n"
    build_project(tmp_path, lines, f"-DCMAKE_PREFIX_PATH={usr}")
    for ending in ("", "-shared"):
        do_main_job(usr / "bin/whylate", [f"build/program{ending}"], tmp_path)
        assert run(f"build/reader{ending}", "run", cwd=tmp_path) == "42 waterfall\n"


def test_fetch_content(usr, commit, tmp_path):
    lines = cmake_of_the_manual("FetchContent")
    lines = lines.replace("COMMIT", commit).replace(" URL ", f" {ROOT.as_uri()} ")
    build_project(tmp_path, lines)
    do_main_job(usr / "bin/whylate", ["build/program"], tmp_path)
    run("cmake", "-DWHYLATE_PROBES_ONLY=OFF", "build", cwd=tmp_path)
    assert "libwhylate-read.a" in run("ninja", "-Cbuild", "-t", "targets", "all", cwd=tmp_path)


def test_pip_from_a_git_url(from_git, tmp_path):
    prefix = from_git / "prefix"
    [package] = prefix.glob("**/whylate/__init__.py")
    do_python_job(prefix, sys.executable, tmp_path, PYTHONPATH=package.parents[1])


def test_the_wheel_in_an_empty_environment(from_git, tmp_path):
    [wheel] = from_git.glob("**/whylate-*-cp310-abi3-*.whl")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    install = ["--python", python, "install", "--no-index", wheel]
    run(sys.executable, "-m", "pip", *install, cwd=tmp_path)
    do_python_job(tmp_path / "venv", python, tmp_path)
