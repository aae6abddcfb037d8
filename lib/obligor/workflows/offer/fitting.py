"""Fits the old policy, each correction, and the three recipes of risk."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from obligor.algorithms.learners import stages
from obligor.algorithms.learners.stages import Joint, Span, Staged
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, View, through, together
from obligor.data.population import DEVELOPMENT, HASH, IN_TIME, Population, SampleFilter
from obligor.errors import ObligorError
from obligor.lending import rejects
from obligor.lending.pricing import OFFER
from obligor.lending.rejects import CORRECTIONS, LABEL, WEIGHT, RejectInference
from obligor.lending.support import Support, fit_support
from obligor.settings.learners import LogisticSettings
from obligor.settings.registry import columns_read
from obligor.workflows.offer.config import USUAL_GRID, OfferConfig
from obligor.workflows.offer.labelling import policy_column

TRAINING = (DEVELOPMENT, IN_TIME)
_SAMPLE_ROWS = 100_000
# The others fit their own rows so closely that later stages must be fitted on different ones.
_RIGID = ("logistic", "scorecard")


@dataclass(frozen=True)
class Fitted:
    treatments: FittedTreatments
    recipes: dict[str, Staged]
    """Under the chosen correction."""
    joints: dict[str, Joint]
    """By correction."""
    policy: RejectInference | None
    support: Support
    offers: np.ndarray
    """A sample of the booked amounts, terms and rates."""


@dataclass(frozen=True)
class Fitter:
    config: OfferConfig
    population: Population
    parts: tuple[int, ...]

    @property
    def correction(self) -> str:
        return self.config.applications.correction if self.config.applications else "none"

    def _survey(self, view: View, also: tuple[str, ...] = ()) -> Fit[DataProfile]:
        roles = Roles((*self.population.numbers, *also), self.population.texts, LABEL, WEIGHT, HASH)
        return through(view, profile_data(roles, self.config.treatments.special_codes))

    def _approval(self) -> Fit[Staged | None]:
        assert self.config.applications
        also = tuple(map(policy_column, range(len(self.config.applications.filtered_on))))
        found = yield from self._survey(rejects.approvals, also)
        if found.label.least == found.label.most:
            return None
        treatments = yield from through(
            rejects.approvals, fit_treatments(found, self.config.treatments)
        )
        # A hard cut-off separates the classes, which a slight penalty keeps finite.
        fitting = stages.fit_first(found, treatments.treated, LogisticSettings(penalty=1e-5))
        return (yield from through(rejects.approvals, fitting))

    def _take_up(self, design: Design, spans: list[Span]) -> Fit[Staged | None]:
        found = yield from self._survey(rejects.take_ups)
        if found.label.least == found.label.most:
            return None
        free = [replace(each, sign=0) for each in spans]
        return (yield from through(rejects.take_ups, stages.fit_joint(found, design, free))).model

    def _joint(
        self, view: View, design: Design, spans: list[Span], sandwich: bool = False
    ) -> Fit[Joint]:
        found = yield from self._survey(view)
        return (yield from through(view, stages.fit_joint(found, design, spans, sandwich)))

    def _corrections(
        self, profile: DataProfile, design: Design, spans: list[Span]
    ) -> Fit[tuple[dict[str, Joint], RejectInference | None]]:
        known, fits = self.config.applications, {"none": self._joint(rejects.booked, design, spans)}
        if not known:
            return (yield from together(fits)), None
        more: dict[str, Fit] = {
            "approval": self._approval(),
            "take-up": self._take_up(design, spans),
        }
        plain, approval, take_up = (yield from together(fits | more)).values()
        policy = yield from rejects.fit_filter(
            profile, plain.model, approval, take_up, known.declined_odds, known.max_weight
        )
        joints = yield from together(
            {
                name: self._joint(partial(policy.view, name), design, spans, name == "reweighting")
                for name in CORRECTIONS[1:]
            }
        )
        for name in ("fuzzy", "parcelling"):  # Made-up outcomes are no evidence.
            joints[name] = replace(joints[name], covariance=plain.covariance)
        return {"none": plain} | joints, policy

    def _in_stages(
        self, view: View, treatments: FittedTreatments, spans: list[Span]
    ) -> Fit[dict[str, Staged]]:
        first, early, late = self.config.stages.first, view, view
        if first.learner not in _RIGID:
            others = SampleFilter(tuple(each for each in self.parts if each != IN_TIME))
            early, late = (
                (lambda rows: view(others(rows))),
                (lambda rows: view(SampleFilter((IN_TIME,))(rows))),
            )
        found = yield from together({each: self._survey(each) for each in (early, late)})
        design = treatments.design(columns_read(first.settings))
        alone = yield from through(early, stages.fit_first(found[early], design, first.settings))
        later = {
            "literal": stages.fit_literal(found[late], alone, spans),
            "staged": stages.fit_stages(found[late], alone, spans),
        }
        return {"personal features alone": alone} | (yield from through(late, together(later)))

    def _support(self, profile: DataProfile, model: Staged) -> Fit[tuple[Support, np.ndarray]]:
        def axes(rows: ColumnBatch) -> np.ndarray:
            return np.array([model.personal(rows), *map(rows.number, OFFER.values())])

        def as_block(rows: ColumnBatch) -> Block:
            return profile.block(Design(()), rows).with_x(axes(rows).T)

        drawn = (
            yield from through(
                as_block, sample(TrainingSchema(("",) * 4, profile.rows), _SAMPLE_ROWS, 0)
            )
        ).x.T
        return (yield from fit_support(axes, drawn, profile.rows)), drawn[1:]

    def fit(self) -> Fit[Fitted]:
        def steps() -> Fit[Fitted]:
            settings, found = self.config.stages, (yield from self._survey(rejects.booked))
            if found.label.least == found.label.most:
                raise ObligorError(
                    f"{self.config.data.label}: the booked loans need both goods and bads."
                )
            signs = {OFFER[part]: sign for part, sign in settings.signs.items()}
            first: dict[str, Fit] = {
                "treatments": fit_treatments(found, self.config.treatments),
                "spans": stages.find_spans([OFFER[part] for part in settings.order], signs),
            }
            treatments, spans = (yield from through(rejects.booked, together(first))).values()
            joints, policy = yield from self._corrections(found, treatments.treated, spans)
            view = partial(policy.view, self.correction) if policy else rejects.booked
            recipes = yield from self._in_stages(view, treatments, spans)
            support, offers = yield from through(
                rejects.booked, self._support(found, recipes["staged"])
            )
            return Fitted(
                treatments,
                recipes | {"joint": joints[self.correction].model},
                joints,
                policy,
                support,
                offers,
            )

        return through(SampleFilter(self.parts), steps())


def grid_of(config: OfferConfig, offers: np.ndarray) -> np.ndarray:
    def usual(values: np.ndarray, count: int) -> np.ndarray:
        distinct = np.unique(values)
        shares = (np.arange(count) + 0.5) / count
        return (
            distinct
            if len(distinct) <= count
            else np.unique(np.quantile(values, shares, method="nearest"))
        )

    amounts, terms, rates = (
        stated or usual(values, count)
        for stated, values, count in zip(config.grid.axes, offers, USUAL_GRID, strict=True)
    )
    return np.array(list(product(amounts, np.ceil(terms), rates)), float)
