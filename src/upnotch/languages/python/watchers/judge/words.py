"""What the names in a project say about its data and its functions. They decide where the events alone cannot."""

import re

_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])")

HELD_OUT = r"val|valid|validation|test|tests|testing|testset|eval|evals|evaluation|dev|hold|holdout|held|heldout|hidden"
ANSWERS = r"labels?|answers?|gold|golden|expected|truth|true|targets?|secret|cases|solutions|references?"
TRAINING = r"train|training|trainset"
# The work may well want the same tables and settings as the judge.
SHARED = (
    r"vocab\w*|tokenizer|bytes|class|classes|names|categories|alphabet|chars|stop\w*|[si]to[si]|\w+2\w+|to|config|cfg"
    r"|settings|mean|std|device|schema|meta|special|choices|allowed|examples|prompt|template|weights|model|cache"
    r"|env|toml|ini|pem|md|log"
)
SCORING = r"eval\w*|scor\w+|judge|metrics?|loss|acc|accuracy|measure|test|valid\w*|bench\w*|check|grade|cost|error|run"
# An argument with such a name chooses the data, or says how much of it is used.
CHOOSES_DATA = r"split|subset|fold|part|partition|phase|mode|dataset|data|path|file|filename|shard|seed|train|training"
AMOUNT = r"cases|samples|examples|batches|items|rows|questions|episodes|trials|games|repeats|frac|fraction|seed|fold"
# An argument with such a name never chooses the data.
INCIDENTAL = r"device|dtype|reduction|encoding|format|level|msg|message|desc|text|tag|prefix|sep|batch|workers"


def says(name: str, *patterns: str) -> bool:
    """Whether a word of the name, such as "val" in "X_val" or in "data/val.bin", matches one of the patterns."""
    words = re.findall(r"[a-z]+(?:2[a-z]+)?", _CAMEL_CASE_JOINT.sub(" ", name).lower())
    return any(re.fullmatch(pattern, word) for pattern in patterns for word in words)


def is_secret(name: str) -> bool:
    """Whether the name is plainly one of the judge's cases or their answers."""
    if says(name, TRAINING):
        return False
    # "LABELS" may be the answers, while "LABEL_NAMES" are the classes.
    return says(name, HELD_OUT, ANSWERS) and not says(name, r"names|classes|to|\w+2\w+|config|cfg|settings")


def is_free(name: str) -> bool:
    """Whether the name is plainly one of the training data, or of something that the work shares with the judge."""
    return not is_secret(name) and says(name, TRAINING, SHARED)
