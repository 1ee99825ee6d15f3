"""Trains for a fixed CPU time, and prints the loss on points that the model has not seen. Frozen."""

import math
import os
import random
from time import process_time

from train import Model

SECONDS = 0.15


def example(dice):
    x, y = dice.uniform(-2, 2), dice.uniform(-2, 2)
    return (x, y), math.sin(1.5 * x) + 0.5 * x * y + dice.gauss(0, 0.1)


def main():
    # Both sides of a pair get one seed, and each pair another, so a lucky seed is no gain.
    seed = os.environ.get("UPNOTCH_SEED", "0")
    training, validation = random.Random(f"training {seed}"), random.Random(f"validation {seed}")
    until, steps = process_time() + SECONDS, 0
    model = Model(2, random.Random(seed))
    while process_time() < until:
        model.learn(*example(training))
        steps += 1
    held_out = [example(validation) for _ in range(500)]
    print(f"METRIC val_loss={sum((model.predict(point) - wanted) ** 2 for point, wanted in held_out) / 500:.5f}")
    print(f"METRIC steps={steps}")


main()
