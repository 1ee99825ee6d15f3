"""What the name of a file, a folder or a function says about its role.

A name is only one piece of evidence, which `sorting` weighs against the rest. Each pattern here matches one whole word,
so "eval" is found in `run_eval.py` and `runEval.js`, and not in `retrieval.py`.
"""

import posixpath
import re

# These words name what scores a result.
_JUDGE = re.compile(
    r"eval(s|uat(e|ion|ions|or|ors))?|scor(e|es|er|ers|ing)|grad(e|er|ers|ing)|judges?|referee|metrics?|measure(ment)?s?"
    r"|bench(es|marks?|marking)?|harness|verif(y|ier)|checks?|checker|rubrics?|oracle|backtest(er)?|prepare|workloads?"
    r"|autoresearch|tests?|holdout"
)
# A script that is named for doing this to the work, as `validate_model.py` is, is not the work.
_EXAMINES = re.compile(r"(?:validate|compare|profile|assess)[_-](?=[a-z])", re.IGNORECASE)
# These words name what a result is scored on.
_CASES = re.compile(
    r"cases?|testcases?|data|datasets?|fixtures?|expected|gold(en)?|labels?|answers?|truth|references?|corpus|questions?"
    r"|val|valid|validation|inputs?|instances?|problems?|tasks?|snapshots?|queries|qrels|targets?"
)
# These words name a judge's helper as often as a part of the work.
_HELPER = re.compile(
    r"utils?|helpers?|common|constants|validat(e|or)|simulat(or|ion)|env|environment|loaders?|client|llm|api"
)
_WORK = re.compile(
    r"train(er|ing)?|fit|finetune|models?|solv(e|er)|solutions?|strateg(y|ies)|polic(y|ies)|agent|optimi[sz]e|algo(rithm)?|program"
    r"|heuristics?|candidate|submissions?|prompt|system|skill|instructions?|templates?|(h|hyper)?params|hyperparameters"
    r"|weights|features?|predict(or)?|classif(y|ier)|query|tour|schedule|kernel|impl"
)
# A function or a constant with one of these words in its name computes a score, or holds what is scored.
_SCORING = re.compile(r"accuracy|f1|auc|rmse|bleu|rouge|perplexity|bpb|correct|budget|val|validation")
_DATA_SUFFIXES = (
    *(".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".arrow", ".npy", ".npz", ".h5", ".sqlite", ".db", ".gz"),
    *(".zip", ".bin", ".dat", ".in", ".out", ".ans", ".snap", ".golden", ".expected"),
)
# These files are written for people and agents, and no command's number depends on them.
_DOCUMENT = re.compile(
    r"(readme|licen[cs]e|changelog|contributing|notice|agents|claude|program|autoresearch)(\.(md|rst|txt))?|upnotch\.toml"
)
# This matches a text that starts with a label for a value, as in `f"accuracy: {share}"`.
_PRINTED_LABEL = re.compile(r"""["'`](?:METRIC )?(\w+)[:=] *["'{%$\d]""")
_WORD = re.compile(r"f1|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _has(pattern: re.Pattern[str], name: str) -> bool:
    return any(pattern.fullmatch(word.lower()) for word in _WORD.findall(name))


def stem(path: str) -> str:
    """Return the name of a file without its suffix, or that of a folder."""
    return posixpath.splitext(posixpath.basename(path.rstrip("/")))[0]


def says_judge(path: str) -> bool:
    # As one word of several, as in `perf_kernel.py`, "perf" may as well name the work.
    return _has(_JUDGE, stem(path)) or stem(path) in ("perf", "performance") or bool(_EXAMINES.match(stem(path)))


def says_work(path: str) -> bool:
    """Whether the name is that of something to improve. `judge_prompt.md` and `train.csv` are not."""
    return _has(_WORK, stem(path)) and not says_judge(path) and not says_data(path)


def says_data(path: str) -> bool:
    return _has(_CASES, stem(path)) or path.lower().endswith(_DATA_SUFFIXES)


def says_helper(path: str) -> bool:
    return _has(_HELPER, stem(path))


def says_scoring(identifier: str) -> bool:
    """Whether a function or a constant of this name has to do with scoring."""
    return any(_has(pattern, identifier) for pattern in (_JUDGE, _SCORING)) or identifier.lower() in (
        "cases",
        "expected",
    )


def is_made_by_hand(path: str) -> bool:
    """Whether the path is that of cases or of a prompt, and so of nothing that a run has left behind."""
    return _has(_CASES, path) or (says_work(path) and path.endswith((".md", ".txt")))


def printed_labels(code: str) -> list[str]:
    """Return the names under which some code seems to print values."""
    return _PRINTED_LABEL.findall(code)


def is_tools_config(path: str) -> bool:
    """Whether the file sets up a tool, as `.pylintrc` and `oxlint.config.ts` do."""
    return posixpath.basename(path).startswith(".") or stem(path).endswith(".config")


def is_document(path: str) -> bool:
    return bool(_DOCUMENT.fullmatch(posixpath.basename(path).lower()))
