"""Declares Java and its kin to upnotch: JMH, their files, and their tools. `Language` explains each member."""

from upnotch.execution.toolchains import Installation, Program
from upnotch.languages.base import Language
from upnotch.languages.detection import Detection, Project
from upnotch.languages.java import builds, junit
from upnotch.languages.kind import Kind
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import Sources, Trait

# The build decides what a benchmark measures, so no experiment may edit these files where JMH is the measure. They are
# not among `locked_patterns`, which always hold, since a timed command's build may well be what is to improve.
_BUILD_FILES = (
    *(".mvn/", "mvnw*", "gradlew*", "gradle.properties", "gradle.lockfile", "*.versions.toml", "buildsrc/"),
    *("gradle-wrapper.*", "junit-platform.properties", "benchmarklist", "compilerhints", "**/org/openjdk/jmh/"),
)


class Java(Language):
    name = "Java"
    sources = (Sources(builds.SUFFIXES, (Trait.COMPILED,)),)
    build_tools = builds.BUILD_TOOLS
    runtimes = ("java",)
    kinds = (Kind("jmh", f"{__package__}.jmh", "JMH", locked=_BUILD_FILES, is_prebuilt=True),)
    test_runners = (Runner(junit.COMMAND, junit.ask, junit.read),)
    locked_patterns = ("pom.xml", "*.gradle", "*.gradle.kts")
    program = Program("java", "-version", cache_variable="GRADLE_USER_HOME")
    installation = Installation(
        folders=(".m2/repository", ".m2/wrapper", ".sdkman", ".jdks", ".jenv"),
        settings_files=(".m2/settings.xml", ".m2/toolchains.xml"),
        variables=("JAVA_HOME", "CLASSPATH", "MAVEN_HOME", "GRADLE_HOME", "ANDROID_HOME"),
    )
    tie_rank = 4

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.java import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        from upnotch.languages.java import detect

        return detect.complete(project, detection)


LANGUAGE = Java()
