"""Pruning columns that repeat others, by correlation and by variance inflation."""

from collections.abc import Sequence

import numpy as np

from obligor.algorithms.solvers.moments import Moments, independent_columns
from obligor.settings.features import PruningSettings


def prune_collinear(
    names: Sequence[str], moments: Moments, settings: PruningSettings
) -> tuple[dict[str, float], dict[str, str]]:
    """The kept columns with their variance inflation factors, and the others with their reasons."""
    correlation = moments.correlation
    strength = np.abs(correlation[-1, :-1]).round(10)
    dropped: dict[str, str] = {}
    kept: list[int] = []
    for column in np.argsort(-strength, kind="stable"):
        likeness = np.abs(correlation[column, kept])
        if not correlation[column, column]:
            dropped[names[column]] = "constant"
        elif likeness.max(initial=0) > settings.max_correlation:
            twin = names[kept[likeness.argmax()]]
            dropped[names[column]] = f"correlation {likeness.max():.3f} with {twin}"
        else:
            kept.append(column)

    independent, _ = independent_columns(correlation[np.ix_(kept, kept)])
    for index in set(range(len(kept))) - set(independent):
        dropped[names[kept[index]]] = "collinear with stronger columns"
    kept = [kept[index] for index in independent]
    inverse = np.linalg.inv(correlation[np.ix_(kept, kept)])
    while settings.max_vif and (inflation := np.diag(inverse)).max(initial=1) > settings.max_vif:
        # Of the worst column and those that inflate it, lose the one that tells least by itself.
        slopes = inverse @ correlation[kept, -1]
        worst = int(inflation.argmax())
        involved = inverse[worst] ** 2 / (inflation * inflation[worst]) > 0.1
        index = int(np.where(involved, slopes**2 / inflation, np.inf).argmin())
        whose = "" if index == worst else f" of {names[kept[worst]]}"
        dropped[names[kept.pop(index)]] = f"variance inflation {inflation[worst]:.1f}{whose}"
        inverse = inverse - np.outer(inverse[index], inverse[index]) / inflation[index]
        inverse = np.delete(np.delete(inverse, index, 0), index, 1)
    factors = sorted(zip(kept, np.diag(inverse), strict=True))
    return {names[column]: float(factor) for column, factor in factors}, dropped
