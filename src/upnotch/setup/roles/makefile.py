"""Reads which shell lines a call of `make` runs, as far as plain rules and variables show it."""

import re
from collections.abc import Sequence

NAMES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"^(?P<targets>[^\s:=#][^:=\n]*):(?!=)(?P<needs>[^\n;]*);?(?P<recipe>.*(?:\n+\t.*)*)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(\w+)[ \t]*[:?]?=[ \t]*(.*)", re.MULTILINE)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
# A recipe's line may start with marks that tell make to be quiet, or to ignore a failure.
_MARKS = re.compile(r"^[ \t@+-]+", re.MULTILINE)


def recipes(text: str, arguments: Sequence[str]) -> str:
    """Return the recipes of the targets among the arguments, and of those that they need.

    A call with no target only builds, so nothing is returned for it.
    """
    text = text.replace("\\\n", " ")
    values = {"MAKE": "make", **dict(_ASSIGNMENT.findall(text))}
    text = _VARIABLE.sub(lambda variable: values.get(variable[1], variable[0]), text)
    rules = {target: rule for rule in _RULE.finditer(text) for target in rule["targets"].split()}
    wanted = [argument for argument in arguments if argument in rules]
    # The list grows while it is walked.
    for target in wanted:
        wanted += [needed for needed in rules[target]["needs"].split() if needed in rules and needed not in wanted]
    return "\n".join(_MARKS.sub("", rules[target]["recipe"]) for target in reversed(wanted)).replace("$$", "$").strip()
