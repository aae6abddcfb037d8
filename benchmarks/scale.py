"""Times a job on simulated raw tables, with the peak memory of all its processes.

python benchmarks/scale.py income --rows 20000000
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import obligor
from peers import OBLIGOR

_ACCOUNTS = """
job: bad_account
data: applications
key: application_id
target: would_be_bad
features: [bureau_score, income, utilisation, inquiries, home, amount, term, rate]
output: runs
"""


def resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def watch(command: list[str]) -> dict[str, float]:
    started, peak, driver_peak = time.perf_counter(), 0, 0
    job = psutil.Popen(command)
    while job.poll() is None:
        own = resident_bytes(job)
        peak = max(peak, own + sum(map(resident_bytes, job.children(recursive=True))))
        driver_peak = max(driver_peak, own)
        time.sleep(0.5)
    if job.returncode:
        sys.exit(job.returncode)
    return {
        "seconds": round(time.perf_counter() - started),
        "peak_gb": round(peak / 1e9, 1),
        "driver_python_peak_gb": round(driver_peak / 1e9, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", help="attributes, for bad_account and selection")
    parser.add_argument("--folder", type=Path, help="keeps the tables here, and reuses them")
    parser.add_argument("--panel", action="store_true", help="the monthly panel, for lifetime")
    parser.add_argument("--score", metavar="TABLE", help="also times scoring this table")
    parser.add_argument(
        "--accounts",
        action="store_true",
        help="for bad_account: a row for each account with its label, in place of statements",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)) / f"scale-{arguments.job}-{arguments.rows}"
        config = folder / f"{arguments.job}{'_panel' * arguments.panel}.yaml"
        if not config.exists():
            simulated = "offer" if arguments.accounts else arguments.job
            simulate = ["simulate", simulated, str(folder), "--rows", str(arguments.rows)]
            simulate += ["--columns", arguments.columns] if arguments.columns else []
            subprocess.run([*OBLIGOR, *simulate], check=True)
            if arguments.accounts:
                config.write_text(_ACCOUNTS)
        measured = watch([*OBLIGOR, "run", str(config)])
        runs = str(folder / ("panel-runs" if arguments.panel else "runs"))
        run = obligor.load_run(runs)
        measured |= {
            "rows": int(run.tables["waterfall"]["left"][0]),
            "steps": run.results["seconds"],
        }
        if arguments.score:
            paths = [str(folder / name) for name in (arguments.score, "scored.parquet")]
            measured |= {"score": watch([*OBLIGOR, "score", runs, *paths])}
    print(json.dumps(measured, indent=1))


if __name__ == "__main__":
    main()
