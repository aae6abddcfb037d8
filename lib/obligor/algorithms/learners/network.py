"""The arithmetic of a small dense network, for several starts at once.

Parameters are one float32 array of starts by weights. Inputs are columns by rows.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from obligor.core.stored import stored


class Layer(NamedTuple):
    """Starts by units by inputs, and starts by units by 1."""

    weights: np.ndarray
    biases: np.ndarray


@stored("network")
@dataclass(frozen=True)
class Network:
    sizes: tuple[int, ...]
    """Inputs, each hidden layer, then 1."""
    activation: str

    @property
    def size(self) -> int:
        return sum(units * (inputs + 1) for inputs, units in pairwise(self.sizes))

    def layers(self, parameters: np.ndarray) -> list[Layer]:
        """Views of each layer's weights and biases."""
        layers = []
        first = 0
        for inputs, units in pairwise(self.sizes):
            layer = parameters[:, first : first + units * (inputs + 1)]
            layer = layer.reshape(len(parameters), units, inputs + 1)
            layers.append(Layer(layer[:, :, :-1], layer[:, :, -1:]))
            first += units * (inputs + 1)
        return layers

    def random_starts(self, starts: int, random: np.random.Generator) -> np.ndarray:
        parameters = np.zeros((starts, self.size), np.float32)
        for weights, _ in self.layers(parameters):
            _, units, inputs = weights.shape
            weights[:] = random.normal(0, (units + inputs) ** -0.5, weights.shape)
        return parameters

    def decayed(self) -> np.ndarray:
        """1 for a weight and 0 for a bias."""
        mask = np.zeros((1, self.size), np.float32)
        for weights, _ in self.layers(mask):
            weights[:] = 1
        return mask

    def forward(self, parameters: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs and each layer's outputs."""
        signals = [inputs]
        for depth, (weights, biases) in enumerate(self.layers(parameters), 2):
            signal = weights @ signals[-1]
            signal += biases
            if depth < len(self.sizes) and self.activation == "tanh":
                np.tanh(signal, out=signal)
            elif depth < len(self.sizes):
                np.maximum(signal, 0, out=signal)
            signals.append(signal)
        return signals

    def output(self, parameters: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.forward(parameters, inputs)[-1][:, 0]

    def _backward(
        self, parameters: np.ndarray, signals: list[np.ndarray], delta: np.ndarray
    ) -> list[np.ndarray]:
        """Each layer's derivative for each row, given the derivative at the output."""
        deltas = [delta[:, None, :]]
        for layer, signal in zip(self.layers(parameters)[:0:-1], signals[-2:0:-1], strict=True):
            into = layer.weights.transpose(0, 2, 1)
            earlier = into * deltas[0] if into.shape[2] == 1 else into @ deltas[0]
            earlier *= 1 - signal * signal if self.activation == "tanh" else signal > 0
            deltas.insert(0, earlier)
        return deltas

    def gradient(
        self, parameters: np.ndarray, signals: list[np.ndarray], delta: np.ndarray
    ) -> np.ndarray:
        gradient = np.empty_like(parameters)
        deltas = self._backward(parameters, signals, delta)
        for layer, delta, signal in zip(self.layers(gradient), deltas, signals, strict=False):
            layer.weights[:] = delta @ signal.swapaxes(-1, -2)
            layer.biases[:] = delta.sum(axis=2, keepdims=True)
        return gradient

    def input_gradient(self, parameters: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Inputs by rows: how one start's output moves with each input."""
        signals = self.forward(parameters, inputs)
        deltas = self._backward(parameters, signals, np.ones((1, inputs.shape[1])))
        return self.layers(parameters)[0].weights[0].T @ deltas[0][0]

    def jacobian(self, parameters: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Weights by rows: how one start's output moves with each weight."""
        signals = self.forward(parameters, inputs)
        ones = np.ones((1, inputs.shape[1]), np.float32)
        parts = []
        for delta, signal in zip(self._backward(parameters, signals, ones), signals, strict=False):
            with_bias = np.vstack([signal.reshape(signal.shape[-2:]), ones])
            parts.append((delta[0][:, None, :] * with_bias).reshape(-1, inputs.shape[1]))
        return np.vstack(parts)
