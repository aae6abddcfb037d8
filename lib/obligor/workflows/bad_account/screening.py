"""Each column by itself on development rows, to find likely leaks."""

from functools import partial

import pandas as pd

from obligor.algorithms.preprocessing.binning import fine_bins, lone_auc, woe_and_iv
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.selection.placebos import FINE_BINS
from obligor.core.passes import through
from obligor.data.population import DEVELOPMENT
from obligor.errors import ObligorError, suggest
from obligor.settings.base import matches
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.common.trainer import ModelTrainer


def screen(work: ModelTrainer, config: BadAccountConfig) -> pd.DataFrame:
    for pattern in config.reasons:
        if not any(matches(name, [pattern]) for name in config.features):
            raise ObligorError(
                f"reasons: no feature matches {pattern!r}.{suggest(pattern, config.features)}"
            )
    found = work.survey((DEVELOPMENT,))
    coded = found.coded(common_levels(found, config.treatments))
    binning = through(partial(found.block, coded), fine_bins(found.shape(coded, True), FINE_BINS))
    _, counts = work.table.run(work.on((DEVELOPMENT,), binning))
    figures = [
        (name, lone_auc(each), woe_and_iv(each).iv.sum())
        for name, each in zip(coded.names, counts, strict=True)
    ]
    table = pd.DataFrame(figures, columns=["column", "auc_alone", "iv"])
    return table.sort_values("auc_alone", ascending=False, kind="stable")
