"""The tests of ctest, GoogleTest, Maven and Gradle, pinned by name."""

import subprocess

import pytest
from support import needs

CASES = """
    #include <gtest/gtest.h>
    int twice(int);
    TEST(Twice, Doubles) { EXPECT_EQ(twice(2), 4); }
    TEST(Twice, Large) { if (twice(-1) == 0) GTEST_SKIP(); }
    TEST(Twice, Red) { FAIL(); }
"""
# What Surefire leaves, from a script that stands in for Maven.
MAVEN = """
    #!/bin/sh
    . src/main.sh
    mkdir -p target/surefire-reports
    [ "$none" ] || echo "<testsuite><testcase classname='p.T' name='adds'>$body</testcase></testsuite>" \\
        > target/surefire-reports/TEST-p.T.xml
"""


@pytest.mark.slow
@needs("cmake", "c++")
def test_googletest_cases_inside_one_test_of_ctest(project):
    if subprocess.run(["c++", "-E", "-include", "gtest/gtest.h", "-xc++", "/dev/null"], capture_output=True).returncode:
        pytest.skip("needs GoogleTest (`apt install libgtest-dev`)")
    project.write("tests/cases.cc", CASES)
    subprocess.run(["c++", "-c", "tests/cases.cc", "-o", "tests/cases.object"], cwd=project.root, check=True)
    project.write("tests/CTestTestfile.cmake", "add_test(all ../cases)")
    project.write("src/twice.cc", "int twice(int n) { return 2 * n; }")
    build = "c++ -o cases src/twice.cc tests/cases.object -lgtest -lgtest_main -lpthread"
    started = project.metric(gates={"build": build, "test": "ctest --test-dir tests"}).baseline()
    assert started["tests"] == {"passing": 2, "failing": ["all", "all::Twice.Red"], "flaky": []}
    for body, phrase in (("n", "Twice.Doubles failed"), ("n < 0 ? 0 : 2 * n", "Twice.Large was skipped")):
        project.write("src/twice.cc", f"int twice(int n) {{ return {body}; }}")
        project.attempt(50).expect("FAIL", "tests_failed", phrase)


@pytest.mark.slow
def test_junit_reports(project):
    project.write("tests/mvn", MAVEN).chmod(0o755)
    assert project.metric(gates={"test": "tests/mvn -o test"}).baseline()["tests"]["passing"] == 1
    project.attempt(50, "body='<failure>expected 4</failure>'").expect(
        "FAIL", "tests_failed", "p.T::adds", "expected 4"
    )
    project.attempt(50, "body='<skipped/>'").expect("FAIL", "tests_failed", "p.T::adds was skipped")
    project.attempt(50, "none=1").expect("FAIL", "tests_failed", "p.T::adds")
    project.attempt(50).kept()
