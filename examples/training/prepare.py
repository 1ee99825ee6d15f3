"""The data, the time budget and the evaluation. Do not modify this file."""

import math
import random

# The seconds that a training run may take.
TIME_BUDGET = 0.25
# The model sees this many characters, and predicts the next.
CONTEXT = 3
ALPHABET = " .abcdefghijklmnopqrstuvwxyz"

SENTENCES = {"train": 400, "val": 40}
WORDS = (
    ("the", "a", "every", "no"),
    ("quick", "lazy", "brown", "jolly", "vexed", "small"),
    ("fox", "dog", "wizard", "zebra", "sparrow", "judge"),
    ("jumps.", "sleeps.", "quits.", "waltzes.", "hides.", "sings."),
)


def load(split):
    """Return the examples of "train" or "val". Each is the indexes of a context, and that of the next character."""
    dice = random.Random(split)
    text = " ".join(dice.choice(words) for _ in range(SENTENCES[split]) for words in WORDS)
    indexes = [ALPHABET.index(character) for character in text]
    return [(indexes[end - CONTEXT : end], indexes[end]) for end in range(CONTEXT, len(indexes))]


def evaluate_bpb(predict):
    """Return the bits per byte on the validation text. `predict` gives a weight to each character that may follow."""
    examples = load("val")
    bits = 0.0
    for context, following in examples:
        weights = predict(context)
        bits -= math.log2(weights[following] / sum(map(abs, weights)))
    return bits / len(examples)
