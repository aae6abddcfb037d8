"""Keeps the columns whose held-out boosted importance beats that of placebos.

A placebo is a real column with its rows shuffled, so it has the same distribution and missing rate.
A column's importance is the rise in held-out log loss when its contribution is taken out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obligor.maths import losses
from obligor.maths.binning import Bins, risk_order
from obligor.maths.blocks import Block, Shape, thin
from obligor.maths.compiled import MISSING_BIN
from obligor.maths.passes import Fit, Stack, total
from obligor.maths.stored import stored
from obligor.maths.trees import grow_on_codes
from obligor.settings.features import PlaceboSettings

FINE_BINS = 32
_GATHERED_CELLS = 150_000_000
_LEAST_PLACEBOS, _MOST_PLACEBOS = 30, 100


@stored("placebo_selection")
@dataclass(frozen=True)
class PlaceboSelection:
    columns: tuple[str, ...]
    sources: tuple[str, ...]
    importance: np.ndarray
    wins: np.ndarray
    """The share of draws in which the column beat every placebo."""
    dropped: dict[str, str]
    notes: tuple[str, ...]

    @property
    def selected(self) -> list[str]:
        return [name for name in self.columns if name not in self.dropped]

    def summary(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"column": self.columns, "source": self.sources, "importance": self.importance}
        )
        table = table.assign(
            beat_placebos=self.wins, fate=table["column"].map(self.dropped).fillna("kept")
        )
        return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _coded(bins: Sequence[Bins], share: float, seed: int, block: Block) -> Stack:
    block = thin(share, seed, block)
    codes = np.empty(block.x.shape, np.uint8, order="F")
    for place, each in enumerate(bins):
        index = each.index(block.x[:, place])
        codes[:, place] = np.where(index == each.size - 1, MISSING_BIN, index)
    return block.with_x(codes).stacked()


def _one_draw(rows: Block, draw: int, settings: PlaceboSettings) -> tuple[np.ndarray, float]:
    """Each column's importance, and the best placebo's."""
    random, real = np.random.default_rng([settings.seed, draw]), rows.x.shape[1]
    twins = np.resize(random.permutation(real), int(np.clip(real, _LEAST_PLACEBOS, _MOST_PLACEBOS)))
    placebos = [random.permutation(rows.x[:, column]) for column in twins]
    rows = rows.with_x(np.vstack([rows.x.T, *placebos]).T)
    held_out = rows.folds(3, settings.seed + draw // 3) == draw % 3
    forest = grow_on_codes(rows.take(~held_out), settings.trees, settings.seed + draw)
    used = np.unique(forest.column[~forest.is_leaf])
    rises = np.zeros(rows.x.shape[1])
    for part in rows.take(held_out).slices(8192):
        x = np.where(part.x == MISSING_BIN, np.nan, part.x)
        scores, y = forest.predict(x)[:, None], part.y[:, None]
        without = losses.logistic(scores - forest.contributions(x)[:, used], y)[0]
        rises[used] += part.weight @ (without - losses.logistic(scores, y)[0])
    rises /= rows.weight[held_out].sum() or 1
    return rises[:real], max(rises[real:].max(), 0.0)


def select_by_placebos(
    shape: Shape,
    bins: Sequence[Bins],
    counts: Sequence[np.ndarray],
    source_of: Mapping[str, str],
    settings: PlaceboSettings,
) -> Fit[PlaceboSelection]:
    """Each source is judged by itself. `bins` and `counts` are those of `fine_bins`."""
    ranked = [
        each.merged(np.argsort(risk_order(each, found)))
        for each, found in zip(bins, counts, strict=True)
    ]
    wanted = min(settings.max_rows, _GATHERED_CELLS // max(len(bins), 1))
    rows = Block.unstack((yield from total(_coded, ranked, wanted / shape.rows, settings.seed)))
    sources = np.array([source_of[name] for name in shape.names])
    importance, wins = np.zeros((2, len(bins)))
    dropped = {}
    for source in dict.fromkeys(sources.tolist()):
        columns = np.flatnonzero(sources == source)
        for draw in range(settings.draws):
            rises, bar = _one_draw(rows.with_x(rows.x[:, columns]), draw, settings)
            importance[columns] += rises / settings.draws
            wins[columns] += rises > bar
        room = cap = settings.caps.get(source, settings.cap)
        for column in columns[np.argsort(-importance[columns], kind="stable")]:
            if 2 * wins[column] <= settings.draws:
                dropped[shape.names[column]] = (
                    f"beat the placebos in {wins[column]:.0f} of {settings.draws} draws"
                )
            elif (room := room - 1) < 0:
                dropped[shape.names[column]] = f"past the cap of {cap} for {source}"
    note = f"Columns were selected on a sample of {len(rows):,} of {shape.rows:,} rows."
    notes = (note,) if len(rows) < shape.rows else ()
    return PlaceboSelection(
        shape.names, tuple(sources.tolist()), importance, wins / settings.draws, dropped, notes
    )
