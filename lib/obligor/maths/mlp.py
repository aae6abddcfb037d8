"""A multilayer perceptron.

All starts train side by side by Adam, and the losers stop early. A table too large for the driver
gives those epochs a sample; the winner then takes L-BFGS steps on all rows, one pass each, with the
sample's Gauss-Newton matrix as the first guess of the curvature. Held-out rows stop both stages.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve

from obligor.maths import losses
from obligor.maths.blocks import Block, Draw, Shape, sample
from obligor.maths.fitted import Smooth
from obligor.maths.moments import Moments, reciprocal, why_dropped
from obligor.maths.network import Network
from obligor.maths.passes import Fit, total
from obligor.maths.stored import stored
from obligor.settings.learners import MLPSettings

_STEPS_AN_EPOCH = 60  # At least: a small table is gone through several times between checks.
_HALVING_EPOCHS = (4, 8, 16)
_CURVATURE_ROWS = 30_000
_CURVATURE_WEIGHTS = 3_000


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
        return (
            self.level
            + self.stretch * self.network.output(self.parameters, self.standardised(x).T)[0]
        )

    def gradient(self, z: np.ndarray) -> np.ndarray:
        return self.stretch * self.network.input_gradient(self.parameters, z.T).T

    def summary(self) -> pd.DataFrame:
        starts = pd.RangeIndex(1, len(self.start_errors) + 1, name="start")
        return pd.DataFrame(
            {"epochs": self.start_epochs, "held_out_error": self.start_errors}, starts
        )


@dataclass(frozen=True)
class _Problem:
    network: Network
    mean: np.ndarray
    spread: np.ndarray
    settings: MLPSettings
    binary: bool

    def arrays(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        y = block.y if self.binary else (block.y - self.mean[-1]) / (self.spread[-1] or 1.0)
        inputs = block.x.T - self.mean[:-1, None]
        inputs *= reciprocal(self.spread[:-1])[:, None]
        return inputs.astype(np.float32), y.astype(np.float32), block.weight.astype(np.float32)

    @cached_property
    def level(self) -> float:
        return float(losses.log_odds(self.mean[-1]) if self.binary else self.mean[-1])

    def loss(self, output: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return losses.logistic(output + self.level, y) if self.binary else losses.squared(output, y)

    def held_out(self, block: Block) -> np.ndarray:
        return (
            block.uniform(Draw.EARLY_STOPPING, self.settings.seed) < self.settings.validation_share
        )

    def sums(self, parameters: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' gradient, and [training loss, its weight, held-out loss]."""
        gradient, summed = np.zeros(self.network.size), np.zeros(3)
        for part in block.slices(4096):
            inputs, y, weight = self.arrays(part)
            held_out = weight * self.held_out(part)
            training = weight - held_out
            signals = self.network.forward(parameters, inputs)
            loss, slope, _ = self.loss(signals[-1][:, 0], y)
            gradient += self.network.gradient(parameters, signals, slope * training)[0]
            loss = loss[0].astype(float)
            summed += loss @ training, training.sum(), loss @ held_out
        return gradient, summed


def fit_mlp(shape: Shape, settings: MLPSettings) -> Fit[Perceptron]:
    rows = yield from sample(shape, settings.start_rows, settings.seed)
    moments = Moments.of(rows)
    network = Network((len(shape.names), *settings.layers, 1), settings.activation)
    problem = _Problem(network, moments.mean, moments.spread, settings, shape.binary)
    stretch = 1.0 if shape.binary else moments.spread[-1]
    starts, errors, epochs = _train_starts(problem, rows)
    parameters = starts[[errors.argmin()]]
    notes: tuple[str, ...] = ()
    if len(rows) < shape.rows:
        notes = (f"The starts trained on a sample of {len(rows):,} of {shape.rows:,} rows",)
        if settings.full_passes:
            precondition = _inverse_curvature(problem, parameters, rows)
            del rows
            parameters, passes = yield from _train_on_all(problem, parameters, precondition)
            notes = (f"{notes[0]}; the best then took {passes} passes over all rows",)
    return Perceptron(
        names=shape.names,
        dropped=why_dropped(shape.names, moments.spread, np.flatnonzero(moments.spread)),
        notes=tuple(f"{note}." for note in notes),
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
    network, settings = problem.network, problem.settings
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
    best, errors = parameters.copy(), np.full(settings.starts, np.inf)
    epochs, alive = np.zeros(settings.starts, int), np.arange(settings.starts)
    momentum, power = np.zeros_like(parameters), np.zeros_like(parameters)
    rate, steps, stalled, cuts = settings.learning_rate, 0, 0, 0
    for epoch in range(1, settings.max_epochs + 1):
        order = random.permutation(max(len(batches), _STEPS_AN_EPOCH)) % len(batches)
        averaged = np.zeros_like(parameters)  # An epoch's mean weights lack the batches' noise.
        for inputs, y, weight in (batches[each] for each in order):
            signals = network.forward(parameters, inputs)
            pull = problem.loss(signals[-1][:, 0], y)[1] * (weight / batch_weight)
            gradient = network.gradient(parameters, signals, pull) + decay * parameters
            steps += 1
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
        best[alive[better]], errors[alive[better]] = averaged[better], error[better]
        epochs[alive] = epoch
        if stalled >= settings.patience:
            rate, stalled, cuts = rate / 3, 0, cuts + 1
            if cuts == 3:
                break
        if epoch in _HALVING_EPOCHS:
            kept = np.argsort(errors[alive])[: (len(alive) + 1) // 2]
            alive, parameters, momentum, power = (
                each[kept] for each in (alive, parameters, momentum, power)
            )
    return best, errors, epochs


def _inverse_curvature(
    problem: _Problem, parameters: np.ndarray, rows: Block
) -> Callable[[np.ndarray], np.ndarray]:
    if problem.network.size > _CURVATURE_WEIGHTS:
        return partial(np.multiply, 0.1)
    rows = next(rows.slices(_CURVATURE_ROWS))
    curvature = np.zeros((problem.network.size,) * 2)
    for inputs, y, weight in map(problem.arrays, rows.slices(4096)):
        bend = problem.loss(problem.network.output(parameters, inputs), y)[2]
        jacobian = problem.network.jacobian(parameters, inputs) * np.sqrt(weight * bend)
        curvature += jacobian @ jacobian.T
    # Directions that the sample barely sees must not get long steps.
    damping = max(1e-3, len(curvature) / len(rows) / 20)
    damped = curvature / rows.weight.sum() + damping * np.eye(len(curvature))
    return partial(cho_solve, cho_factor(damped))


def _train_on_all(
    problem: _Problem, start: np.ndarray, precondition: Callable[[np.ndarray], np.ndarray]
) -> Fit[tuple[np.ndarray, int]]:
    decay = problem.network.decayed()[0] * problem.settings.weight_decay

    def measure(point: np.ndarray) -> Fit[tuple[float, np.ndarray, float]]:
        parameters = point[None].astype(np.float32)
        gradient, (loss, weight, held_out) = yield from total(problem.sums, parameters)
        return (loss + decay @ point**2 / 2) / weight, (gradient + decay * point) / weight, held_out

    point = start[0].astype(float)
    loss, gradient, least_held_out = yield from measure(point)
    best, length, passes, stalled = point, 1.0, 1, 0
    history: list[tuple[np.ndarray, np.ndarray]] = []
    while passes < problem.settings.full_passes and stalled < 2:
        trial = point - length * _lbfgs_direction(gradient, history, precondition)
        trial_loss, trial_gradient, held_out = yield from measure(trial)
        passes += 1
        if trial_loss < loss:  # A step that was only too long says nothing of overfitting.
            stalled = 0 if held_out < least_held_out * (1 - 1e-4) else stalled + 1
        if held_out < least_held_out:
            best, least_held_out = trial, held_out
        if (trial - point) @ (trial_gradient - gradient) > 0:
            history.append((trial - point, trial_gradient - gradient))
        if trial_loss < loss:
            point, loss, gradient, length = trial, trial_loss, trial_gradient, min(2 * length, 1)
        else:
            fall = (
                point - trial
            ) @ gradient  # To the bottom of the parabola through what is known.
            length *= np.clip(fall / (2 * (trial_loss - loss + fall) + 1e-300), 0.05, 0.5)
    return best[None].astype(np.float32), passes


def _lbfgs_direction(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, np.ndarray]],
    precondition: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    if not history:
        return precondition(gradient)
    move, change = history[-1]
    along = move @ gradient / (move @ change)
    earlier = _lbfgs_direction(gradient - along * change, history[:-1], precondition)
    return earlier + move * (along - change @ earlier / (move @ change))
