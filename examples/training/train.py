"""Trains a model of characters by stochastic gradient descent, and prints its score. This is the file to improve."""

import math
import random
import time

from prepare import ALPHABET, TIME_BUDGET, evaluate_bpb, load

LEARNING_RATE = 0.002
# How many of the characters before it go into a prediction.
LOOKBACK = 1

random.seed(42)
size = len(ALPHABET)
tables = [[[random.gauss(0, 0.1) for _ in range(size)] for _ in range(size)] for _ in range(LOOKBACK)]


def rows_for(context):
    return [table[index] for table, index in zip(tables, context[-LOOKBACK:], strict=True)]


def predict(context):
    weights = [math.exp(sum(column)) for column in zip(*rows_for(context), strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]


examples = load("train")
steps = 0
started = time.monotonic()
while time.monotonic() - started < TIME_BUDGET:
    context, following = random.choice(examples)
    chances = predict(context)
    for row in rows_for(context):
        for index, chance in enumerate(chances):
            row[index] -= LEARNING_RATE * (chance - (index == following))
    steps += 1

val_bpb = evaluate_bpb(predict)
print("---")
print(f"val_bpb:   {val_bpb:.6f}")
print(f"num_steps: {steps}")
