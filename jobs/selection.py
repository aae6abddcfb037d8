"""spark-submit jobs/selection.py CONF [--set key=value ...]"""

import sys

from obligor.cli import app

if __name__ == "__main__":
    app(["run", *sys.argv[1:]], prog_name="obligor")
