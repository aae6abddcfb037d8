"""spark-submit jobs/score.py RUN INPUT OUTPUT [--source name=path ...]"""

import sys

from obligor.cli import app

if __name__ == "__main__":
    app(["score", *sys.argv[1:]], prog_name="obligor")
