"""Each column's AUC and information value by itself, on development rows."""

from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.preprocessing.fine_bins import fine_bins
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.preprocessing.woe import lone_auc, woe_and_iv
from obligor.algorithms.selection.placebos import FINE_BINS
from obligor.core.passes import Fit, through
from obligor.data.population import Population
from obligor.data.samples import HASH
from obligor.engine.table import open_table
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.labelling import Weighting
from obligor.workflows.common.trainer import LABEL, WEIGHT


def screen(population: Population, weighting: Weighting, config: BadAccountConfig) -> pd.DataFrame:
    def fit() -> Fit[dict[str, np.ndarray]]:
        roles = Roles(population.numbers, population.texts, LABEL, WEIGHT, HASH)
        profile = yield from profile_data(roles, config.treatments.special_codes)
        coded = profile.coded(common_levels(profile, config.treatments))
        binning = fine_bins(profile.shape(coded, True), FINE_BINS)
        _, counts = yield from through(partial(profile.block, coded), binning)
        return dict(zip(coded.names, counts, strict=True))

    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        by_column = table.run(through(weighting.development, fit()))
    figures = pd.DataFrame(
        {"column": name, "auc_alone": lone_auc(counts), "iv": woe_and_iv(counts).iv.sum()}
        for name, counts in by_column.items()
    )
    return figures.sort_values("auc_alone", ascending=False, kind="stable")
