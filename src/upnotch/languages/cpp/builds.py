"""The compilers and build systems of C and C++, and the usual commands for CMake and make.

upnotch uses this to tell which parts of a measured command compile, and to build what the command needs. A *product* is
a file that git lacks and that a build may make. `product.top` is the first part of its path.
"""

import re
import shlex

from upnotch.languages.build_tools import RUNNING_GOAL, BuildTools, Compiler, Product
from upnotch.languages.source_files import Trait

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def _recipe(product: Product) -> str:
    """Return the command that makes the product, or an empty string if there is no CMakeLists.txt or Makefile.

    Where there are both, CMake is chosen only for a product in a folder with `build` in its name.
    """
    has_makefile = product.has_manifest(*_MAKEFILES)
    if product.has_manifest("CMakeLists.txt") and ("build" in product.top or not has_makefile):
        folder = shlex.quote(_cmake_folder(product))
        return f"cmake -S . -B {folder} -DCMAKE_BUILD_TYPE=Release && cmake --build {folder}"
    if not has_makefile:
        return ""
    # A plain `make` builds only the first target, which may be another.
    rule = re.compile(rf"(?m)^(\S+ +)*{re.escape(str(product.path))}( +[^\s=:]+)* *:(?!=)")
    makefile = next(product.in_folder(name) for name in _MAKEFILES if product.has_manifest(name))
    has_rule = product.path.name and rule.search(makefile.read_text(errors="replace"))
    return shlex.join(["make", str(product.path)]) if has_rule else "make"


def _cmake_folder(product: Product) -> str:
    """Return the folder in which CMake has to build for the product to appear at its path."""
    if "build" in product.top:
        return product.top
    is_beside_the_source = len(product.path.parts) == 1
    return "." if is_beside_the_source else "build"


BUILD_TOOLS = BuildTools(
    compilers=(
        Compiler(
            Trait.COMPILED,
            is_incremental=True,
            builds="g?make|ninja",
            # This matches `make -s run`, and not `make -C bench`, where the word names a folder.
            builds_and_runs=rf"(g?make|ninja)( \S+)*(?<! -[Cf]) (?!-){RUNNING_GOAL}",
        ),
        Compiler(Trait.BUILT_LIKE_C, is_incremental=True, builds="cmake|configure|meson (setup|compile)"),
        Compiler(Trait.COMPILED, is_incremental=False, builds=r"(gcc|g\+\+|cc|c\+\+|clang(\+\+)?)(-\d+)?|nvcc"),
    ),
    dependency_trackers=("cmake", "meson", "ninja"),
    wrapper_scripts=("configure",),
    recipe=_recipe,
)
