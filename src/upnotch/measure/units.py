"""Converts between the units in which tools print a number."""

_TIMES = {
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1.0),
    **dict.fromkeys(("us", "µs", "μs", "usec", "usecs", "microseconds"), 1e3),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), 1e6),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1e9),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 6e10),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3.6e12),
}
_BYTES = dict.fromkeys(("b", "byte", "bytes"), 1.0)
_BINARY_BYTES = {f"{letter}ib": 1024.0**power for power, letter in enumerate("kmgt", 1)}
_SIZES = _BYTES | _BINARY_BYTES | {f"{letter}b": 1000.0**power for power, letter in enumerate("kmgt", 1)}
# A tool that writes a capital K, as du, ls and wrk do, counts in steps of 1024.
_SIZES_BESIDE_CAPITAL_K = _BYTES | {
    spelling: size for unit, size in _BINARY_BYTES.items() for spelling in (unit, f"{unit[0]}b", unit[0])
}
# A small k is a thousand, as in "900k" beside "1.2M".
_COUNTS = {"k": 1e3, "m": 1e6, "g": 1e9}
# These words scale a number, but it is not known by how much of what.
_MULTIPLES = ("k", "m", "g", "t", "thousand", "million", "billion", "days")
_PREFIXES = "kmgtnuµμ"


def family(unit: str) -> list[str]:
    """Return the units that a tool may print in the place of this one, the longest first."""
    tables = (table for table in (_TIMES, _SIZES_BESIDE_CAPITAL_K) if unit.lower() in table)
    return sorted({other for table in tables for other in table}, key=len, reverse=True)


def factor_between(given: str, wanted: str) -> float | None:
    """Return what turns a number in the `given` unit into one in the `wanted` unit, or None if that is not known."""
    if given.lower() == wanted.lower():
        return 1.0
    for table in _tables(given, wanted):
        if given.lower() in table and wanted.lower() in table:
            return table[given.lower()] / table[wanted.lower()]
    given, wanted = given.lower(), wanted.lower()
    return None if _may_scale(given) or _may_scale(wanted) or _differ_by_prefix(given, wanted) else 1.0


def _tables(*both: str) -> list[dict[str, float]]:
    if {"K", "KB"} & set(both) or set(both) <= {"M", "G", "T"}:
        # `ls -h` prints a size below 1K with no unit.
        return [_SIZES_BESIDE_CAPITAL_K | {"": 1.0}] if "K" in both else [_SIZES_BESIDE_CAPITAL_K]
    # A capital M is never a minute.
    return [_SIZES, _COUNTS] if "M" in both else [_TIMES, _SIZES]


def _may_scale(word: str) -> bool:
    """Whether the word after a number may change its amount, as "k", "MB" or "ops/s" do and "items" does not."""
    return word in _MULTIPLES or "/" in word or word in _TIMES or word in _SIZES


def _differ_by_prefix(given: str, wanted: str) -> bool:
    """Whether two words are one unit at two scales, as "kops" and "mops" are."""
    stems = [{word, word[1:]} if word[:1] in _PREFIXES else {word} for word in (given, wanted)]
    return bool(stems[0] & stems[1] - {""})
