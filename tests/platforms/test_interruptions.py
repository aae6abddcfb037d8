"""A real process that is killed, or whose disk fills."""

import os
import signal
import subprocess

import pytest
import yaml

import obligor
from helpers import small_job


def start(config, folder):
    (folder / "job.yaml").write_text(yaml.safe_dump(config))
    return subprocess.Popen(
        ["obligor", "run", folder / "job.yaml"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def contents(run):
    return {each: each.read_bytes() for each in run.path.rglob("*") if each.is_file()}


def test_a_killed_driver_leaves_no_half_run_and_a_rerun_resumes(tmp_path):
    config, _ = small_job("bad_account", tmp_path)
    assert start(config, tmp_path).wait() == 0
    first = obligor.load_run(tmp_path / "runs")
    before = contents(first)
    for step in ("Reading", "Fitting", "Writing the scores", "Writing the report"):
        process = start(config, tmp_path)
        next(line for line in process.stderr if step in line)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert obligor.load_run(tmp_path / "runs") == first
        assert len(list((tmp_path / "runs").glob(".pending-*"))) == 1

    assert "resuming" in start(config, tmp_path).communicate()[1]
    second = obligor.load_run(tmp_path / "runs")
    assert sorted((tmp_path / "runs").iterdir()) == [first.path, second.path]
    assert (second.results["metrics"], contents(first)) == (first.results["metrics"], before)


def test_a_full_disk_leaves_earlier_runs_whole(tmp_path):
    config, _ = small_job("bad_account", tmp_path)
    disk = tmp_path / "runs"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], check=False
    ).returncode:
        pytest.skip("this user cannot mount a small disk")
    try:
        assert start(config, tmp_path).wait() == 0
        first = obligor.load_run(disk)
        before = contents(first)
        for free in (20_000, 130_000, 330_000):
            (disk / "ballast").write_bytes(b"")
            (disk / "ballast").write_bytes(
                bytes(os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize - free)
            )
            process = start(config, tmp_path)
            said = process.communicate()[1]
            assert process.returncode == 1
            assert "No space left" in said.splitlines()[-1], said
            assert (sorted(disk.iterdir()), contents(first)) == (
                [first.path, disk / "ballast"],
                before,
            )
    finally:
        subprocess.run(["umount", disk], check=True)
