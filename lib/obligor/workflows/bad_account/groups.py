"""The job's fair-lending tests: disparities on the test sample, proxies, and alternatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.fairness.alternatives import Alternatives, Comparisons
from obligor.algorithms.fairness.disparity import Decisions, compare_groups
from obligor.algorithms.fairness.groups import MISSING, SMALL, Groups, find_groups
from obligor.algorithms.fairness.probes import TOGETHER, BinnedSample, proxy_power
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.reserved import WEIGHT
from obligor.data.population import TARGET, Population, SampleFilter
from obligor.data.samples import DEVELOPMENT, IN_TIME, PART, TEST, gather, of_sample
from obligor.engine.frames import field, kind_of
from obligor.engine.table import open_table
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.evaluation import reading
from obligor.workflows.bad_account.labelling import Weighting, protected_columns
from obligor.workflows.common.scored_rows import ScoredRows

_SAMPLE_ROWS = 50_000
"""Of training rows, and again of test rows. They fix an approval ratio to about a hundredth."""
_MOST_SPARE = 30
"""The unused features of most information value that a swap may bring in."""
_LEAST_PROBED_ROWS = 50
"""In a group, among both the training and the test rows. With fewer, a probe follows noise."""


@dataclass(frozen=True)
class FairLending:
    config: BadAccountConfig
    population: Population
    """Before selection, so with every feature that a swap may bring in."""
    weighting: Weighting
    attributes: dict[str, Groups]

    @staticmethod
    def of(population: Population, weighting: Weighting, config: BadAccountConfig) -> "FairLending":
        """Finds the groups, so that a wrong control is refused before any model is fitted."""
        fits = {}
        for name, columns in protected_columns(config).items():
            carried = tuple(columns)
            is_number = kind_of(field(population.frame, carried[0])) == "number"
            fits[name] = find_groups(name, carried, is_number, config.protected[name])
        attributes = {}
        if fits:
            read = population.only([]).fitting_columns
            with open_table(population.frame, read, config.execution) as table:
                attributes = table.run(through(SampleFilter((TEST,)), together(fits)))
        return FairLending(config, population, weighting, attributes)

    def measure(
        self,
        scored: ScoredRows,
        outputs: Callable[[ColumnBatch], ColumnBatch],
        tables: dict[str, pd.DataFrame],
    ) -> dict[str, pd.DataFrame]:
        """`tables` are the job's so far, which tell the features that the champion uses."""
        comparing = _disparities(self.attributes, self.config.cut_off, self.config.approval_rate)
        groups, approval_rate = scored.run(through(partial(_tested, outputs), comparing))
        top = tables["top_variables"]
        used = list(top["column"][top["mean_contribution"] > 0])
        strongest = tables["alone"].sort_values("iv", ascending=False, kind="stable")["column"]
        spare = [name for name in self.config.unbarred(strongest) if name not in used]
        probed = self._probe(groups, used, spare[:_MOST_SPARE], approval_rate) if used else {}
        return {"protected_groups": groups, **probed}

    def _sample(self, features: Sequence[str]) -> pd.DataFrame:
        """Training and test rows, with their share in each group."""
        population = self.population.only(features)
        shares = [name for groups in self.attributes.values() for name in _share_columns(groups)]
        numbers = [*population.numbers, *shares, TARGET, WEIGHT, PART]
        fits = {}
        for parts in ((DEVELOPMENT, IN_TIME), (TEST,)):
            rows = sum(map(population.scorable_rows, parts))
            gathering = gather(numbers, population.texts, rows, _SAMPLE_ROWS)
            gathering = through(partial(_with_shares, self.attributes), gathering)
            fits[parts] = through(SampleFilter(parts), through(self.weighting.view, gathering))
        with open_table(
            population.frame, population.fitting_columns, self.config.execution
        ) as table:
            return pd.concat(table.run(together(fits)).values())

    def _probe(
        self, groups: pd.DataFrame, used: list[str], spare: list[str], approval_rate: float
    ) -> dict[str, pd.DataFrame]:
        features = [*used, *spare]
        rows = self._sample(features)
        is_test = (rows[PART] == TEST).to_numpy()
        pairs = _comparisons(self.attributes, groups, rows, is_test)
        if pairs is None:
            return {}
        codes = self.config.treatments.special_codes
        sample = BinnedSample.of(rows[features], codes, is_test, rows[WEIGHT].to_numpy())
        start = range(len(used))

        proxies = []
        for pair, (attribute, group) in enumerate(zip(pairs.attributes, pairs.names, strict=True)):
            alone, joint = proxy_power(
                sample, pairs.groups[:, pair], pairs.controls[:, pair], start
            )
            power = {"feature": [TOGETHER, *features], "auc": [joint, *alone]}
            in_model = [True] * (1 + len(used)) + [False] * len(spare)
            names = {"column": attribute, "group": group}
            proxies.append(pd.DataFrame(names | power | {"in_model": in_model}))
        tables = {"proxies": pd.concat(proxies, ignore_index=True)}

        settings = self.config.alternatives
        bad = rows[TARGET].to_numpy()
        if settings.max_changes and 0 < approval_rate < 1 and 0 < bad[~is_test].mean() < 1:
            alternatives = Alternatives(sample, bad, start, pairs, approval_rate)
            searched = dict.fromkeys(pairs.attributes.tolist())
            found = {name: alternatives.search(name, settings) for name in searched}
            tables["alternatives"] = pd.concat(found, names=["column"]).reset_index(0)
        return tables


def _tested(outputs: Callable[[ColumnBatch], ColumnBatch], rows: ColumnBatch) -> ColumnBatch:
    rows = outputs(of_sample(TEST, rows))
    return rows.take(~np.isnan(rows.number("pd")))


def _disparities(
    attributes: dict[str, Groups], cut_off: float | None, approval_rate: float
) -> Fit[tuple[pd.DataFrame, float]]:
    """The table of groups, and the share of all rows that are approved."""
    if cut_off is None:
        ranked = yield from rank_scores(reading("pd"), errors=False)
        highest_pd = ranked.each[0].cut_off(approval_rate)

    def approved(rows: ColumnBatch) -> np.ndarray:
        if cut_off is None:
            return (rows.number("pd") <= highest_pd).astype(float)
        return (rows.number("score") >= cut_off).astype(float)

    def decisions(groups: Groups, rows: ColumnBatch) -> Decisions:
        return Decisions(
            shares=groups.shares(rows),
            weight=rows.number(WEIGHT),
            approved=approved(rows),
            score=rows.number("score"),
            probability=rows.number("pd"),
            bad=rows.number(TARGET),
        )

    fits = {
        name: through(partial(decisions, groups), compare_groups(groups))
        for name, groups in attributes.items()
    }
    weights = total(lambda rows: (rows.number(WEIGHT) @ approved(rows), rows.number(WEIGHT).sum()))
    done = yield from together({"groups": together(fits), "weights": weights})
    approved_weight, weight = done["weights"]
    table = pd.concat(done["groups"], names=["column"]).reset_index(0)
    return table.reset_index(drop=True), approved_weight / weight


def _share_columns(groups: Groups) -> list[str]:
    return [f"{groups.columns[0]}_share_{group}" for group in range(len(groups.labels))]


def _with_shares(attributes: dict[str, Groups], rows: ColumnBatch) -> ColumnBatch:
    shares: dict[str, np.ndarray] = {}
    for groups in attributes.values():
        shares |= zip(_share_columns(groups), groups.shares(rows).T, strict=True)
    return rows.with_numbers(**shares)


def _comparisons(
    attributes: dict[str, Groups], groups: pd.DataFrame, rows: pd.DataFrame, is_test: np.ndarray
) -> Comparisons | None:
    """Each group against its control, where both have enough rows in the sample."""

    def share(attribute: str, label: str) -> np.ndarray:
        own = attributes[attribute]
        return rows[_share_columns(own)[own.labels.index(label)]].to_numpy()

    pairs = []
    for attribute, label, control in groups[["column", "group", "control"]].to_numpy():
        shares = share(attribute, label), share(attribute, control)
        fewest = min(side[part].sum() for side in shares for part in (is_test, ~is_test))
        if label not in (control, MISSING, SMALL) and fewest >= _LEAST_PROBED_ROWS:
            pairs.append((attribute, label, *shares))
    if not pairs:
        return None
    return Comparisons(*(np.array(values).T for values in zip(*pairs, strict=True)))
