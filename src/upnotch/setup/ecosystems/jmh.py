"""A Maven or Gradle project with JMH benchmarks."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from upnotch import languages
from upnotch.core.config import Config, Gates, Measure
from upnotch.languages.java import jmh
from upnotch.repo.git import Git
from upnotch.setup import layout
from upnotch.setup.ecosystems.setup import Setup, inside, nearest

_SCRIPTS = ("pom.xml", "build.gradle", "build.gradle.kts")
_OFFLINE = "Builds run offline, with what {} holds. If something is missing, run `{}` once yourself."

Read = Callable[[str], str]


def detect(git: Git, tracked: Collection[str], start: str) -> Setup | None:
    def text(path: str) -> str:
        return (git.root / path).read_text("utf-8-sig", "replace") if path in tracked else ""

    every = jmh.benchmark_files(git)
    found = [
        (folder, name)
        for file in every
        for name in _SCRIPTS
        if file.startswith(start) and (folder := nearest(file, name, tracked)) is not None
    ]
    if not found:
        return None
    module, script = max(found, key=lambda one: (found.count(one), len(one[0])))
    files = [file for file in every if nearest(file, script, tracked) == module]
    config = Config(scope=["*"], measure=Measure(kind="jmh"))
    setup = Setup(config, "Java", files)
    root = (_maven if script == "pom.xml" else _gradle)(setup, module, text)
    sources = [path for path in tracked if path.endswith(jmh.SOURCE) and path.startswith(root)]
    mains = {main[0] for path in sources if (main := re.match(r"(.*/)?src/main/", path))}
    # A source set is frozen whole, with its helpers and data, unless it holds the code under test as well.
    sets = {own[0] for file in every if (own := re.match(r"(.*/)?src/[^/]+/", file))}
    sets = sets if mains - sets else sets - mains
    loose = [file for file in every if not file.startswith(tuple(sets))]
    config.frozen = [
        layout.pattern(path) for path in (*sorted(sets), *loose) if not languages.paths(config).frozen(path)
    ]
    editable = list(filter(languages.paths(config).editable, sources))
    scope = [layout.pattern(main) for main in sorted(mains) if any(path.startswith(main) for path in editable)]
    config.scope = scope or layout.source_scope(editable)
    return setup


def _above(module: str) -> list[str]:
    return [f"{parent}/".removeprefix("./") for parent in PurePosixPath(module).parents]


def _maven(setup: Setup, module: str, text: Read) -> str:
    """Returns the folder in which the build runs."""

    def pom(folder: str) -> str:
        return re.sub(r"(?s)<!--.*?-->", "", text(f"{folder}pom.xml"))

    root, profiles, own = module, [], pom(module)
    for folder in _above(module):
        entry = rf"<module>\s*(\./)?{re.escape(root[len(folder) : -1])}/?\s*</module>"
        if re.search(entry, pom(folder)):
            root = folder
            profiles += _profiles(pom(folder), entry)
    profiles += _profiles(own, "jmh-core")
    mvn = " ".join(["mvn -o -B -q", *(f"-P{shlex.quote(name)}" for name in dict.fromkeys(profiles))])
    part = f" -pl {shlex.quote(module[len(root) : -1])} -am" * (module != root)
    name = re.search(r"(?s)maven-shade-plugin(?:(?!</plugin>).)*<finalName>(.*?)</finalName>", own)
    properties = dict(re.findall(r"<([\w.-]+)>([^<]*)</\1>", own))
    jar = re.sub(r"\$\{(.*?)\}", lambda key: properties.get(key[1], key[0]), name[1].strip()) if name else ""
    if jar and "$" not in jar and not any("src/test/" in file for file in setup.benchmark_files):
        # Or a jar that was shaded before would be shaded again, and keep its old classes.
        goals = "package -Dmaven.jar.forceCreation"
        command = f"java -jar {shlex.quote(f'{module}target/{jar}.jar')}"
    else:
        goals = "test-compile dependency:build-classpath -Dmdep.outputFile=target/upnotch.classpath"
        target = shlex.quote(f"{module}target")
        path = f'{target}/test-classes:{target}/classes:"$(cat {target}/upnotch.classpath)"'
        command = f"java -cp {path} org.openjdk.jmh.Main"
    setup.config.measure.command = command
    setup.config.gates = Gates(build=inside(root, f"{mvn} -DskipTests {goals}{part}"), test=inside(root, f"{mvn} test"))
    setup.notes.append(_OFFLINE.format("~/.m2", inside(root, f"{mvn.replace(' -o -B -q', '')} test {goals}")))
    return root


def _profiles(pom: str, pattern: str) -> list[str]:
    """The first profile that has it, unless the project has it anyway."""
    profile = r"(?s)<profile>.*?</profile>"
    holders = [one for one in re.findall(profile, pom) if re.search(pattern, one)]
    is_needed = holders and not re.search(pattern, re.sub(profile, "", pom))
    return re.findall(r"<id>\s*(.*?)\s*</id>", holders[0])[:1] if is_needed else []


def _gradle(setup: Setup, module: str, text: Read) -> str:
    """Returns the folder in which the build runs."""
    folders = (module, *_above(module))
    root = next((f for f in folders if text(f"{f}settings.gradle") or text(f"{f}settings.gradle.kts")), module)
    program, wrapper = "gradle", text(f"{root}gradle/wrapper/gradle-wrapper.properties")
    # The wrapper would download Gradle again for each side, so the copy that it has unpacked is used.
    if release := re.search(r"/(gradle-[\w.-]+)-(bin|all)\.zip", wrapper):
        unpacked = f".gradle/wrapper/dists/{release[1]}-{release[2]}/*/{release[1]}/bin/gradle"
        program = f"~/{unpacked}" if any(Path.home().glob(unpacked)) or not shutil.which(program) else program
    gradle = f"GRADLE_RO_DEP_CACHE=~/.gradle/caches {program} --offline --no-daemon -q"
    gradle += ' --project-cache-dir "$GRADLE_USER_HOME/project"'
    setup.config.gates = Gates(build=inside(root, f"{gradle} jmhJar testClasses"), test=inside(root, f"{gradle} test"))
    setup.config.measure.command = f"java -jar {shlex.quote(posixpath.join(module, 'build/libs'))}/*-jmh.jar"
    setup.notes.append(
        _OFFLINE.format("~/.gradle", inside(root, f"{'./gradlew' if wrapper else 'gradle'} jmhJar test"))
    )
    if not re.search(
        r"champeau|jmhJar|plugins\.jmh", text(f"{module}build.gradle") + text(f"{module}build.gradle.kts")
    ):
        setup.notes.append("`jmhJar` is a task of the plugin me.champeau.jmh. Without it, edit `build` and `command`.")
    return root
