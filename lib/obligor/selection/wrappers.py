"""One search, or one penalised path, on the columns as they are."""

from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.design import Design, Inputs, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.funnel import Selection, compare
from obligor.algorithms.selection.pictures import search_tables
from obligor.algorithms.selection.subsets import Prices
from obligor.algorithms.selection.wrappers import Model, cross_validated_path, search
from obligor.algorithms.training_rows import sample
from obligor.core.passes import Fit, through
from obligor.engine.estimator import FittingStage
from obligor.selection.base import Selected, SelectorModel
from obligor.settings.base import matches
from obligor.settings.columns import SelectorColumns
from obligor.settings.selection import PenaltySettings, SubsetSettings

_START_ROWS = 20_000


class _Wrapper(FittingStage):
    def _choose(
        self, profile: DataProfile, design: Design, family: Family, start: Model
    ) -> Fit[tuple[Model, dict]]:
        raise NotImplementedError

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Selected]]:
        inputs, family = profile.inputs(), Family.of(profile, self.settings)
        design = profile.design(inputs.levels, impute=True)
        size, view = len(design.terms), partial(profile.block, design)
        rows = yield from through(view, sample(profile.shape(design, False), _START_ROWS, 0))
        start = Model(np.zeros(size, bool), family.intercept(rows), np.zeros(size))
        model, tables = yield from through(view, self._choose(profile, design, family, start))

        kept = {sources(design.terms[at])[0] for at in np.flatnonzero(model.subset)}
        columns = pd.DataFrame({"column": list(inputs.names), "step": "", "reason": ""})
        columns.loc[~columns["column"].isin(kept), ["step", "reason"]] = "search", "adds too little"
        tables["terms"] = pd.DataFrame(
            {"term": design.names, "selected": model.subset, "coefficient": model.slopes}
        )
        line = {"chosen": np.append(model.intercept, model.slopes)}
        return Selected.of(
            profile,
            inputs,
            Selection.of(family, tables | {"columns": columns}, (), terms=design, lines=line),
        )


class SubsetSelectorModel(SelectorModel):
    """`tables` has the `terms`, the `trace`, and the search's figures in `searches`."""

    Settings = SubsetSettings


class SubsetSelector(_Wrapper):
    """Forward, backward, stepwise, tabu, annealing or genetic search, on cached cross-products."""

    Columns, Settings, Fitted = SelectorColumns, SubsetSettings, SubsetSelectorModel

    def _choose(
        self, profile: DataProfile, design: Design, family: Family, start: Model
    ) -> Fit[tuple[Model, dict]]:
        settings, size = self.settings, len(design.terms)
        prices = Prices(settings.objective, profile.label.present, size, 0.0, settings.min_gain)
        forced = np.array(
            [matches(sources(term)[0], settings.force) for term in design.terms], bool
        )
        searched = yield from search(family, start, prices, forced, [settings.method], settings)
        owns = design.ownership([*profile.numbers, *profile.levels]) > 0
        tables = {"searches": compare(searched, np.ones(size, bool), owns)}
        return searched.best, tables | {"trace": search_tables(searched, design.names)["trace"]}


class PenalisedSelectorModel(SelectorModel):
    """`tables` has the `terms`, and the whole `path` of the chosen mix with its k-fold error."""

    Settings = PenaltySettings


class PenalisedSelector(_Wrapper):
    """Ridge, the LASSO or the elastic net, for any family, with penalty and mix cross-validated."""

    Columns, Settings, Fitted = SelectorColumns, PenaltySettings, PenalisedSelectorModel

    def _choose(
        self, profile: DataProfile, design: Design, family: Family, start: Model
    ) -> Fit[tuple[Model, dict]]:
        path = yield from cross_validated_path(family, start, self.settings)
        steps = {"penalty": path.penalties, "l1_ratio": path.l1_ratio, "error": path.errors}
        steps["chosen"] = np.arange(len(path.penalties)) == path.chosen
        tables = [
            pd.DataFrame(steps | {"term": name, "coefficient": slopes})
            for name, slopes in zip(
                ("(intercept)", *design.names), (path.intercepts, *path.slopes.T), strict=True
            )
        ]
        slopes = path.slopes[path.chosen]
        return Model(slopes != 0, path.intercepts[path.chosen], slopes), {"path": pd.concat(tables)}
