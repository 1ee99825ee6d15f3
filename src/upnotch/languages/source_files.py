"""How a language describes its source files, and how a compiled file is told from any other.

Shared code asks for files by a `Trait`, such as being compiled, and so need not know any language. The ideas are lists
of hints on making code faster, which `init` puts into program.md, the agent's instructions.
"""

import enum
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from upnotch.repo.patterns import Patterns

# These hints for program.md serve source files that have none of their own.
GENERAL_IDEAS = Path(__file__).with_name("general_ideas.md")
NATIVE_IDEAS = Path(__file__).with_name("native_ideas.md")

# Projects in any language keep their tests and benchmarks in these folders.
TEST_FOLDERS = (
    *("tests/", "test/", "testdata/", "test_data/", "/testing/", "/spec/"),
    *("benchmarks/", "benchmark/", "bench/"),
)
# Builds put their products in these folders, as a rule.
PRODUCT_FOLDERS = Patterns(["dist/", "build/", "target/", "out/", "lib/", "bin/", "obj/", "esm/", "cjs/", ".gradle/"])

# These are the first bytes of ELF, of Mach-O, of a Java class or a universal Mach-O, of an archive and of WebAssembly.
_MAGIC_NUMBERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>", b"\0asm")
_MAGIC_BYTES = max(map(len, _MAGIC_NUMBERS))


class Trait(enum.Enum):
    """What sets some source files apart from those that an interpreter simply runs."""

    # A compiler has to translate the file before it can run.
    COMPILED = enum.auto()
    # A build may join or rewrite such files, and its products have the same suffixes.
    BUNDLED = enum.auto()
    # The file is in a systems language. It becomes a program that stands alone, or a module for an interpreter.
    NATIVE = enum.auto()
    # The build systems of C, such as CMake and Meson, can compile the file.
    BUILT_LIKE_C = enum.auto()
    # Other files include this one, and a Makefile may not know which.
    HEADER = enum.auto()
    # The file only starts or feeds other programs, as a shell script or a query does.
    GLUE = enum.auto()
    # The keyword `unsafe` lifts the language's checks on memory.
    HAS_UNSAFE = enum.auto()


class Sources(NamedTuple):
    """One sort of source file."""

    suffixes: tuple[str, ...]
    traits: Collection[Trait] = ()
    # This Markdown list of hints goes into program.md where most editable files are of this sort.
    ideas: Path = GENERAL_IDEAS


def is_compiled(file: Path) -> bool:
    """Whether the file holds machine code or a virtual machine's bytecode."""
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    if file.suffix == ".jar":
        return True
    with file.open("rb") as opened:
        return opened.read(_MAGIC_BYTES).startswith(_MAGIC_NUMBERS)


def suffixes(sources: Iterable[Sources], traits: Collection[Trait] = ()) -> tuple[str, ...]:
    """Return the suffixes of the sources that have one of these traits, or of all if none is given."""
    chosen = (sort for sort in sources if not traits or any(trait in sort.traits for trait in traits))
    return tuple(suffix for sort in chosen for suffix in sort.suffixes)


def ideas_for(sources: Sequence[Sources], paths: Collection[str]) -> Path:
    """Return the hints that fit most of these files. In a tie, the more general hints win."""
    # `max` returns the first of equal counts, so the two general lists are entered first.
    counts = Counter({GENERAL_IDEAS: 0, NATIVE_IDEAS: 0})
    for sort in reversed(sources):
        counts[sort.ideas] += sum(1 for path in paths if path.endswith(sort.suffixes))
    return max(counts, key=counts.__getitem__)
