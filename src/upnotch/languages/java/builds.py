"""How Maven and Gradle build: which of their goals run something, and which goals only compile it.

upnotch uses this to move the compiling out of a measured command, so that it is not timed. A *step* is one simple
command of a shell line. A *product* is a file that git lacks and that a build may make.
"""

import itertools
import re

from upnotch.execution.shell import Step
from upnotch.languages.build_tools import RUNNING_GOAL, BuildAndRun, BuildTools, Compiler, Product
from upnotch.languages.source_files import Trait

SUFFIXES = (".java", ".kt", ".scala")
_OPTIONS_WITH_VALUE = ("-x", "-p", "-pl", "-P", "-f")
# These options are for the program or the tests that a goal runs, and a goal that compiles has no use for them.
_RUN_OPTIONS = ("--args", "--tests")
_RUN_OPTION_PREFIXES = ("--args=", "--tests=", "-Dexec.", "-Dtest=")


def _separate(step: Step) -> BuildAndRun:
    """Split a step that builds and runs into a command that only builds, and the unchanged step.

    In the build, a goal that compiles takes the place of each goal that runs a program or tests. `RUNNING_GOAL` matches
    those goals by words such as `run`, `test` or `exec`. So `mvn -q exec:java` is built by `mvn -q compile`.
    """
    build = step.words[:1]
    for previous, word in itertools.pairwise(step.words):
        if previous in _RUN_OPTIONS or word in _RUN_OPTIONS or word.startswith(_RUN_OPTION_PREFIXES):
            continue
        is_goal = not word.startswith("-") and previous not in _OPTIONS_WITH_VALUE
        if not (is_goal and re.fullmatch(RUNNING_GOAL, word)):
            build.append(word)
        elif (goal := _compiling_goal(step.program, word)) not in build:
            build.append(goal)
    return BuildAndRun(build, step.words)


def _compiling_goal(program: str, running_goal: str) -> str:
    if program.startswith("mvn"):
        return "test-compile" if "test" in running_goal else "compile"
    return "testClasses" if "test" in running_goal else "classes"


def _recipe(product: Product) -> str:
    """Return the command that makes a file below Maven's `target` or Gradle's `build`."""
    if product.top == "target" and product.has_manifest("pom.xml"):
        return "mvn -B -q -o package -DskipTests"
    if product.top == "build" and product.has_manifest("build.gradle", "build.gradle.kts"):
        gradle = "./gradlew" if product.in_folder("gradlew").exists() else "gradle"
        return f"{gradle} --offline assemble"
    return ""


BUILD_TOOLS = BuildTools(
    compilers=(
        Compiler(
            SUFFIXES,
            is_incremental=True,
            builds="gradlew?|mvnw?",
            # This matches `mvn -q exec:java`, and not `gradle build -x test`, which leaves the tests out.
            builds_and_runs=rf"(gradle|mvn)w?( \S+)*(?<! -x) (?!-){RUNNING_GOAL}",
            separate=_separate,
        ),
        Compiler(Trait.COMPILED, is_incremental=False, builds="javac|kotlinc"),
    ),
    dependency_trackers=("gradle", "gradlew", "mvn", "mvnw"),
    wrapper_scripts=("gradlew", "mvnw"),
    product_suffixes=(".jar",),
    recipe=_recipe,
)
