"""The recipes, the corrections and the choices, on the test sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.algorithms.ensemble.calibration import platt_scaling
from obligor.algorithms.learners.stages import Staged
from obligor.algorithms.metrics.ranking import Flagged
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, run, through, together, total
from obligor.lending import rejects
from obligor.lending.pricing import OFFER, PART_OF, Pricer
from obligor.lending.rejects import DECLINED, FATE, LABEL, RejectInference
from obligor.lending.support import Support
from obligor.workflows.common.binary import measure_pd
from obligor.workflows.offer.fitting import Fitted
from obligor.workflows.offer.labelling import TRUTH

JUDGED_ROWS, _Z = 200_000, 1.959964
_APPROVAL_BANDS = np.array([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])


def judge(models: Mapping[str, Staged]) -> Fit[pd.DataFrame]:
    """Runs on labelled rows, which the driver gathers."""
    stack = yield from total(
        lambda rows: Stack(
            rows.number(LABEL), *(each.log_odds(rows)[-1] for each in models.values())
        )
    )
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
    fitted: Fitted, policy: RejectInference, has_truth: bool
) -> Fit[dict[str, pd.DataFrame]]:
    models = {name: each.model for name, each in fitted.joints.items()}

    def sums(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray]:
        fates = rows.number(FATE)[:, None] == np.arange(3)
        chances = [
            np.ones(len(rows)),
            *(expit(each.log_odds(rows)[-1]) for each in models.values()),
        ]
        approval = expit(policy.approval.personal(rows)) if policy.approval else np.ones(len(rows))
        bands = np.searchsorted(_APPROVAL_BANDS[1:-1], approval)[:, None] == np.arange(
            len(_APPROVAL_BANDS) - 1
        )
        return np.array(chances) @ fates, bands.T @ fates.astype(int)

    def with_truth(rows: ColumnBatch) -> ColumnBatch:
        rows = rows.take(~np.isnan(rows.number(TRUTH)))
        return rejects.labelled(rows, rows.number(TRUTH))

    fits: dict[str, Fit[Any]] = {"sums": total(sums)}
    fits |= {"truth": through(with_truth, judge(models))} if has_truth else {}
    found = yield from through(policy.with_offers, together(fits))
    (counts, *summed), overlap = found["sums"]
    names = ["booked", "withdrawn", "declined"]
    table = pd.DataFrame(
        summed / np.where(counts, counts, np.nan), columns=[f"pd_{each}" for each in names]
    )
    table = table.assign(model=list(models), pd_all=np.sum(summed, axis=1) / counts.sum())
    if has_truth:
        table = table.merge(found["truth"], on="model").assign(
            error=lambda rows: rows["mean_pd"] - rows["bad_rate"]
        )
    bands = pd.DataFrame(overlap, columns=names).assign(
        approval_from=_APPROVAL_BANDS[:-1], approval_to=_APPROVAL_BANDS[1:]
    )
    return {"corrections": table.rename(columns={"model": "correction"}), "overlap": bands}


def without_overlap(overlap: pd.DataFrame) -> float:
    """The share of the declined whom the old policy approved less than one time in twenty."""
    declined = overlap.iloc[:, DECLINED]
    return float(declined.iloc[0] / declined.sum()) if declined.sum() else 0.0


def responses(fitted: Fitted, correction: str) -> dict[str, pd.DataFrame]:
    """Each stage's curve, and its effect from the 10th to the 90th percentile."""
    curves, effects = [], []
    for name, joint in fitted.joints.items():
        for place, span in enumerate(joint.spans):
            part = PART_OF[span.column]
            values = fitted.offers[list(OFFER).index(part)]
            least, low, middle, high, most = np.quantile(
                values, [0.005, 0.1, 0.5, 0.9, 0.995], method="nearest"
            )
            low, high = (low, high) if low < high else (span.low, span.high)
            (change,), (error,) = joint.contrast(place, np.array([high]), low)
            bounds = {"low": change - _Z * error, "high": change + _Z * error}
            effects.append(
                {"correction": name, "stage": part, "from": low, "to": high, "effect": change}
                | bounds
            )
            if name == correction:
                x = np.linspace(least, most, 40)
                (joined, errors), stage = (
                    joint.contrast(place, x, middle),
                    fitted.recipes["staged"].stages[place],
                )
                columns = {
                    "stage": part,
                    "value": x,
                    "joint": joined,
                    "staged": stage.effect(x) - stage.effect(middle),
                }
                curves.append(
                    pd.DataFrame(
                        columns | {"low": joined - _Z * errors, "high": joined + _Z * errors}
                    )
                )
    stages = {
        name: each.summary().rename(index=PART_OF)
        for name, each in fitted.recipes.items()
        if each.stages
    }
    return {
        "responses": pd.concat(curves),
        "effects": pd.DataFrame(effects),
        "stages": pd.concat(stages, names=["recipe"]).reset_index(),
    }


def support_map(support: Support) -> pd.DataFrame:
    """By band of risk and bin of one part: the loans, and whether any offer is supported."""
    rows, risks = [], expit(support.edges[0])
    for axis, part in enumerate(OFFER, 1):
        others, edges = tuple({1, 2, 3} - {axis}), support.edges[axis]
        loans, supported = (
            support.loans.sum(axis=others)[1:-1, 1:-1],
            np.asarray(support.supported.any(axis=others))[1:-1, 1:-1],
        )
        for (band, at), count in np.ndenumerate(loans):
            if loans[:, at].any():
                rows.append(
                    (part, *risks[band : band + 2], *edges[at : at + 2], count, supported[band, at])
                )
    return pd.DataFrame(
        rows, columns=["stage", "pd_from", "pd_to", "from", "to", "loans", "supported"]
    )


def choices(pricer: Pricer) -> Fit[pd.DataFrame]:
    """The best offers, by band of personal risk."""

    def sums(rows: ColumnBatch) -> pd.DataFrame:
        personal, best = pricer.personal.personal(rows), pd.DataFrame(pricer.best(rows))
        best = best.assign(
            applicants=1, offered=best["best_pd"].notna(), personal_pd=expit(personal)
        )
        bands = range(len(pricer.support.edges[0]) + 1)
        return best.groupby(pricer.support.bins(0, personal)).sum().reindex(bands, fill_value=0)

    summed = yield from total(sums)
    summed = summed[summed["applicants"] >= 10]
    means = summed.filter(like="best_").div(
        summed["offered"].where(summed["offered"] >= 10), axis=0
    )
    each = summed[["personal_pd", "offered", "best_expected_profit"]].div(
        summed["applicants"], axis=0
    )
    each = each.rename(columns={"best_expected_profit": "profit_per_applicant"})
    return pd.concat([summed["applicants"], each, means], axis=1)
