"""The data, the time budget and the evaluation. Do not modify this file."""

import time
from pathlib import Path

import numpy as np

# Training may take this many seconds of CPU time, by `time.process_time`. A busy machine hardly changes that.
TIME_BUDGET = 2.0
# The model is shown this many characters, and predicts the next.
CONTEXT = 16
# The printable characters of ASCII are numbered from 0.
VOCABULARY = 95
EVALUATED = 8000


def load(split):
    """Return the text of "train" or "val", as an array of the characters' numbers."""
    text = (Path(__file__).parent / "data" / f"{split}.txt").read_bytes()
    return np.frombuffer(text, dtype=np.uint8).astype(np.int64) - 32


def evaluate_bpb(predict):
    """Return the validation text's bits per byte. `predict` maps (n, CONTEXT) numbers to (n, VOCABULARY) logits."""
    # The half second is for starting Python and numpy.
    if time.process_time() > TIME_BUDGET + 0.5:
        raise RuntimeError(f"Training took too long: the process has used {time.process_time():.2f} s of CPU time.")
    text = load("val")
    ends = np.random.default_rng(0).choice(np.arange(CONTEXT, len(text)), EVALUATED, replace=False)
    logits = np.asarray(predict(text[ends[:, None] + np.arange(-CONTEXT, 0)]), dtype=np.float64)
    logits -= logits.max(axis=1, keepdims=True)
    nats = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(EVALUATED), text[ends]]
    return float(nats.mean() / np.log(2))
