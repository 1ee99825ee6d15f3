"""How the full name of a method on the JVM leads to its source file, and to a shorter name.

JMH names benchmarks and stack frames by their methods, and upnotch shows them with their files.
"""

import posixpath
from collections.abc import Collection


def source_file(method: str, source_files: Collection[str]) -> str:
    """Return the file of `package.Class.method`, where the class may be inside another. It is empty if none fits."""
    # A nested class is `Outer$Inner` or `Outer.Inner`. Parts are dropped from the end until the rest names a file.
    parts = method.partition("$")[0].split(".")
    while parts:
        ending = "/" + "/".join(parts)
        for file in source_files:
            without_suffix, _ = posixpath.splitext(f"/{file}")
            if without_suffix.endswith(ending):
                return file
        parts.pop()
    return ""


def class_and_method(method: str) -> str:
    """Return `Class.method` for `package.Class.method`."""
    return ".".join(method.split(".")[-2:])
