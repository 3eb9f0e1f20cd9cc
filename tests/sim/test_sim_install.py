"""The manual's two-clock program, against an installation that has been moved."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(model C)
find_package(whylate REQUIRED)
add_executable(model model.c)
target_link_libraries(model whylate::whylate-sim)
"""


def test_the_manuals_program_builds_against_a_moved_installation(build, tmp_path):
    def shell(command, **variables):
        environment = os.environ | variables
        return subprocess.check_output(
            command, shell=True, cwd=tmp_path, env=environment, text=True
        )

    shell('cmake --install "$BUILD" --prefix "$PWD/first"', BUILD=str(build))
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    libraries = next(prefix.glob("**/libwhylate-sim.so")).parent
    manual = (ROOT / "docs/simulation.md").read_text()
    (tmp_path / "model.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    expected = "20811162120\n"

    paths = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig"), "LD_LIBRARY_PATH": str(libraries)}
    assert (
        shell("cc model.c $(pkg-config --cflags --libs whylate-sim) && ./a.out", **paths)
        == expected
    )
    shell('cmake -S . -B out -DCMAKE_PREFIX_PATH="$PWD/moved" && cmake --build out')
    assert shell("cd out && ./model") == expected
