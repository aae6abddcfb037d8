"""The rules that tie the settings of LGD, moving features and lags to the rest of a config."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from obligor.workflows.lifetime.config import LifetimeConfig


def loss_mistakes(config: LifetimeConfig) -> Iterator[str]:
    macro = config.macro
    series = macro.columns if macro else ()
    named = {
        "moving_features": config.index_series,
        "lgd.series": (config.lgd_model and config.lgd_model.series) or (),
        "macro.lags": macro.lags if macro else (),
        "macro.signs": macro.signs if macro else (),
    }
    for setting, names in named.items():
        for name in names:
            if name not in series:
                yield f"{setting}: {name!r} is not one of `macro.columns`."
            elif name in config.index_series and setting != "moving_features":
                yield f"{setting}: {name!r} is an index, and acts only through its moving feature."
    features = [*config.features, *config.implied_features(), *config.derive]
    for name, feature in config.moving_features.items():
        if name.lower() in map(str.lower, features):
            yield f"moving_features: {name!r} is also a column. It needs a name of its own."
        if feature.measured == "snapshot" and not (config.is_panel or config.model_from):
            yield f"moving_features.{name}: `measured: snapshot` needs a panel."
        if feature.amortises and not config.loan.term:
            yield f"moving_features.{name}: `amortises` needs `loan.term`."
    if config.moving_features and config.payoffs == "alive":
        yield "`moving_features` end with the loan, so they cannot go with `payoffs: alive`."
