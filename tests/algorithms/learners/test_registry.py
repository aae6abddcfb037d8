import subprocess
import sys

import numpy as np
import pytest

from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import run
from obligor.errors import ObligorError
from obligor.settings.learners import LassoSettings
from obligor.settings.registry import LEARNERS
from obligor.settings.segments import Candidate, ClassifierCandidate


def test_each_learner_is_offered_for_its_own_kind_of_target():
    for learner in LEARNERS:
        for target, candidate in (("amount", Candidate), ("flag", ClassifierCandidate)):
            if learner.target in (target, "either"):
                assert type(candidate.parse(learner.name).settings) is learner.settings
            else:
                with pytest.raises(ObligorError, match="is not a learner"):
                    candidate.parse(learner.name)


def test_checking_candidates_loads_no_numerical_library():
    program = (
        "import sys; from obligor.settings.segments import SegmentedSettings; SegmentedSettings();"
        "print({'numba', 'scipy', 'pandas'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_a_rule_for_choosing_the_penalty_is_refused_beside_a_penalty():
    rows = Block(np.eye(3), np.arange(3.0), np.ones(3), np.arange(3, dtype=np.uint64))
    fit = fit_learner(TrainingSchema(tuple("abc"), 3), LassoSettings(penalty=0.1, rule="one_se"))
    with pytest.raises(ObligorError, match="`rule` chooses the penalty"):
        run(fit, [rows])
