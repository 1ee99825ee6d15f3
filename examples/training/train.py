"""A small network, trained by stochastic gradient descent. This is the file to improve."""

import math

HIDDEN = 8
LEARNING_RATE = 0.00002


class Model:
    def __init__(self, inputs, dice):
        self.hidden = [[dice.gauss(0, 1) for _ in range(inputs + 1)] for _ in range(HIDDEN)]
        self.output = [0.0] * (HIDDEN + 1)

    def _activations(self, point):
        return [math.tanh(sum(w * x for w, x in zip(row, (*point, 1), strict=True))) for row in self.hidden] + [1]

    def predict(self, point):
        return sum(w * a for w, a in zip(self.output, self._activations(point), strict=True))

    def learn(self, point, wanted):
        activations = self._activations(point)
        step = LEARNING_RATE * (wanted - sum(w * a for w, a in zip(self.output, activations, strict=True)))
        for row, weight, activation in zip(self.hidden, self.output, activations, strict=False):
            for n, x in enumerate((*point, 1)):
                row[n] += step * weight * (1 - activation**2) * x
        self.output = [w + step * a for w, a in zip(self.output, activations, strict=True)]
