"""spark-submit jobs/doctor.py [CONF] [--output FOLDER]"""

import sys

from obligor.cli import app

if __name__ == "__main__":
    app(["doctor", *sys.argv[1:]], prog_name="obligor")
