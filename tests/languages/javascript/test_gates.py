"""The test gate that `init` makes of a package's scripts, and the names that it gets out of each runner."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from npm import install, needs_node

from upnotch.core.errors import UsageError
from upnotch.languages.detection import InitOptions
from upnotch.languages.javascript import named_tests, npm_test, remedies
from upnotch.languages.javascript.package import Package
from upnotch.languages.outcome import OutcomeBuilder
from upnotch.repo.git import Git
from upnotch.setup.detect import detect


@pytest.mark.parametrize(
    ("scripts", "gate"),
    [
        ({"test": "xo && ava && tsd"}, "ava"),
        ({"test": "c8 --100 -r lcov node --test && size-limit"}, "node --test"),
        (
            {"test": "mocha --bail test/", "posttest": "npx npm@'>= 10' audit", "pretest": "eslint ."},
            "mocha --bail test/",
        ),
        ({"test": "nyc --reporter=text npm run unit", "unit": "tape 'test/*.js' | tap-spec"}, "tape 'test/*.js'"),
        ({"test": "cross-env TZ=UTC jest --coverage --watchAll"}, "TZ=UTC jest --coverage=false"),
        (
            {"test": "run-s test:*", "test:size": "node size.js", "test:a": "uvu test", "test:web": "karma start"},
            "uvu test",
        ),
        ({"test": 'pnpm run "/^test:/"', "test:cover": "c8 pnpm bnt", "test:lint": "node lint.js"}, "bnt"),
        ({"test": "bnt --coverage 100 --coverage-exclude 'test/*' -t a"}, "bnt -t a"),
        (
            {"test": "jest --coverage src --collectCoverageFrom 'a b' --coverageDirectory c"},
            "jest src --coverage=false",
        ),
        ({"test": "yarn lint && yarn ava -u", "lint": "node lint.js"}, "ava"),
        ({"test": "node -e 'a && b' && tsc --noEmit"}, "node -e 'a && b'"),
        (
            {"test": "nyc --require ts-node/register --check-coverage mocha"},
            "nyc --no-check-coverage --require ts-node/register mocha",
        ),
        ({"test": "node --test --experimental-test-coverage --test-coverage-lines=100"}, "node --test"),
        ({"test": "npm run lint", "lint": "standard", "test:unit": "borp -C --lines 100"}, "borp"),
        ({"test": 'echo "Error: no test specified" && exit 1'}, None),
    ],
)
def test_the_gate_is_the_tests_alone(scripts, gate, tmp_path):
    commands = npm_test.find(Package("", {"scripts": scripts}, tmp_path)).commands
    assert next(iter(commands), None) == gate


def _timed(project, files, command="node bench.js"):
    for path, content in files.items():
        project.write(path, content if isinstance(content, str) else json.dumps(content))
    project.write(".gitignore", "node_modules/\n")
    project.commit()
    return detect(Git(project.root), InitOptions(time=command))


@pytest.mark.parametrize("call", ["pnpm -r test", "npm test --workspaces", "yarn workspaces foreach -A run test"])
def test_a_workspace_is_built_and_tested_without_its_manager(project, call):
    files = {"package.json": {"workspaces": ["packages/*"], "scripts": {"test": call}}, "bench.js": "require('api')"}
    for name, needs in (("api", {"core": "*"}), ("core", {})):
        scripts = {"build": f"node {name}.mk", "test": "node --test && eslint ."}
        fields = {"name": name, "main": "dist/i.js", "devDependencies": needs, "scripts": scripts}
        files |= {f"packages/{name}/package.json": fields, f"packages/{name}/src/i.js": ""}
    gates = _timed(project, files).config.gates
    assert gates.build == "(cd packages/core && node core.mk) && (cd packages/api && node api.mk)"
    assert gates.test == "(cd packages/core && node --test) && (cd packages/api && node --test)"


def test_a_committed_build_is_made_again_and_is_not_in_scope(project):
    scripts = {"build": "node make.js", "pretest": "npm run build", "test": "node check.js && size-limit"}
    files = {"package.json": {"main": "dist/i.js", "scripts": scripts}, "bench.js": "require('./')"}
    detection = _timed(project, files | dict.fromkeys(["src/i.js", "dist/i.js", "check.js", "test-a.js"], ""))
    config = detection.config
    assert (config.gates.build, config.gates.test) == ("node make.js", "node check.js")
    assert (config.scope, config.frozen) == (["src/"], ["bench.js", "check.js", "test-a.js"])
    assert "`size-limit`" in detection.notes[0]


def test_a_file_that_a_script_makes_from_the_source_is_in_scope_and_colours_are_on(project):
    project.write("node_modules/benchmark/package.json", "{}")
    files = {
        "package.json": '{"main": "index.js", "scripts": {"test": "node test/fresh.js"}}',
        "test/bench.js": "require('../index.js'); new (require('benchmark'))().run()",
        "test/minify.js": "exports.from = '../index.js'; exports.to = join(root, 'min.js')",
        "test/update.js": "writeFileSync(require('./minify.js').to)",
    }
    for path, text in (files | dict.fromkeys(["index.js", "min.js", "other.js"], "env.FORCE_COLOR")).items():
        project.write(path, text)
    project.write(".gitignore", "node_modules/\n")
    project.commit()
    config = detect(Git(project.root), InitOptions()).config
    assert (config.scope, config.measure.env) == (["/index.js", "/min.js"], {"FORCE_COLOR": "1"})


def test_a_package_that_ci_installs_under_an_alias_is_advised_so(project):
    project.write(".github/workflows/bench.yaml", 'run: npm install chalk5@"npm:chalk@v5.x"')
    assert "--save-dev chalk5@npm:chalk@v5.x`" in remedies.how_to_get(project.root, "", "chalk5")


@pytest.mark.parametrize(("marker", "remedy"), [("pnpm-lock.yaml", "`pnpm install`"), (".pnp.cjs", "NODE_LINKER")])
def test_a_runner_that_is_not_installed_gets_its_command(project, marker, remedy):
    manifest = {"scripts": {"test": "uvu"}, "devDependencies": {"uvu": "*"}}
    with pytest.raises(UsageError, match=remedy):
        _timed(project, {"package.json": manifest, marker: "", "index.js": "", "bench.js": ""})


# Each is a test script, and how a test file gets `test`.
_RUNNERS = {
    "node": ("node --test", "const test = require('node:test');"),
    "mocha": ("mocha --bail", "const test = it;"),
    "jest": ("jest", ""),
    "ava": ("ava", "const m = require('ava'), test = (s, f) => (m.default ?? m)(s, (t) => t.notThrows(f));"),
    "tape": (
        "tape test.js",
        "const test = (name, f) => require('tape')(name, (t) => { t.doesNotThrow(f); t.end(); });",
    ),
    "uvu": ("node test.js", "const { test } = require('uvu');"),
}
_TESTS = """
test('fails', () => { throw new Error('as it should'); });
for (const n of [1, 2]) test(`doubles ${n}`, () => require('assert').equal(n + n, 2 * n));
test.run?.();
"""


def _outcome(project, script):
    side = SimpleNamespace(path=project.root, tmp=project.folder / "tmp")
    line = f"PATH=node_modules/.bin:$PATH; {named_tests.ask(side, script)}"
    done = subprocess.run(line, shell=True, cwd=project.root, capture_output=True, text=True)
    outcome = OutcomeBuilder(SimpleNamespace(stdout=done.stdout, truncated=False))
    named_tests.read(side, outcome)
    return outcome.build()


@needs_node(20)
@pytest.mark.slow
@pytest.mark.parametrize("runner", _RUNNERS)
def test_each_runner_names_its_tests(project, tmp_path_factory, runner):
    script, prelude = _RUNNERS[runner]
    if runner != "node":
        install(project, tmp_path_factory, runner)
    project.write("package.json", "{}")
    project.write("test.js", prelude + _TESTS)
    outcome = _outcome(project, script)
    [failed] = outcome.failed
    assert "as it should" in outcome.not_passed[failed].output
    assert len(outcome.passed) == 2
    # uvu prints no names.
    assert runner == "uvu" or (failed.endswith("fails") and max(outcome.passed).endswith("doubles 2"))


def test_a_runners_timeout_is_told_from_other_failures(tmp_path):
    messages = {
        "vitest 3": "Error: STACK_TRACE_ERROR\n    at a.test.js:1:1",
        "vitest": "Error: Test timed out in 5000ms.",
        "jest": 'Error: thrown: "Exceeded timeout of 5000 ms for a test.',
        "mocha": "Error: Timeout of 2000ms exceeded. For async tests",
        "node": "test timed out after 50ms",
        "wrong": "AssertionError: expected 1 to be 2\nTest timed out in 5ms",
    }
    tests = [{"title": title, "status": "failed", "failureMessages": [text]} for title, text in messages.items()]
    (tmp_path / "node-reports").mkdir()
    (tmp_path / "node-reports/1.json").write_text(
        json.dumps({"testResults": [{"name": "", "assertionResults": tests}]})
    )
    outcome = OutcomeBuilder(None)
    named_tests.read(SimpleNamespace(path=tmp_path, tmp=tmp_path), outcome)
    assert outcome.not_passed.keys() - outcome.timed_out == {"::wrong"}


@needs_node(20)
@pytest.mark.slow
def test_a_root_test_is_frozen_and_cannot_vanish(project):
    project.write("package.json", json.dumps({"scripts": {"test": "eslint . && node --test"}}))
    project.write("index.js", "exports.cases = [1, 2];")
    project.write("test.js", _RUNNERS["node"][1] + _TESTS.replace("[1, 2]", "require('./index.js').cases"))
    project.write("bench.js", "require('./index.js');")
    project.commit()
    project.run("init", "--time", "node bench.js").ok()
    project.baseline()
    project.edit("index.js", "[1, 2]", "[1]")
    project.write("test.js", "")
    project.run("try", "drop a case").expect("FAIL", "tests_failed", "doubles 2 no longer runs")
