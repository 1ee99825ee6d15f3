"""Where a Ruby project keeps its sources, its tests and its benchmarks."""

import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from upnotch.languages.layout import folders_above
from upnotch.repo.patterns import Patterns

SUFFIXES = (".rb", ".rake")
TEST_PATTERNS = ("*_test.rb", "test_*.rb", "*_spec.rb")
# This matches `Benchmark.ips do |x|` and `Benchmark.ips_quick(:a)`, except in a comment.
_CALLS_IPS = re.compile(r"^[^#\n]*\bBenchmark\.ips", re.MULTILINE)


def folder_of(path: str, tracked: Collection[str]) -> str:
    """Return the closest folder above a path that has a Gemfile or a gemspec, with a final slash. The root is ""."""
    manifests = (file for file in tracked if file.endswith(("Gemfile", ".gemspec")))
    gem_folders = {posixpath.dirname(file) for file in manifests}
    return next((folder for folder in folders_above(path) if folder.rstrip("/") in gem_folders), "")


def benchmark_files(root: Path, tracked: Iterable[str]) -> list[str]:
    """Return the scripts that call benchmark-ips. A library's own files and its tests are not such scripts."""
    # A path is `in` this object if it matches one of these gitignore patterns.
    no_scripts = Patterns(["lib/", "vendor/", *TEST_PATTERNS])
    scripts = (path for path in tracked if path.endswith(".rb") and path not in no_scripts and (root / path).is_file())
    return [path for path in scripts if _CALLS_IPS.search((root / path).read_text("utf-8", errors="replace"))]
