"""A program that gains privileges at exec obeys its user's variables only if root has said so."""

import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

CAP_DAC_OVERRIDE, CAP_SYS_NICE = 1, 23
ALLOW = 'mkdir -p /etc/whylate; echo /other > "$LIST"; realpath "$PWD/program" >> "$LIST"'


@pytest.fixture
def folder(build):
    """With copies of whylate and of a program, where the user `nobody` can work."""
    if os.geteuid() or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("only root can give a program capabilities")
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        if os.statvfs(name).f_flag & os.ST_NOSUID:
            pytest.skip("the temporary directory ignores capabilities")
        shutil.copy(build / "bin/whylate", name)
        shutil.copy(build / "tests/script", f"{name}/program")
        yield Path(name)


def give(folder, capability):
    revision_2_effective = 0x02000001
    value = struct.pack("<5I", revision_2_effective, 1 << capability, 0, 0, 0)
    os.setxattr(folder / "program", "security.capability", value)


def record(folder, preparation="true"):
    script = f"""
        mount -t tmpfs none /etc; {preparation}
        echo "t 1 stage a 7" | setpriv --reuid 65534 --regid 65534 --clear-groups \\
            ./whylate record --force -o run -- taskset -c 0-4095 ./program"""
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", script],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "LIST": "/etc/whylate/recordable"},
        capture_output=True,
        text=True,
        check=True,
    )
    return result.stderr


def test_a_real_time_program_gets_the_reason_and_a_way_that_works(folder):
    give(folder, CAP_SYS_NICE)
    said = record(folder)
    assert "has file capabilities" in said and "./program gains privileges" in said
    assert "/etc/whylate/recordable" in said and "Check that it has probes" not in said
    assert "1 record from 1 stream, 0 lost" in record(folder, ALLOW)


@pytest.mark.parametrize(
    "flaw", ['chown 65534 "$LIST"', 'chmod 666 "$LIST"', 'sed -i "s/program/program2/" "$LIST"']
)
def test_only_roots_word_for_this_very_program_counts(folder, flaw):
    give(folder, CAP_SYS_NICE)
    assert "0 records" in record(folder, f"{ALLOW}; {flaw}")


@pytest.mark.parametrize("privilege", ["set-user-id", "access to all files"])
def test_a_program_that_could_write_anywhere_is_never_steered(folder, privilege):
    if privilege == "set-user-id":
        (folder / "program").chmod(0o4755)
    else:
        give(folder, CAP_DAC_OVERRIDE)
    said = record(folder, ALLOW)
    assert "has powerful capabilities" in said and "0 records" in said
    assert (folder / "run/whylate.capture").stat().st_size == 0
