"""Trains a small network to predict the next character, and prints its score."""

import time

import numpy as np
from prepare import TIME_BUDGET, VOCABULARY, evaluate_bpb, load

LOOKBACK = 4
EMBEDDING = 8
HIDDEN = 64
BATCH = 32
LEARNING_RATE = 0.05

random = np.random.default_rng(42)
table = random.normal(0, 0.1, (VOCABULARY, EMBEDDING))
inner = random.normal(0, 0.1, (LOOKBACK * EMBEDDING, HIDDEN))
outer = random.normal(0, 0.1, (HIDDEN, VOCABULARY))


def forward(contexts):
    embedded = table[contexts[:, -LOOKBACK:]].reshape(len(contexts), -1)
    hidden = np.tanh(embedded @ inner)
    return embedded, hidden, hidden @ outer


def predict(contexts):
    return forward(contexts)[2]


text = load("train")
steps = 0
started = time.process_time()
while time.process_time() - started < TIME_BUDGET:
    ends = random.integers(LOOKBACK, len(text), BATCH)
    contexts = text[ends[:, None] + np.arange(-LOOKBACK, 0)]
    embedded, hidden, logits = forward(contexts)
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    loss = -np.log2(chances[np.arange(BATCH), text[ends]]).mean()
    chances[np.arange(BATCH), text[ends]] -= 1
    d_logits = chances / BATCH
    d_hidden = (d_logits @ outer.T) * (1 - hidden**2)
    d_embedded = (d_hidden @ inner.T).reshape(BATCH, LOOKBACK, EMBEDDING)
    outer -= LEARNING_RATE * hidden.T @ d_logits
    inner -= LEARNING_RATE * embedded.T @ d_hidden
    np.add.at(table, contexts, -LEARNING_RATE * d_embedded)
    steps += 1

print(f"val_bpb:    {evaluate_bpb(predict):.6f}")
print(f"last_batch: {loss:.4f}")
print(f"num_steps:  {steps}")
