"""Makes a recorded case of live arguments, and the arguments of a case."""

import json

from upnotch.languages.python.probes import builder
from upnotch.languages.python.probes.encoder import Encoder


def case(*args, **about):
    encode = Encoder(lambda value: None, lambda kind: False, 10**6)
    step = {
        "f": ["global", [], ["lib", "f"]],
        "args": list(map(encode, args)),
        "kwargs": {},
        "timed": True,
        "name": "f",
    }
    return json.loads(json.dumps([step | about]))


def built(steps):
    return [builder.build(spec, {}) for spec in steps[0]["args"]]
