"""Containers, zip files and other places that are less than a whole machine."""

import os
import re
import subprocess
import sys
import threading
import time
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from obligor.core import libraries, machine, threads
from obligor.runs import scratch


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000\n", "memory.max": "1000\n"}, 3),
        ({"cpu.max": "max 100000\n", "memory.max": "1000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "memory/memory.limit_in_bytes": "1000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "memory/memory.limit_in_bytes": "1000\n"}, 64),
    ],
)
def test_a_containers_limits_count_and_not_its_hosts(tmp_path, monkeypatch, files, cores):
    for name, text in (files | {"cpu/cpu.cfs_period_us": "100000\n"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    assert (machine.cores.__wrapped__(), machine.memory_bytes()) == (cores, 1000)


def test_one_core_gets_one_thread(monkeypatch):
    def own_thread(_):
        time.sleep(0.01)
        return threading.get_ident()

    monkeypatch.setattr(threads, "cores", lambda: 1)
    with threads._libraries().limit(limits=4):
        assert len(set(threads.in_threads(own_thread, range(4)))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux's")
@pytest.mark.parametrize(("namespace", "survives"), [("pid:[1]", False), ("pid:[2]", True)])
def test_a_container_with_our_host_name_keeps_its_folder(
    tmp_path, monkeypatch, namespace, survives
):
    """Its process id means nothing here, so it looks like that of a process that has gone."""
    gone = subprocess.Popen([sys.executable, "-S", "-c", ""])
    gone.wait()
    monkeypatch.setattr(os, "getpid", lambda: gone.pid)
    monkeypatch.setattr(os, "readlink", lambda link: "pid:[1]")
    with scratch.scratch_folder(tmp_path) as theirs:
        monkeypatch.setattr(os, "readlink", lambda link: namespace)
        with scratch.scratch_folder(tmp_path):
            assert theirs.exists() == survives


def test_loops_compile_in_a_zip_file_without_a_home(tmp_path):
    source = "from obligor.algorithms.solvers.compiled import compiled\n"
    with ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("loops.py", f"{source}@compiled\ndef twice(x):\n    return 2 * x\n")
    (tmp_path / "file").touch()
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "file" / "home"))
    program = "import sys; sys.path.append('code.zip'); import loops; print(loops.twice(21))"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | homeless, text=True
    )
    assert printed == "42\n"


def test_the_list_of_libraries_is_the_packages_own():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert {re.split("[<>=]", line)[0] for line in project["dependencies"]} == {*libraries.MODULES}
