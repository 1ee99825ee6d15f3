"""Seeds, and the choice of benchmarks by pattern."""

import secrets
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase


def fresh_seed() -> int:
    # Always ten digits, and small enough for any language's 32-bit generator.
    return 10**9 + secrets.randbelow(2**31 - 10**9)


def matching(ids: Mapping[str, str], patterns: Sequence[str]) -> list[str]:
    """The names that a pattern matches: by name or id, with or without parameters, or by file."""

    def matches(name: str, test: str) -> bool:
        forms = (name, test, name.partition("[")[0], test.partition("[")[0], test.partition("::")[0])
        return any(
            form == pattern or fnmatchcase(form, pattern)
            for form in (*forms, name.removeprefix("test_"))
            for pattern in patterns
        )

    return [name for name, test in ids.items() if matches(name, test)]
