"""The timings of a run, as a Markdown table and a chart."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

import pandas as pd

_PACKAGES = (
    *("pyspark", "numpy", "xgboost-cpu", "scikit-learn"),
    *("h2o", "survival", "optbinning"),
)
_COLUMNS = ["shape", "work", "who", "rows", "seconds", "quality"]


class Results:
    """Kept in a file, since each table is timed in a process of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: list[list] = json.loads(path.read_text()) if path.exists() else []

    def add(self, shape: str, work: str, who: str, rows: int, seconds: float, quality: str) -> None:
        self.lines.append([shape, work, who, rows, seconds, quality])
        self.path.write_text(json.dumps(self.lines))
        print(f"{shape}: {work}: {who}: {rows:,} rows, {seconds:.2f} s, {quality}", flush=True)

    def pairs(self) -> pd.DataFrame:
        """Each peer beside obligor on the same rows."""
        lines = pd.DataFrame(self.lines, columns=_COLUMNS)
        ours = lines["who"] == "obligor"
        pairs = lines[ours].merge(
            lines[~ours], "left", ["shape", "work", "rows"], suffixes=("_ours", "")
        )
        return pairs.assign(ratio=pairs["seconds"] / pairs["seconds_ours"])

    def markdown(self) -> str:
        versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
        page = [f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}"]
        for shape, pairs in self.pairs().groupby("shape", sort=False):
            page += [
                f"\n### {shape}\n",
                "| Work | Rows | obligor, s | Peer | Peer, s | Ratio | Our quality | Peer's |",
                "|---|--:|--:|---|--:|--:|--:|--:|",
            ]
            for each in pairs.itertuples():
                peer = f"{each.who} | {each.seconds:.2f} | {each.ratio:.1f}x"
                peer, quality = ("not run | |", "") if pd.isna(each.who) else (peer, each.quality)
                page.append(
                    f"| {each.work} | {each.rows:,} | {each.seconds_ours:.2f} | {peer} | "
                    f"{each.quality_ours} | {quality} |"
                )
        return "\n".join(page)

    def draw(self, path: Path) -> None:
        """The filtered Delta table's ratios, each to the fastest peer."""
        import matplotlib.pyplot as plt

        pairs = self.pairs().query("shape == 'delta'").dropna().sort_values("ratio")
        pairs = pairs.drop_duplicates("work")
        labels = [
            f"{each.work.split(',')[0]} · {each.who.split(',')[0]}" for each in pairs.itertuples()
        ]
        with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
            figure, axes = plt.subplots(figsize=(7.5, 0.26 * len(pairs) + 1), layout="constrained")
            bars = axes.barh(range(len(pairs)), pairs["ratio"], color="#2a6f97", tick_label=labels)
            axes.bar_label(bars, fmt="%.1fx", padding=3)
            axes.axvline(1, color="#555555", linewidth=0.8)
            axes.set(xlabel="Times as fast as the fastest peer")
            axes.margins(x=0.08, y=0.01)
            axes.spines[["top", "right"]].set_visible(False)
            figure.savefig(path, metadata={"Date": None})
