"""Pruning columns that repeat others, by correlation and by variance inflation."""

from collections.abc import Sequence

import numpy as np

from obligor.maths.moments import Moments, independent_columns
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
    for place in set(range(len(kept))) - set(independent):
        dropped[names[kept[place]]] = "collinear with stronger columns"
    kept = [kept[place] for place in independent]
    inverse = np.linalg.inv(correlation[np.ix_(kept, kept)])
    while settings.max_vif and (inflation := np.diag(inverse)).max(initial=1) > settings.max_vif:
        # Among the worst offenders, lose the one that tells least beyond the others.
        slopes = inverse @ correlation[kept, -1]
        worst = inflation > max(settings.max_vif, inflation.max() / 2)
        place = int(np.where(worst, slopes**2 / inflation, np.inf).argmin())
        dropped[names[kept.pop(place)]] = f"variance inflation {inflation[place]:.1f}"
        inverse = inverse - np.outer(inverse[place], inverse[place]) / inflation[place]
        inverse = np.delete(np.delete(inverse, place, 0), place, 1)
    factors = sorted(zip(kept, np.diag(inverse), strict=True))
    return {names[column]: float(factor) for column, factor in factors}, dropped
