"""spark-submit jobs/monitor.py RUN INPUT [--month 2026-03]"""

import sys

from obligor.cli import app

if __name__ == "__main__":
    app(["monitor", *sys.argv[1:]], prog_name="obligor")
