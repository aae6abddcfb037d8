"""Follows a page of the manual, and checks that what it shows has today's shape."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[1]


def shape(text):
    """Its words without the figures, which move a little with a model or a library."""
    return re.sub(r"[-+]?\d[\d,.]*(e-?\d+)?", "#", text).split()


def follow_page(name, folder, spark):
    """Gives the variables that the page's Python left."""
    follow = runpy.run_path(str(ROOT / "docs" / "tutorials.py"))["follow"]
    reading = follow(ROOT / name, folder, spark)
    assert shape(reading.text) == shape((ROOT / name).read_text("utf-8")), "run `make tutorials`"
    assert reading.images, "the page has no chart"
    return SimpleNamespace(**reading.names)
