"""The five kinds of target, and a model's working response, on which all of them search alike."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.newton import Problem, minimise
from obligor.core.blocks import Block
from obligor.core.passes import run
from obligor.errors import ObligorError
from obligor.settings.selection import FamilySettings


@dataclass(frozen=True)
class Family:
    name: str
    power: float = 1.5
    overdispersed: bool = True

    @staticmethod
    def of(profile: DataProfile, settings: FamilySettings) -> "Family":
        name = settings.family
        label = profile.label
        if label.least == label.most:
            raise ObligorError(
                f"The target is {label.least:g} in every training row, so nothing can predict it."
            )
        if name == "auto":
            name = "gaussian" if profile.other_labels else "binomial"
        if name == "binomial":
            profile.require_classes(profile.roles.label)
        if name != "gaussian" and (label.least <= 0 if name == "gamma" else label.least < 0):
            raise ObligorError(
                f"A {name} target cannot be {label.least:g}. Exclude those rows, or change "
                "`family`."
            )
        return Family.named(name, settings)

    @staticmethod
    def named(name: str, settings: FamilySettings) -> "Family":
        power = {"poisson": 1.0, "gamma": 2.0}.get(name, settings.power)
        return Family(name, power, settings.overdispersion)

    @property
    def loss(self) -> losses.Loss:
        """Half the deviance."""
        plain = {"gaussian": losses.squared, "binomial": losses.logistic}
        return plain.get(self.name) or partial(losses.tweedie, self.power)

    @property
    def has_dispersion(self) -> bool:
        return self.name != "binomial" and (self.name != "poisson" or self.overdispersed)

    def working(self, score: np.ndarray | float, block: Block) -> Block:
        """Least squares on this is one Newton step from `score`, which is without the offset."""
        _, slope, curvature = self.loss(score + block.offset, block.y)
        curvature = np.maximum(curvature, 1e-10)
        return Block(block.x, score - slope / curvature, block.weight * curvature, block.key)

    def intercept(self, rows: Block) -> float:
        mean, offset = (np.average(values, weights=rows.weight) for values in (rows.y, rows.offset))
        if self.name == "gaussian":
            return mean - offset
        link = losses.log_odds(mean) if self.name == "binomial" else np.log(max(mean, 1e-300))
        problem = Problem(self.loss, np.zeros(0), np.zeros(0))
        alone = replace(rows, x=rows.x[:, :0])
        return float(run(minimise(problem, np.array([link - offset]), 25), [alone]).beta[0])
