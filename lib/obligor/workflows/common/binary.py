"""How well a PD ranks and how well it is calibrated, for any job with a 0/1 target."""

from dataclasses import dataclass

import numpy as np

from obligor.algorithms.metrics.ranking import Flagged, Ranking, rank_scores
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, together, total

_MEANS = ["bad_rate", "mean_pd", "brier", "log_loss"]
_LEAST_LIKELIHOOD = 1e-15
"""Keeps the log loss finite where a PD is exactly 0 or 1."""


@dataclass(frozen=True)
class PdAccuracy:
    ranking: Ranking
    figures: dict[str, float]


def ranking_figures(ranking: Ranking) -> dict[str, float]:
    low, high = ranking.interval()
    return {
        "auc": ranking.auc,
        "auc_low": low,
        "auc_high": high,
        "gini": ranking.gini,
        "ks": ranking.ks,
    }


def measure_pd(read: Flagged) -> Fit[PdAccuracy]:
    """`read` gives the target, the weights and one PD."""

    def sums(rows: ColumnBatch) -> dict[str, float]:
        bad, weight, probability = read(rows)
        likelihood = np.where(bad == 1, probability, 1 - probability)
        return {
            "rows": len(bad),
            "bads": bad.sum(),
            "weight": weight.sum(),
            "bad_rate": weight @ bad,
            "mean_pd": weight @ probability,
            "brier": weight @ (probability - bad) ** 2,
            "log_loss": weight @ -np.log(likelihood.clip(_LEAST_LIKELIHOOD)),
        }

    done = yield from together({"rankings": rank_scores(read), "sums": total(sums)})
    (ranking,) = done["rankings"].each
    summed = done["sums"] or dict.fromkeys(["rows", "bads", "weight", *_MEANS], 0)
    counts = {name: int(summed[name]) for name in ("rows", "bads")}
    means = {name: summed[name] / (summed["weight"] or np.nan) for name in _MEANS}
    return PdAccuracy(ranking, counts | ranking_figures(ranking) | means)


def pd_summary(figures: dict[str, float]) -> str:
    """The end of a headline that starts "the AUC" or "the model's AUC"."""
    return (
        f"is {figures['auc']:.3f} ({figures['auc_low']:.3f} to {figures['auc_high']:.3f}), and "
        f"mean PD is {figures['mean_pd']:.2%} against a bad rate of {figures['bad_rate']:.2%}."
    )
