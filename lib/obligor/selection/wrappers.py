"""One search, or one penalised path, on the columns as they are."""

from functools import partial

import numpy as np
import pandas as pd

from obligor import plots
from obligor.algorithms.preprocessing.design import Design, Inputs, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.funnel import Selection, compare
from obligor.algorithms.selection.pictures import search_tables
from obligor.algorithms.selection.subsets import Prices
from obligor.algorithms.selection.wrappers import SubsetFit, cross_validated_path, search
from obligor.algorithms.training_rows import sample
from obligor.core.passes import Fit, through
from obligor.engine.estimator import FittingStage, M
from obligor.selection.base import Selected, SelectorModel
from obligor.settings.base import matches, require_matches
from obligor.settings.selection import PenaltySettings, SubsetSettings

_START_ROWS = 20_000
"""The sample gives only the intercept that a search starts from."""


class _Wrapper(FittingStage[M]):
    def _choose(
        self, profile: DataProfile, design: Design, family: Family, start: SubsetFit
    ) -> Fit[tuple[SubsetFit, dict]]:
        raise NotImplementedError

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Selected]]:
        inputs = profile.inputs()
        family = Family.of(profile, self.settings)
        design = profile.design(inputs.levels, impute=True)
        size = len(design.terms)
        view = partial(profile.block, design)
        rows = yield from through(view, sample(profile.shape(design, False), _START_ROWS, 0))
        start = SubsetFit(np.zeros(size, bool), family.intercept(rows), np.zeros(size))
        model, tables = yield from through(view, self._choose(profile, design, family, start))

        kept = {sources(design.terms[index])[0] for index in np.flatnonzero(model.subset)}
        columns = pd.DataFrame({"column": list(inputs.names), "step": "", "reason": ""})
        columns.loc[~columns["column"].isin(kept), ["step", "reason"]] = "search", "adds too little"
        tables["terms"] = pd.DataFrame(
            {"term": design.names, "selected": model.subset, "coefficient": model.slopes}
        )
        line = {"chosen": np.append(model.intercept, model.slopes)}
        selection = Selection.of(
            family, tables | {"columns": columns}, (), terms=design, lines=line
        )
        return Selected.of(profile, inputs, selection)


class SubsetSelectorModel(SelectorModel):
    """Gives the columns of the best subset as one vector.

    `tables` has the `terms`, the `trace`, and the search's figures in `searches`. `summary` has
    each column's fate, and `plot` counts them.
    """

    Settings = SubsetSettings


class SubsetSelector(_Wrapper[SubsetSelectorModel]):
    """Forward, backward, stepwise, tabu, annealing or genetic search, on cached cross-products.

    With k terms and n rows, it minimises the k-fold error or one of::

        AIC = -2 log likelihood + 2 k
        BIC = -2 log likelihood + k log n

    Examples
    --------
    >>> from obligor import datasets, selection
    >>> selector = selection.SubsetSelector(
    ...     features_col=["bureau", "noise", "utilisation"], label_col="bad"
    ... )
    >>> selector.fit(datasets.make_loans()).selected
    ['bureau', 'utilisation']
    """

    def _choose(
        self, profile: DataProfile, design: Design, family: Family, start: SubsetFit
    ) -> Fit[tuple[SubsetFit, dict]]:
        settings = self.settings
        columns = [*profile.numbers, *profile.levels]
        require_matches("force", settings.force, columns, "feature")
        size = len(design.terms)
        prices = Prices(settings.objective, profile.label.present, size, 0.0, settings.min_gain)
        forced = np.array(
            [matches(sources(term)[0], settings.force) for term in design.terms], bool
        )
        searched = yield from search(family, start, prices, forced, [settings.method], settings)
        owns = design.ownership(columns) > 0
        tables = {"searches": compare(searched, np.ones(size, bool), owns)}
        return searched.best, tables | {"trace": search_tables(searched, design.names)["trace"]}


class PenalisedSelectorModel(SelectorModel):
    """Gives the columns whose coefficient is not 0 as one vector.

    `tables` has the `terms`, and the whole `path` of the chosen mix. `summary` has each column's
    fate. `plot` shows the k-fold error along the path.
    """

    Settings = PenaltySettings

    def _draw(self, figure: "plots.Figure") -> None:
        path = self.tables["path"].drop_duplicates("penalty").set_index("penalty")
        axes = figure.add_subplot(xscale="log", xlabel="Penalty (dashed: chosen)", ylabel="Error")
        axes.plot(path["error"])
        axes.axvline(path["chosen"].idxmax(), color="grey", linestyle="--")


class PenalisedSelector(_Wrapper[PenalisedSelectorModel]):
    """Ridge, the LASSO or the elastic net, for any family, with penalty and mix cross-validated.

    On standardised columns it minimises::

        mean deviance / 2 + penalty (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2)

    Examples
    --------
    >>> from obligor import datasets, selection
    >>> selector = selection.PenalisedSelector(
    ...     features_col=["bureau", "noise", "utilisation"], label_col="bad", l1_ratios=[1]
    ... )
    >>> selector.fit(datasets.make_loans()).selected
    ['bureau', 'utilisation']
    """

    def _choose(
        self, profile: DataProfile, design: Design, family: Family, start: SubsetFit
    ) -> Fit[tuple[SubsetFit, dict]]:
        path = yield from cross_validated_path(family, start, self.settings)
        steps = {"penalty": path.penalties, "l1_ratio": path.l1_ratio, "error": path.errors}
        steps["chosen"] = np.arange(len(path.penalties)) == path.chosen
        tables = [
            pd.DataFrame(steps | {"term": name, "coefficient": slopes})
            for name, slopes in zip(
                ("(intercept)", *design.names), (path.intercepts, *path.slopes.T), strict=True
            )
        ]
        return path.model, {"path": pd.concat(tables)}
