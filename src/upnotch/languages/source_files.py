"""Tells source files, and what a build has made of them, by their names and contents."""

import os
from pathlib import Path

from upnotch.repo.patterns import Patterns

HEADERS = (".h", ".hh", ".hpp", ".cuh")
NATIVE_SOURCE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".pyx", ".zig", ".hs", ".swift", *HEADERS)
JVM_SOURCE = (".java", ".kt", ".scala")
WEB_SOURCE = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts", ".cts")
COMPILED_SOURCE = (*NATIVE_SOURCE, *JVM_SOURCE, ".rs", ".go", ".cs", ".ts", ".tsx")
PROGRAM_SOURCE = (*COMPILED_SOURCE, *WEB_SOURCE, ".py", ".rb", ".pl", ".php", ".lua", ".jl")
# Where projects in any language keep their tests and benchmarks.
TEST_FOLDERS = (
    "tests/",
    "test/",
    "testdata/",
    "test_data/",
    "/testing/",
    "/spec/",
    "benchmarks/",
    "benchmark/",
    "bench/",
)
# Where builds put their products, as a rule.
FOLDERS = Patterns(["dist/", "build/", "target/", "out/", "lib/", "bin/", "obj/", "esm/", "cjs/", ".gradle/"])
# ELF, Mach-O (two kinds), a Java class, an archive of objects and WebAssembly.
_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>", b"\0asm")


def is_compiled(file: Path) -> bool:
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:
        return file.suffix == ".jar" or opened.read(8).startswith(_MAGIC)


def looks_built(root: Path, path: str) -> bool:
    """Whether an untracked file is code that a build has made."""
    is_code = path.endswith((*WEB_SOURCE, ".wasm")) and path in FOLDERS
    return is_code or is_compiled(root / path)
