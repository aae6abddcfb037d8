"""Times the income job locally, over Spark Connect, and with its output on S3.

python benchmarks/remote.py [ROWS]
"""

import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import obligor
import platforms
from whole_job import write_config

SESSIONS = {
    "local": lambda folder: platforms.local(),
    "Spark Connect": lambda folder: platforms.connect(),
    "output on S3": platforms.s3,
}


def time_job(name: str, folder: Path) -> None:
    output = f"{platforms.BUCKET}/runs" if "S3" in name else folder / "runs"
    with SESSIONS[name](folder) as spark:
        started = time.perf_counter()
        run = obligor.run(write_config(folder), spark, [f"output.path={output}"])
        seconds = time.perf_counter() - started
    figure = run.results["metrics"]["out_of_time"]["wpe_20"]
    print(f"| {name} | {seconds:.0f} s | WPE-20 {figure:.4f} |", flush=True)


def main(rows: int = 300_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        obligor.simulate("income", folder, rows)
        for name in SESSIONS:  # A process has one JVM, and each session needs its own.
            process = get_context("spawn").Process(target=time_job, args=(name, Path(folder)))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"The job failed: {name}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
