import subprocess
import sys

import pytest

from obligor.errors import ObligorError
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
