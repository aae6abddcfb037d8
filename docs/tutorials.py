"""Follows the README and the tutorials as a reader would, and rewrites their output and charts.

    python docs/tutorials.py [PAGE ...]

Each page is followed from top to bottom, in an empty folder:

- A `python` block is run, and a `yaml` block whose first line is `# NAME` is saved under that name.
- In an `sh` block, the `obligor` and `python` commands are run. The others install things.
- A `text` block is what the block before it printed.
- An image in docs/images is the figure that ends the block before it, or else the chart of that
  description in the newest report. A PNG is a picture of that report, which Chromium takes.
"""

import ast
import io
import re
import shlex
import subprocess
import sys
import textwrap
from base64 import b64decode
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import matplotlib
from markupsafe import escape
from matplotlib.figure import Figure
from pyspark.sql import SparkSession
from typer.testing import CliRunner

import obligor
from obligor.cli import app

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("tutorial-*.md"))]
_PART = re.compile(
    r"^```(?P<language>\w+)\n(?P<block>.*?)^```$"
    r"|^!\[(?P<description>[^\]\n]*)\]\((?P<image>(?:docs/)?images/[^)\n]*)\)$",
    re.MULTILINE | re.DOTALL,
)
_SHOWN_FOLDER = "/home/you"
_WIDEST_LINE = 100  # As a terminal would wrap it, so that a page needs no scrolling.
_SCREEN = "1500,630"
_PICTURE = """<body style="margin: 0; display: flex; gap: 20px; height: 630px; overflow: hidden">
<iframe src="report.html" scrolling="no" style="width: 780px; border: 0"></iframe>
<div style="width: 680px; padding-top: 10px">{charts}</div>"""
"""The report's first page, and beside it as many of its charts as fit."""
_CHARTS_THAT_FIT = 3


@dataclass
class Reading:
    """What following a page gave."""

    text: str = ""
    """The page, with today's output."""
    images: dict[Path, bytes | Path] = field(default_factory=dict)
    """For each image's file, its content or the report of which it is a picture."""
    names: dict[str, object] = field(default_factory=dict)
    """The variables that its Python left."""


def follow(page: Path, folder: Path, spark: SparkSession) -> Reading:
    reading = Reading()
    printed = ""
    figure: object = None

    def follow_part(part: re.Match[str]) -> str:
        nonlocal printed, figure
        language, block = part["language"], part["block"]
        if language == "text":
            return f"```text\n{_as_shown(printed, folder)}\n```"
        if language == "python":
            with redirect_stdout(io.StringIO()) as output:
                figure = _run_python(block, reading.names, page.name)
            printed = output.getvalue()
        elif language == "sh":
            figure = None
            printed = "".join(map(run_command, block.replace("\\\n", "").splitlines()))
        elif language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", block)):
            Path(named[1]).write_text(block, "utf-8")
        elif part["image"]:
            file = page.parent / part["image"]
            reading.images[file] = _image(file, part["description"], figure)
        return part[0]

    with chdir(folder), patch.object(obligor, "start_spark", return_value=spark):
        reading.text = _PART.sub(follow_part, page.read_text("utf-8"))
    return reading


def _run_python(block: str, names: dict[str, object], page: str) -> object:
    """Gives the value of its last line, which is what a notebook would show."""
    code = ast.parse(block)
    last = code.body[-1]
    if not isinstance(last, ast.Expr):
        return exec(compile(code, page, "exec"), names)
    code.body.pop()
    exec(compile(code, page, "exec"), names)
    return eval(compile(ast.Expression(last.value), page, "eval"), names)


def run_command(line: str) -> str:
    """obligor's commands run in this process, so that they share one Spark session."""
    match shlex.split(line, comments=True):
        case ["python", *arguments]:
            return subprocess.check_output([sys.executable, *arguments], text=True)
        case ["obligor", *arguments]:
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            if done.exit_code:
                raise RuntimeError(f"{line} ended with code {done.exit_code}:\n{done.output}")
            return done.stdout
    return ""


def _as_shown(printed: str, folder: Path) -> str:
    lines = printed.replace(str(folder.resolve()), _SHOWN_FOLDER).splitlines()
    return "\n".join(textwrap.fill(line, _WIDEST_LINE) for line in lines)


def _image(file: Path, description: str, figure: object) -> bytes | Path:
    if isinstance(figure, Figure):
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "obligor"}):
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        return svg.getvalue()
    report = max(Path.cwd().rglob("report.html"), key=lambda path: path.stat().st_mtime)
    if file.suffix == ".png":
        return report
    pattern = rf'<img alt="{re.escape(escape(description))}" src="[^,]*,([^"]*)"'
    if not (chart := re.search(pattern, report.read_text("utf-8"))):
        raise LookupError(f"The report has no chart called {description!r}, for {file.name}.")
    return b64decode(chart[1])


def _photograph(report: Path, file: Path) -> None:
    charts = re.findall(r"<img [^>]*", report.read_text("utf-8"))[:_CHARTS_THAT_FIT]
    fitted = "".join(f'{chart} style="max-width: 100%; max-height: 205px">' for chart in charts)
    picture = report.with_name("picture.html")
    picture.write_text(_PICTURE.format(charts=fitted), "utf-8")
    # Chromium's sandbox refuses root, as in a container. The page is our own, and has no scripts.
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars"]
    options += ["--disable-background-networking", "--disable-component-update"]
    options += [f"--user-data-dir={report.parent / 'browser'}", f"--window-size={_SCREEN}"]
    command = ["chromium", *options, f"--screenshot={file}", picture.as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def refresh(page: Path, spark: SparkSession) -> None:
    with TemporaryDirectory() as folder:
        reading = follow(page, Path(folder), spark)
        page.write_text(reading.text, "utf-8")
        for file, image in reading.images.items():
            if isinstance(image, Path):
                _photograph(image, file)
            else:
                file.write_bytes(image)


if __name__ == "__main__":
    session = obligor.start_spark(small=True)
    for chosen in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(chosen.name)
        refresh(chosen, session)
