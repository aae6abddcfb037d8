"""Fits the old policy, each correction, and the three recipes of risk."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from obligor.algorithms.learners import stages
from obligor.algorithms.learners.stages import JointFit, StageBasis, Staged
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, View, through, together
from obligor.core.reserved import LABEL, WEIGHT
from obligor.data.population import DEVELOPMENT, HASH, IN_TIME, Population, SampleFilter
from obligor.errors import ObligorError
from obligor.lending import rejects
from obligor.lending.offer_money import OFFER
from obligor.lending.rejects import CORRECTIONS, RejectInference
from obligor.lending.support import OfferSupport, fit_support
from obligor.settings.learners import LogisticSettings
from obligor.settings.registry import columns_read
from obligor.workflows.offer.config import OfferConfig
from obligor.workflows.offer.labelling import policy_column

TRAINING = (DEVELOPMENT, IN_TIME)
_SAMPLE_ROWS = 100_000  # Enough to place the 0.1% tails at which support ends.
# The others fit their own rows so closely that later stages must be fitted on different ones.
_RIGID = ("logistic", "scorecard")


@dataclass(frozen=True)
class OfferFits:
    treatments: FittedTreatments
    recipes: dict[str, Staged]
    """Under the chosen correction."""
    joints: dict[str, JointFit]
    """By correction."""
    policy: RejectInference | None
    take_up: JointFit | None
    support: OfferSupport
    offers: np.ndarray
    """A sample of the booked amounts, terms and rates."""


@dataclass(frozen=True)
class OfferTrainer:
    config: OfferConfig
    population: Population
    parts: tuple[int, ...]

    @property
    def correction(self) -> str:
        return self.config.applications.correction if self.config.applications else "none"

    def _profile(self, view: View, policy_columns: tuple[str, ...] = ()) -> Fit[DataProfile]:
        roles = Roles(
            (*self.population.numbers, *policy_columns), self.population.texts, LABEL, WEIGHT, HASH
        )
        return through(view, profile_data(roles, self.config.treatments.special_codes))

    def _approval(self) -> Fit[Staged | None]:
        assert self.config.applications
        policy_columns = tuple(map(policy_column, range(len(self.config.applications.filtered_on))))
        profile = yield from self._profile(rejects.approvals, policy_columns)
        if profile.label.least == profile.label.most:
            return None
        treating = fit_treatments(profile, self.config.treatments)
        treatments = yield from through(rejects.approvals, treating)
        # A hard cut-off separates the classes, which a slight penalty keeps finite.
        fitting = stages.fit_first(profile, treatments.treated, LogisticSettings(penalty=1e-5))
        return (yield from through(rejects.approvals, fitting))

    def _take_up(self, design: Design, spans: list[StageBasis]) -> Fit[JointFit | None]:
        profile = yield from self._profile(rejects.take_ups)
        if profile.label.least == profile.label.most:
            return None
        free = [replace(span, sign=0) for span in spans]
        return (yield from through(rejects.take_ups, stages.fit_joint(profile, design, free)))

    def _joint(
        self, view: View, design: Design, spans: list[StageBasis], sandwich: bool = False
    ) -> Fit[JointFit]:
        profile = yield from self._profile(view)
        return (yield from through(view, stages.fit_joint(profile, design, spans, sandwich)))

    def _corrections(
        self, profile: DataProfile, design: Design, spans: list[StageBasis]
    ) -> Fit[tuple[dict[str, JointFit], RejectInference | None, JointFit | None]]:
        applications = self.config.applications
        fits: dict[str, Fit] = {"none": self._joint(rejects.booked, design, spans)}
        if not applications:
            return (yield from together(fits)), None, None
        fits |= {"approval": self._approval(), "take-up": self._take_up(design, spans)}
        plain, approval, take_up = (yield from together(fits)).values()
        assumed = applications.declined_odds, applications.max_weight
        policy = yield from rejects.fit_reject_inference(
            profile, plain.model, approval, take_up.model if take_up else None, *assumed
        )
        corrected = {
            name: self._joint(partial(policy.view, name), design, spans, name == "reweighting")
            for name in CORRECTIONS[1:]
        }
        joints = yield from together(corrected)
        for name in ("fuzzy", "parcelling"):  # Made-up outcomes add no precision.
            joints[name] = replace(joints[name], covariance=plain.covariance)
        return {"none": plain} | joints, policy, take_up

    def _in_stages(
        self, view: View, treatments: FittedTreatments, spans: list[StageBasis]
    ) -> Fit[dict[str, Staged]]:
        first = self.config.stages.first
        early = late = view
        if first.learner not in _RIGID:
            early = partial(_within, tuple(part for part in self.parts if part != IN_TIME), view)
            late = partial(_within, (IN_TIME,), view)
        profiles = yield from together({rows: self._profile(rows) for rows in (early, late)})
        design = treatments.design(columns_read(first.settings))
        alone = yield from through(early, stages.fit_first(profiles[early], design, first.settings))
        later = {
            "literal": stages.fit_literal(profiles[late], alone, spans),
            "staged": stages.fit_stages(profiles[late], alone, spans),
        }
        return {"personal features alone": alone} | (yield from through(late, together(later)))

    def _support(self, profile: DataProfile, model: Staged) -> Fit[tuple[OfferSupport, np.ndarray]]:
        def axes(rows: ColumnBatch) -> np.ndarray:
            return np.array([model.personal(rows), *map(rows.number, OFFER.values())])

        def as_block(rows: ColumnBatch) -> Block:
            return profile.block(Design(()), rows).with_x(axes(rows).T)

        sampling = sample(TrainingSchema(("risk", *OFFER), profile.rows), _SAMPLE_ROWS, 0)
        drawn = (yield from through(as_block, sampling)).x.T
        return (yield from fit_support(axes, drawn, profile.rows)), drawn[1:]

    def _fit(self) -> Fit[OfferFits]:
        config = self.config
        profile = yield from self._profile(rejects.booked)
        if profile.label.least == profile.label.most:
            raise ObligorError(f"{config.data.label}: the booked loans need both goods and bads.")
        signs = {OFFER[part]: sign for part, sign in config.stages.signs.items()}
        first: dict[str, Fit] = {
            "treatments": fit_treatments(profile, config.treatments),
            "spans": stages.find_spans([OFFER[part] for part in config.stages.order], signs),
        }
        treatments, spans = (yield from through(rejects.booked, together(first))).values()
        joints, policy, take_up = yield from self._corrections(profile, treatments.treated, spans)
        view = partial(policy.view, self.correction) if policy else rejects.booked
        recipes = yield from self._in_stages(view, treatments, spans)
        recipes["joint"] = joints[self.correction].model
        supporting = self._support(profile, recipes[config.stages.chosen])
        support, offers = yield from through(rejects.booked, supporting)
        return OfferFits(treatments, recipes, joints, policy, take_up, support, offers)

    def fit(self) -> Fit[OfferFits]:
        return through(SampleFilter(self.parts), self._fit())


def _within(parts: tuple[int, ...], view: View, rows: ColumnBatch) -> ColumnBatch:
    return view(SampleFilter(parts)(rows))
