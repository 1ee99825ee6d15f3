"""Seeds, and the choice of benchmarks by pattern."""

import re
import secrets
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath


def fresh_seed() -> int:
    # Always ten digits, and small enough for any language's 32-bit generator.
    return 10**9 + secrets.randbelow(2**31 - 10**9)


def matching(ids: Mapping[str, str], patterns: Sequence[str]) -> list[str]:
    """The names that a pattern matches: by name or id, with or without parameters, or by file.

    The last pattern that matches decides, and one that starts with `!` leaves out.
    """

    def is_chosen(name: str, test: str) -> bool:
        file, _, own = test.partition("::")
        # asv's way to write it, and then the function alone.
        whole = (name, test, name.removeprefix("test_"), f"{PurePosixPath(file).stem}.{own}")
        forms = {
            *whole,
            *(form.partition("[")[0] for form in whole),
            file,
            re.split(r"::|\.", own.partition("[")[0])[-1],
        }
        for written in reversed(patterns):
            pattern = written.removeprefix("!")
            if pattern in forms or (set("*?[") & set(pattern) and any(fnmatchcase(form, pattern) for form in forms)):
                return pattern == written
        return bool(patterns) and patterns[0].startswith("!")

    return [name for name, test in ids.items() if is_chosen(name, test)]
