"""The recipes, the corrections and the stages' responses, on the test sample."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.algorithms.ensemble.calibration import platt_scaling
from obligor.algorithms.learners.stages import Staged
from obligor.algorithms.metrics.normal import Z_95
from obligor.algorithms.metrics.ranking import Flagged
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, run, through, together, total
from obligor.core.reserved import LABEL
from obligor.lending import rejects
from obligor.lending.offer_money import OFFER
from obligor.lending.pricing import PART_OF
from obligor.lending.rejects import FATE, RejectInference
from obligor.lending.support import OfferSupport
from obligor.workflows.common.binary import measure_pd
from obligor.workflows.offer.fitting import OfferFits
from obligor.workflows.offer.labelling import TRUTH

JUDGED_ROWS = 200_000  # The driver holds them, and an AUC from this many is good to 0.002.
_APPROVAL_BANDS = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])  # Finest where overlap fails.
_RESPONSE_QUANTILES = [0.005, 0.1, 0.5, 0.9, 0.995]  # The chart's ends leave out stray offers.
_FATES = ["booked", "withdrawn", "declined"]


def judge(models: Mapping[str, Staged]) -> Fit[pd.DataFrame]:
    """Runs on labelled rows, which the driver gathers."""

    def gather(rows: ColumnBatch) -> Stack:
        return Stack(rows.number(LABEL), *(model.log_odds(rows)[-1] for model in models.values()))

    stack = yield from total(gather)
    if stack is None:
        return pd.DataFrame({"model": list(models)})
    bad, *scores = stack.arrays()
    lines = []
    for name, log_odds in zip(models, scores, strict=True):
        scored = ColumnBatch.of({"bad": bad, "pd": expit(log_odds)})
        accuracy = run(measure_pd(Flagged("bad", ("pd",))), [scored])
        block = Block(log_odds[:, None], bad, np.ones(len(bad)), np.zeros(len(bad), np.uint64))
        further = {
            "auc_error": accuracy.ranking.standard_error,
            "calibration_slope": run(platt_scaling(firmness=1e-6), [block]).slope,
        }
        lines.append({"model": name} | accuracy.figures | further)
    return pd.DataFrame(lines)


def corrections(
    fitted: OfferFits, policy: RejectInference, has_truth: bool
) -> Fit[dict[str, pd.DataFrame]]:
    models = {name: joint.model for name, joint in fitted.joints.items()}

    def sums(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray]:
        fates = np.eye(len(_FATES), dtype=int)[rows.number(FATE).astype(int)]
        pds = np.array([expit(model.log_odds(rows)[-1]) for model in models.values()])
        approval = expit(policy.approval.personal(rows)) if policy.approval else np.ones(len(rows))
        band = np.searchsorted(_APPROVAL_BANDS[1:-1], approval)
        return pds @ fates, np.eye(len(_APPROVAL_BANDS) - 1, dtype=int)[band].T @ fates

    def with_truth(rows: ColumnBatch) -> ColumnBatch:
        rows = rows.take(~np.isnan(rows.number(TRUTH)))
        return rejects.labelled(rows, rows.number(TRUTH))

    fits: dict[str, Fit[Any]] = {"sums": total(sums)}
    fits |= {"truth": through(with_truth, judge(models))} if has_truth else {}
    results = yield from through(policy.with_offers, together(fits))
    summed, overlap = results["sums"]
    counts = overlap.sum(axis=0)
    table = pd.DataFrame(summed / np.where(counts, counts, np.nan), columns=_FATES).add_prefix(
        "pd_"
    )
    table = table.assign(model=list(models), pd_all=summed.sum(axis=1) / counts.sum())
    if has_truth:
        table = table.merge(results["truth"], on="model")
        table["error"] = table["mean_pd"] - table["bad_rate"]
    bands = pd.DataFrame(overlap, columns=_FATES)
    bands = bands.assign(approval_from=_APPROVAL_BANDS[:-1], approval_to=_APPROVAL_BANDS[1:])
    return {"corrections": table.rename(columns={"model": "correction"}), "overlap": bands}


def without_overlap(overlap: pd.DataFrame) -> float:
    """The share of the declined whom the old policy approved less than one time in twenty."""
    declined = overlap["declined"]
    return float(declined.iloc[0] / declined.sum()) if declined.sum() else 0.0


def _interval(estimate: np.ndarray, error: np.ndarray) -> dict[str, np.ndarray]:
    return {"low": estimate - Z_95 * error, "high": estimate + Z_95 * error}


def responses(fitted: OfferFits, correction: str) -> dict[str, pd.DataFrame]:
    """Each stage's curve, and its effect from the 10th to the 90th percentile."""
    curves = []
    effects = []
    for name, joint in fitted.joints.items():
        for index, span in enumerate(joint.spans):
            part = PART_OF[span.column]
            quantiles = partial(np.quantile, fitted.offers[list(OFFER).index(part)])
            least, low, median, high, most = quantiles(_RESPONSE_QUANTILES, method="nearest")
            low, high = (low, high) if low < high else (span.low, span.high)
            (change,), (error,) = joint.contrast(index, np.array([high]), low)
            effect = {"correction": name, "stage": part, "from": low, "to": high, "effect": change}
            if name == correction:
                x = np.linspace(least, most, 40)
                changes, errors = joint.contrast(index, x, median)
                stage = fitted.recipes["staged"].stages[index]
                one_pass = stage.effect(x) - stage.effect(median)
                effect["one_pass"] = np.diff(stage.effect(np.array([low, high]))).item()
                curve = {"stage": part, "value": x, "joint": changes, "staged": one_pass}
                curves.append(pd.DataFrame(curve | _interval(changes, errors)))
            effects.append(effect | _interval(change, error))
    recipes = fitted.recipes.items()
    stages = {
        name: model.summary().rename(index=PART_OF) for name, model in recipes if model.stages
    }
    return {
        "responses": pd.concat(curves),
        "effects": pd.DataFrame(effects),
        "stages": pd.concat(stages, names=["recipe"]).reset_index(),
    }


def support_map(support: OfferSupport) -> pd.DataFrame:
    """By band of risk and bin of one part: the loans, and whether any offer is supported."""
    rows = []
    risks = expit(support.edges[0])
    for axis, part in enumerate(OFFER, 1):
        others = tuple({1, 2, 3} - {axis})
        edges = support.edges[axis]
        loans = support.loans.sum(axis=others)[1:-1, 1:-1]
        supported = np.asarray(support.supported.any(axis=others))[1:-1, 1:-1]
        for (band, cell), count in np.ndenumerate(loans):
            if loans[:, cell].any():
                bounds = *risks[band : band + 2], *edges[cell : cell + 2]
                rows.append((part, *bounds, count, supported[band, cell]))
    names = ["stage", "pd_from", "pd_to", "from", "to", "loans", "supported"]
    return pd.DataFrame(rows, columns=names)
