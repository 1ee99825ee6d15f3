"""Reads Maven's and Gradle's build scripts, to find the commands that build, test and start JMH benchmarks.

`upnotch init` writes these commands into the config. The build and the tests become *gates*, which every change has to
pass. They run in a sandbox with no network. A module is known by its folder, which has a final slash and is empty for
the repository's root.
"""

import posixpath
import re
import shlex
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from upnotch.core.config import Gates
from upnotch.languages.detection import Project
from upnotch.languages.layout import folders_above, inside

_OFFLINE_NOTE = "Builds run offline, with what {cache} holds. If something is missing, run `{command}` once yourself."
_MAVEN_PROFILE = re.compile(r"(?s)<profile>.*?</profile>")
# This finds the name that the shade plugin gives to a jar with all its dependencies.
_SHADED_JAR_NAME = re.compile(r"(?s)maven-shade-plugin(?:(?!</plugin>).)*<finalName>(.*?)</finalName>")
# This matches an element that holds only text, such as `<uberjar.name>benchmarks</uberjar.name>`.
_PLAIN_ELEMENT = re.compile(r"<([\w.-]+)>([^<]*)</\1>")
# This matches the end of a wrapper's download address, such as `/gradle-8.5-bin.zip`.
_GRADLE_DOWNLOAD = re.compile(r"/(?P<release>gradle-[\w.-]+)-(?P<edition>bin|all)\.zip")


class JvmPlan(NamedTuple):
    """How to build, test and measure a module, and what to tell the user about that."""

    # The build runs in this folder, which may be above the module's.
    root: str
    gates: Gates
    # This command starts JMH.
    command: str
    notes: Sequence[str]


def _read(project: Project, path: str) -> str:
    """Return a tracked file's text, and an empty string for any other path."""
    return project.read(path) if path in project.tracked else ""


def maven(project: Project, module: str, benchmark_files: Collection[str]) -> JvmPlan:
    """Return the plan for a Maven module. JMH starts from the module's shaded jar, or else from its class path."""
    pom = _pom(project, module)
    root, profiles = _maven_root(project, module)
    profiles += _needed_profile(pom, "jmh-core")
    profile_options = "".join(f" -P{shlex.quote(name)}" for name in dict.fromkeys(profiles))
    mvn = f"mvn -o -B -q{profile_options}"

    jar = _shaded_jar(pom)
    # Benchmarks that lie among the tests are in no jar.
    if jar and not any("src/test/" in file for file in benchmark_files):
        # Without this option, a jar that was shaded before would be shaded again, and keep its old classes.
        goals = "package -Dmaven.jar.forceCreation"
        command = f"java -jar {shlex.quote(f'{module}target/{jar}.jar')}"
    else:
        goals = "test-compile dependency:build-classpath -Dmdep.outputFile=target/upnotch.classpath"
        target = shlex.quote(f"{module}target")
        class_path = f'{target}/test-classes:{target}/classes:"$(cat {target}/upnotch.classpath)"'
        command = f"java -cp {class_path} org.openjdk.jmh.Main"
    build = f"{mvn} -DskipTests {goals}"
    if module != root:
        build += f" -pl {shlex.quote(_relative(module, root))} -am"
    note = _OFFLINE_NOTE.format(cache="~/.m2", command=inside(root, f"mvn{profile_options} test {goals}"))
    return JvmPlan(root, Gates(build=inside(root, build), test=inside(root, f"{mvn} test")), command, [note])


def _pom(project: Project, folder: str) -> str:
    """Return the text of a folder's pom.xml, without its comments."""
    return re.sub(r"(?s)<!--.*?-->", "", _read(project, f"{folder}pom.xml"))


def _relative(folder: str, above: str) -> str:
    return folder.removeprefix(above).removesuffix("/")


def _maven_root(project: Project, module: str) -> tuple[str, list[str]]:
    """Return the folder of the topmost project that takes in `module`, and the Maven profiles needed for that."""
    root = module
    profiles = []
    for folder in folders_above(module):
        pom = _pom(project, folder)
        entry = rf"<module>\s*(\./)?{re.escape(_relative(root, folder))}/?\s*</module>"
        if re.search(entry, pom):
            root = folder
            profiles += _needed_profile(pom, entry)
    return root, profiles


def _needed_profile(pom: str, pattern: str) -> list[str]:
    """Return the id of the Maven profile that has to be on for the pom to hold `pattern`, as a list of one.

    The list is empty if no profile holds the pattern, or if the pom also holds it outside the profiles.
    """
    matching = [profile for profile in _MAVEN_PROFILE.findall(pom) if re.search(pattern, profile)]
    if not matching or re.search(pattern, _MAVEN_PROFILE.sub("", pom)):
        return []
    return re.findall(r"<id>\s*(.*?)\s*</id>", matching[0])[:1]


def _shaded_jar(pom: str) -> str:
    """Return the name of the module's shaded jar, which holds all its dependencies.

    The name is empty if there is no such jar, or if the name uses a property that this pom does not define.
    """
    declared = _SHADED_JAR_NAME.search(pom)
    if not declared:
        return ""
    properties = dict(_PLAIN_ELEMENT.findall(pom))
    name = re.sub(r"\$\{(.*?)\}", lambda use: properties.get(use[1], use[0]), declared[1].strip())
    return "" if "$" in name else name


def gradle(project: Project, module: str) -> JvmPlan:
    """Return the plan for a Gradle module, whose benchmarks the task `jmhJar` packs into a jar."""
    root = _gradle_root(project, module)
    wrapper_settings = _read(project, f"{root}gradle/wrapper/gradle-wrapper.properties")
    # Each checkout has a GRADLE_USER_HOME of its own, and takes its dependencies from the user's cache, read-only.
    launcher = (
        f"GRADLE_RO_DEP_CACHE=~/.gradle/caches {_gradle_program(wrapper_settings)} --offline --no-daemon -q"
        ' --project-cache-dir "$GRADLE_USER_HOME/project"'
    )
    gates = Gates(build=inside(root, f"{launcher} jmhJar testClasses"), test=inside(root, f"{launcher} test"))
    command = f"java -jar {shlex.quote(posixpath.join(module, 'build/libs'))}/*-jmh.jar"

    usual_program = "./gradlew" if wrapper_settings else "gradle"
    notes = [_OFFLINE_NOTE.format(cache="~/.gradle", command=inside(root, f"{usual_program} jmhJar test"))]
    script = _read(project, f"{module}build.gradle") + _read(project, f"{module}build.gradle.kts")
    if not re.search(r"champeau|jmhJar|plugins\.jmh", script):
        notes.append("`jmhJar` is a task of the plugin me.champeau.jmh. Without it, edit `build` and `command`.")
    return JvmPlan(root, gates, command, notes)


def _gradle_root(project: Project, module: str) -> str:
    """Return the nearest folder with Gradle's settings, or else the module's own."""
    for folder in (module, *folders_above(module)):
        if _read(project, f"{folder}settings.gradle") or _read(project, f"{folder}settings.gradle.kts"):
            return folder
    return module


def _gradle_program(wrapper_settings: str) -> str:
    """Return the Gradle to run: the copy that the project's wrapper has unpacked, or else `gradle` on the PATH.

    The wrapper itself is not run, since it would download Gradle again for each checkout.
    """
    download = _GRADLE_DOWNLOAD.search(wrapper_settings)
    if not download:
        return "gradle"
    release = download["release"]
    unpacked = f".gradle/wrapper/dists/{release}-{download['edition']}/*/{release}/bin/gradle"
    if any(Path.home().glob(unpacked)) or not shutil.which("gradle"):
        return f"~/{unpacked}"
    return "gradle"
