"""Times each job on a real file, and the commands that need no Spark, start-up included.

python benchmarks/commands.py DATA_FOLDER
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from peers import HERE, OBLIGOR
from shapes import LOANS

CONF = HERE.parent / "conf"


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - started


def configs() -> dict[str, dict]:
    """All on Lending Club's 42,535 loans."""
    income, lifetime, offer = (
        yaml.safe_load(path.read_text())
        for path in (
            HERE / "lending_club_income.yaml",
            CONF / "lifetime_lending_club.yaml",
            CONF / "offer_lending_club.yaml",
        )
    )
    risk = {name: offer[name] for name in ("exclude", "derive", "target")}
    risk["features"] = [*offer["features"], *offer["offer"].values()]
    others = {"bad_account": risk, "lifetime": lifetime, "offer": offer, "selection": risk}
    return {"income": income} | others


def main() -> None:
    data = Path(sys.argv[1]).resolve() / LOANS
    if not data.exists():
        print(f"The jobs were not timed on a real file: there is no {data}.")
        return
    print("| Job | `obligor run`, s |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path, runs = Path(folder) / "job.yaml", Path(folder) / "runs"
        for job, config in configs().items():
            own = {"job": job, "data": str(data), "output": str(runs / job)}
            path.write_text(yaml.safe_dump(config | own))
            print(f"| {job} | {seconds(*OBLIGOR, 'run', path):.0f} |", flush=True)
        for command in (["--help"], ["check", path], ["show", runs / "income"]):
            print(f"{command[0]}: {min(seconds(*OBLIGOR, *command) for _ in range(3)):.2f} s")


if __name__ == "__main__":
    main()
