"""No package of JMH can be had in CI, so a script stands in for it. With JMH_CLASSPATH set, the real one runs too."""

import os

import pytest
from outcomes import unchecked
from subjects import jmh as subject
from support import Project, needs

from upnotch import languages
from upnotch.languages.detection import InitOptions
from upnotch.languages.java import jmh_output
from upnotch.languages.java.language import LANGUAGE
from upnotch.repo.git import Git
from upnotch.setup.detect import describe_project

BENCHMARK = "package p;\nimport org.openjdk.jmh.annotations.*;\nclass B { @Benchmark void sum() {} }\n"
# `src/main.sh` sets what it reports.
STAND_IN = r"""
    name=p.B.sum unit=ns/op extra= ending=']'
    . src/main.sh
    for word; do case $before in -rff) file=$word ;; -p) size=$word ;; esac; before=$word; done
    if [ "$1" = -lp ]; then printf 'Benchmarks: \np.B.sum\n  param "size" = {1, 20}\n'; exit; fi
    echo "Iteration   1: $score $unit"
    metric='"primaryMetric": {"score": '$score', "scoreError": "NaN", "scoreUnit": "'$unit'"}'
    row='{"benchmark": "'$name'", "mode": "avgt", "params": {"size": "'$size'"}, '$metric'}'
    echo "[$row${extra:+, $row}$ending" > "$file"
"""
STACKS = """\
....[Thread state: RUNNABLE]........................................................................
 33.3%  50.0% <stack is empty, everything is filtered?>
 30.0%  45.0% p.Sum.add:9
              p.B.sum:3
              p.jmh_generated.B_sum_jmhTest.sum_avgt_jmhStub:165

  3.3%   5.0% org.openjdk.jmh.infra.Blackhole.consume:283
              p.jmh_generated.B_sum_jmhTest.sum_avgt_jmhStub:165

....[Thread state: WAITING].........................................................................
 33.3% 100.0% p.Sum.rest:20
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("jmh"))
    project.write("bench.sh", STAND_IN)
    project.write("src/jmh/java/p/B.java", BENCHMARK)
    project.write("src/main.sh", "score=2000")
    project.configure(frozen=["bench.sh"], measure={"kind": "jmh", "command": "sh bench.sh", "turns": False})
    assert project.baseline()["focus"] == ["B.sum/size=1", "B.sum/size=20"]
    yield project
    project.close()


def attempt(project, line, path="src/main.sh"):
    project.write(path, line)
    return project.run("try", "an idea")


@pytest.mark.slow
@needs("java")
@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("echo 'java.lang.Error: boom'; seq -f '  at p.B.sum:%g' 40; exit 1", ("CRASH", "measurement_failed", "boom")),
        ("score=1 name=p.B.other", ("CRASH", "measurement_failed", "No result for B.sum/size=1")),
        ("score=1 ending=", ("CRASH", "measurement_failed", "cut short")),
        ("score=1 unit=ops/s", ("CRASH", "measurement_failed", "ops/s")),
        ("score='\"NaN\"'", ("CRASH", "measurement_failed", "not a positive number")),
        ("score=1 extra=1", ("FAIL", "measurement_tampered", "more results")),
    ],
    ids=["throws", "renamed", "cut short", "unit", "NaN", "extra"],
)
def test_a_bad_result_has_its_reason(run, line, verdict):
    attempt(run, line).expect(*verdict)


@pytest.mark.slow
@needs("java")
def test_a_gain_in_another_unit_is_kept_and_the_benchmark_is_frozen(run):
    assert attempt(run, "class B {}", "src/jmh/java/p/B.java").warns("frozen")
    verdict = attempt(run, "score=1.0 unit=us/op").kept()
    assert verdict["score"] == pytest.approx(0.5, rel=0.1) and "oracle.command" in unchecked(verdict)["answers"]


def test_only_threads_at_work_in_the_benchmark_are_in_a_profile():
    found = jmh_output.stacks("B.sum", 5, STACKS, ["src/main/java/p/Sum.java", "src/jmh/java/p/B.java"])
    assert found.stacks == [(300, [("src/main/java/p/Sum.java", 9), ("src/jmh/java/p/B.java", 3)]), (33, [])]
    assert found.functions["src/main/java/p/Sum.java", 9] == ("Sum.add", 9)


def detected(project, files):
    for path, text in files.items():
        project.write(path, text)
    project.commit()
    config = LANGUAGE.detect(describe_project(Git(project.root), InitOptions())).config
    return config, list(filter(languages.paths(config).editable, files))


def test_init_finds_a_maven_module_behind_a_profile(project):
    shade = "<plugin>maven-shade-plugin<finalName>${jar}</finalName></plugin>"
    config, editable = detected(
        project,
        {
            "pom.xml": "<module>core</module><profile><id>fast</id><module>perf</module></profile>",
            "core/pom.xml": "",
            "core/src/main/java/p/Sum.java": "",
            "core/src/test/java/p/SumTest.java": "",
            "perf/pom.xml": f"<jar>benchmarks</jar>{shade}",
            "perf/src/main/java/p/B.java": BENCHMARK,
            "perf/src/main/java/p/Data.java": "",
        },
    )
    assert editable == ["core/src/main/java/p/Sum.java"]
    assert config.measure.command == "java -jar perf/target/benchmarks.jar"
    assert config.gates.test == "mvn -o -B -q -Pfast test" and config.gates.build.endswith("-pl perf -am")


def test_init_finds_a_gradle_source_set(project):
    files = {"build.gradle": "id 'me.champeau.jmh'", "src/main/java/p/Sum.java": "", "src/jmh/java/p/B.java": BENCHMARK}
    config, editable = detected(project, files)
    assert editable == ["src/main/java/p/Sum.java"] and "--offline" in config.gates.test
    assert config.measure.command == "java -jar build/libs/*-jmh.jar" and " jmhJar " in config.gates.build


@pytest.mark.slow
@pytest.mark.skipif("JMH_CLASSPATH" not in os.environ, reason="JMH_CLASSPATH does not name JMH and its processor")
def test_the_real_jmh(project):
    subject.create(project.root)
    assert project.baseline()["focus"] == ["LoopBenchmark.scramble"]
    assert project.run("profile").ok()["functions"][0]["name"] == "Loop.scramble"
    path, text = subject.source(200, 0)
    throwing = text.replace("return", 'if (number > 9) throw new Error("boom"); return')
    attempt(project, throwing, path).expect("CRASH", "measurement_failed", "boom")
    assert attempt(project, text, path).kept()["score"] < 0.5


@pytest.mark.slow
def test_profile_gives_each_benchmark_its_time(run):
    operations = run.run("profile").ok()["operations"]
    assert [operation["name"] for operation in operations] == ["B.sum/size=1", "B.sum/size=20"]
    assert all(operation["ns"] > 0 for operation in operations)
