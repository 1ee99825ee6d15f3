"""Shares out the budget for derived cases among the recorded functions, and puts their cases in order."""

from collections.abc import Container, Iterable, Mapping, Sequence

from upnotch.oracle.cases import Case

# A function that a benchmark calls is likely to be changed, so its share of the budget is multiplied by this.
_MEASURED_WEIGHT = 3
# The share of a function that the diff names is multiplied by this.
_NAMED_IN_DIFF_WEIGHT = 8
# The functions that the diff changes, and those that reach them, together get at least this share.
_LEAST_NEAR_SHARE = 0.75
# Among those, each call on the way to the change divides a function's weight by this, up to `_FARTHEST` times.
_DIVISOR_PER_CALL = 4
_FARTHEST = 2


def weights(
    functions: Iterable[str], measured: Container[str], diff: str, distances: Mapping[str, int]
) -> dict[str, float]:
    """Return each function's weight. `distances` has the number of calls to changed code, where it gets there."""
    plain = {name: _plain_weight(name, name in measured, diff) for name in functions}
    near = {name: plain[name] / _DIVISOR_PER_CALL ** min(calls, _FARTHEST) for name, calls in distances.items()}
    far_weight = sum(weight for name, weight in plain.items() if name not in near)
    near_weight = max(sum(plain[name] for name in near), far_weight * _LEAST_NEAR_SHARE / (1 - _LEAST_NEAR_SHARE))
    factor = near_weight / (sum(near.values()) or 1)
    return plain | {name: weight * factor for name, weight in near.items()}


def _plain_weight(function: str, is_measured: bool, diff: str) -> float:
    weight = _MEASURED_WEIGHT if is_measured else 1
    return weight * _NAMED_IN_DIFF_WEIGHT if is_named_in(function, diff) else weight


def is_named_in(function: str, diff: str) -> bool:
    _owner, _, bare_name = function.replace("::", ".").rpartition(".")
    # A public function often leaves its work to a private one of the same name in another case.
    return f"{bare_name}(".lower() in diff.lower()


def in_turns(groups: Iterable[Sequence[Case]]) -> list[Case]:
    """Mix the groups evenly, so that wherever time runs out each has had its share."""
    places = [(index / len(cases), case) for cases in groups for index, case in enumerate(cases)]
    return [case for _, case in sorted(places, key=lambda entry: entry[0])]
