"""Runs the learners that `obligor.settings.registry` lists."""

from pkgutil import resolve_name

from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import common_levels
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.passes import Fit
from obligor.settings.base import Settings
from obligor.settings.registry import LEARNERS, columns_read

# Imported all at once: a saved model opens only if its learner's module has registered its class.
_FITS = {learner.settings: resolve_name(f"{__package__}.{learner.fit}") for learner in LEARNERS}


def fit_learner(schema: TrainingSchema, settings: Settings) -> Fit[Fitted]:
    return _FITS[type(settings)](schema, settings)


def design_for(profile: DataProfile, settings: Settings) -> tuple[Inputs, Design]:
    """The raw columns as a learner by itself takes them."""
    inputs = profile.inputs()
    reads = columns_read(settings)
    if reads == "coded":
        inputs = profile.inputs(common_levels(profile))
        return inputs, profile.coded(inputs.levels)
    return inputs, profile.design(inputs.levels, impute=reads == "treated")
