"""A multilayer perceptron.

All starts train side by side by Adam, and the losers stop early. A table too large for the driver
gives those epochs a sample. The winner is then refined on all rows: each pass gives the true
gradient, and the driver minimises the sample's loss, tilted so that it has that gradient. A pass
thus does the work of many steps. Held-out rows stop both stages.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from obligor.algorithms.learners.fitted import Smooth
from obligor.algorithms.learners.network import Network
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.lbfgs import Precondition, descend_lbfgs
from obligor.algorithms.solvers.moments import Moments, reciprocal, why_dropped
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block, Draw
from obligor.core.passes import Fit, total
from obligor.core.sql import QueryBuilder, weighted
from obligor.core.stored import stored
from obligor.settings.learners import MLPSettings

_STEPS_AN_EPOCH = 60  # At least: a small table is gone through several times between checks.
_HALVING_EPOCHS = (12, 24, 36)  # Any sooner, and the quickest start wins, not the best.
_CURVATURE_ROWS = 30_000  # The curvature only scales the steps, so a rough one will do.
_CURVATURE_WEIGHTS = 3_000  # With more, factoring the curvature costs more than it saves.
_SAMPLE_STEPS = 25  # After about this many, the sample has given what one true gradient can.
_FIRST_RESTRAINT = 0.3  # Times weights over rows, which is how far the sample overfits.
_BATCH_ROWS = 4096  # A batch's signals stay in the processor's cache.
_RATE_CUTS = 3  # By then the step is a twenty-seventh of the first.


@stored("mlp")
@dataclass(frozen=True, kw_only=True)
class Perceptron(Smooth):
    """Predicts `level` + `stretch` * the network's output."""

    network: Network
    parameters: np.ndarray
    level: float
    stretch: float
    start_errors: np.ndarray
    """Mean squared error, or deviance for a classifier."""
    start_epochs: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        # In double precision, so that a row scores the same in any batch.
        output = self.network.output(self.parameters, self.standardised(x).T)[0]
        return self.level + self.stretch * output

    def gradient(self, z: np.ndarray) -> np.ndarray:
        return self.stretch * self.network.input_gradient(self.parameters, z.T).T

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        activation = "TANH({})" if self.network.activation == "tanh" else "GREATEST({}, 0)"
        signals = self.standardised_sql(query, x)
        *hidden, last = self.network.layers(self.parameters)
        for layer in hidden:
            units = zip(layer.biases.ravel(), layer.weights[0], strict=True)
            signals = query.add([activation.format(weighted(*unit, signals)) for unit in units])
        constant = self.level + self.stretch * last.biases.item()
        return weighted(constant, self.stretch * last.weights.ravel(), signals)

    def describe(self) -> dict[str, object]:
        layers = "-".join(map(str, self.network.sizes))
        network = f"Network {layers}, {self.network.activation}"
        starts = len(self.start_errors)
        return {"description": f"{network}; best of {starts} starts", "layers": layers}

    def summary(self) -> pd.DataFrame:
        columns = {"epochs": self.start_epochs, "held_out_error": self.start_errors}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(self.start_errors) + 1, name="start"))


@dataclass(frozen=True)
class _Problem:
    network: Network
    mean: np.ndarray
    spread: np.ndarray
    settings: MLPSettings
    binary: bool

    def arrays(
        self, block: Block, kind: type = np.float32
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        y = block.y if self.binary else (block.y - self.mean[-1]) / (self.spread[-1] or 1.0)
        inputs = block.x.T - self.mean[:-1, None]
        inputs *= reciprocal(self.spread[:-1])[:, None]
        return inputs.astype(kind, copy=False), y.astype(kind), block.weight.astype(kind)

    @cached_property
    def level(self) -> float:
        return float(losses.log_odds(self.mean[-1]) if self.binary else self.mean[-1])

    def loss(self, output: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return losses.logistic(output + self.level, y) if self.binary else losses.squared(output, y)

    def held_out(self, block: Block) -> np.ndarray:
        draws = block.uniform(Draw.EARLY_STOPPING, self.settings.seed)
        return draws < self.settings.validation_share

    def batches(self, block: Block, kind: type = np.float32) -> Iterator[tuple[np.ndarray, ...]]:
        """Inputs, y, and each row's weight as a training row and as a held-out one."""
        for part in block.slices(_BATCH_ROWS):
            inputs, y, weight = self.arrays(part, kind)
            held_out = weight * self.held_out(part)
            yield inputs, y, weight - held_out, held_out

    def sums(
        self, point: np.ndarray, batches: Iterable[tuple[np.ndarray, ...]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' gradient, and [training loss, its weight, held-out loss]."""
        gradient = np.zeros(self.network.size)
        summed = np.zeros(3)
        for inputs, y, training, held_out in batches:
            parameters = point[None].astype(inputs.dtype)
            signals = self.network.forward(parameters, inputs)
            loss, slope, _ = self.loss(signals[-1][:, 0], y)
            gradient += self.network.gradient(parameters, signals, slope * training)[0]
            loss = loss[0].astype(float)
            summed += loss @ training, training.sum(), loss @ held_out
        return gradient, summed

    def block_sums(self, point: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return self.sums(point, self.batches(block, float))


def fit_mlp(schema: TrainingSchema, settings: MLPSettings) -> Fit[Perceptron]:
    rows = yield from sample(schema, settings.start_rows, settings.seed)
    moments = Moments.of(rows)
    network = Network((len(schema.names), *settings.layers, 1), settings.activation)
    problem = _Problem(network, moments.mean, moments.spread, settings, schema.binary)
    stretch = 1.0 if schema.binary else moments.spread[-1]
    starts, errors, epochs = _train_starts(problem, rows)
    parameters = starts[[errors.argmin()]]
    notes = schema.sample_note("The starts trained on", len(rows))
    if notes and settings.full_passes:
        precondition = _inverse_curvature(problem, parameters, rows)
        refining = _train_on_all(problem, parameters, list(problem.batches(rows)), precondition)
        del rows
        parameters, passes = yield from refining
        notes = (
            f"{notes[0].removesuffix('.')}; the best then took {passes} passes over all rows.",
        )
    return Perceptron(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, np.flatnonzero(moments.spread)),
        notes=notes,
        network=network,
        parameters=parameters.astype(float),
        centre=moments.mean[:-1],
        scale=reciprocal(moments.spread[:-1]),
        level=problem.level,
        stretch=stretch,
        start_errors=2 * errors * stretch**2,
        start_epochs=epochs,
    )


def _train_starts(problem: _Problem, rows: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each start's best parameters, their held-out error, and the epochs that it ran."""
    network = problem.network
    settings = problem.settings
    random = np.random.default_rng(settings.seed)
    held_out = problem.held_out(rows)
    splits = held_out.any() and not held_out.all()
    training = rows.take(~held_out) if splits else rows
    check_inputs, check_y, check_weight = problem.arrays(rows.take(held_out) if splits else rows)
    batch_rows = int(np.clip(len(training) // _STEPS_AN_EPOCH, 128, 512))
    batches = [problem.arrays(part) for part in training.slices(batch_rows)]
    batch_weight = np.float32(training.weight.sum() / len(batches))
    decay = network.decayed() * np.float32(settings.weight_decay / training.weight.sum())

    parameters = network.random_starts(settings.starts, random)
    best = parameters.copy()
    errors = np.full(settings.starts, np.inf)
    epochs = np.zeros(settings.starts, int)
    alive = np.arange(settings.starts)
    momentum = np.zeros_like(parameters)
    power = np.zeros_like(parameters)
    rate = settings.learning_rate
    steps = 0
    stalled = 0
    cuts = 0
    for epoch in range(1, settings.max_epochs + 1):
        order = random.permutation(max(len(batches), _STEPS_AN_EPOCH)) % len(batches)
        averaged = np.zeros_like(parameters)  # An epoch's mean weights lack the batches' noise.
        for inputs, y, weight in (batches[index] for index in order):
            signals = network.forward(parameters, inputs)
            delta = problem.loss(signals[-1][:, 0], y)[1] * (weight / batch_weight)
            gradient = network.gradient(parameters, signals, delta) + decay * parameters
            steps += 1
            # Adam, with Kingma and Ba's decay rates of 0.9 and 0.999.
            momentum += 0.1 * (gradient - momentum)
            power += 0.001 * (gradient * gradient - power)
            step = rate * (1 - 0.999**steps) ** 0.5 / (1 - 0.9**steps)
            parameters -= step * momentum / (np.sqrt(power) + 1e-8)
            averaged += parameters
        averaged /= len(order)
        loss = problem.loss(network.output(averaged, check_inputs).astype(float), check_y)[0]
        error = loss @ check_weight / check_weight.sum()

        stalled = 0 if error.min() < errors.min() * (1 - 3e-4) else stalled + 1
        better = error < errors[alive]
        best[alive[better]] = averaged[better]
        errors[alive[better]] = error[better]
        epochs[alive] = epoch
        if stalled >= settings.patience:
            rate = rate / 3
            stalled = 0
            cuts = cuts + 1
            if cuts == _RATE_CUTS:
                break
        if epoch in _HALVING_EPOCHS:
            kept = np.argsort(errors[alive])[: (len(alive) + 1) // 2]
            alive = alive[kept]
            parameters = parameters[kept]
            momentum = momentum[kept]
            power = power[kept]
    return best, errors, epochs


def _inverse_curvature(problem: _Problem, parameters: np.ndarray, rows: Block) -> Precondition:
    if problem.network.size > _CURVATURE_WEIGHTS:
        return partial(np.multiply, 0.1)
    rows = next(rows.slices(_CURVATURE_ROWS))
    curvature = np.zeros((problem.network.size,) * 2)
    for inputs, y, weight in map(problem.arrays, rows.slices(_BATCH_ROWS)):
        second = problem.loss(problem.network.output(parameters, inputs), y)[2]
        jacobian = problem.network.jacobian(parameters, inputs) * np.sqrt(weight * second)
        curvature += jacobian @ jacobian.T
    # Directions that the sample barely sees must not get long steps.
    damping = max(1e-3, len(curvature) / len(rows) / 20)
    damped = curvature / rows.weight.sum() + damping * np.eye(len(curvature))
    return partial(cho_solve, cho_factor(damped))


def _train_on_all(
    problem: _Problem,
    start: np.ndarray,
    sampled: list[tuple[np.ndarray, ...]],
    precondition: Precondition,
) -> Fit[tuple[np.ndarray, int]]:
    decay = problem.network.decayed()[0] * problem.settings.weight_decay
    trial = best = start[0].astype(float)
    loss = np.inf
    least_held_out = np.inf
    restraint = _FIRST_RESTRAINT * len(trial) / sum(len(y) for _, y, _, _ in sampled)
    for passes in range(1, problem.settings.full_passes + 1):
        trial_gradient, (summed, weight, held_out) = yield from total(problem.block_sums, trial)
        trial_loss = (summed + decay @ trial**2 / 2) / weight
        stalled = trial_loss < loss and held_out > least_held_out * (1 - 1e-4)
        if held_out < least_held_out:
            best = trial
            least_held_out = held_out
        if stalled or passes == problem.settings.full_passes:
            break
        if trial_loss < loss:
            point = trial
            loss = trial_loss
            # Summed in double precision and rounded, it has no trace of the partitioning for the
            # steps below to magnify.
            gradient = ((trial_gradient + decay * trial) / weight).round(7)
            restraint /= 2
        else:  # The sample misled: stay nearer to where the true gradient is known.
            restraint *= 8
        trial = point + _sample_step(problem, sampled, point, gradient, restraint, precondition)
    return best[None].astype(np.float32), passes


def _sample_step(
    problem: _Problem,
    sampled: list[tuple[np.ndarray, ...]],
    point: np.ndarray,
    true_gradient: np.ndarray,
    restraint: float,
    precondition: Precondition,
) -> np.ndarray:
    def on_sample(step: np.ndarray) -> tuple[float, np.ndarray]:
        gradient, (loss, weight, _) = problem.sums(point + step, sampled)
        return loss / weight, gradient / weight

    tilt = true_gradient - on_sample(np.zeros(len(point)))[1]

    def tilted(step: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = on_sample(step)
        return loss + (tilt + restraint * step / 2) @ step, gradient + tilt + restraint * step

    return descend_lbfgs(tilted, np.zeros(len(point)), precondition, _SAMPLE_STEPS)
