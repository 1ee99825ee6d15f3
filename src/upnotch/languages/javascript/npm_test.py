"""Picks the tests out of a package's test script.

`npm test` often chains a linter, a check of types, a coverage threshold or a size limit with the tests. None of those
says whether a change is right, and a faster function with one more branch would fail them. They are called *plumbing*
here. A *step* is one of the commands that a script joins with `&&`, and a *runner* is a program that runs tests.
"""

import re
from typing import NamedTuple

from upnotch.languages.javascript import node, scripts
from upnotch.languages.javascript.package import Package
from upnotch.languages.javascript.scripts import ScriptStep

_TEST_SCRIPTS = ("test", "test:unit", "test:run", "unit", "tests", "tests-only", "test:node", "spec", "specs")
_PUBLISHING_SCRIPTS = ("prepare", "prepack", "prepublishOnly", "prepublish")
# These find their tests by themselves.
_PLAIN_RUNNERS = ("vitest", "jest", "mocha", "ava", "uvu")
_RUNNER_NAMES = r"vitest|jest|_?mocha|ts-mocha|ava|uvu|tape?|borp|bnt|jasmine|qunit|lab|brittle"
# This matches a runner in a step such as `TZ=UTC jest` or `node --expose-gc node_modules/mocha/bin/mocha.js`.
_RUNNER = re.compile(rf"(?:^|\s)(?:\S*node_modules/\S*/)?(?P<name>{_RUNNER_NAMES}|--test)(?:\.m?js)?(?= |$)")
# This matches a step such as `node test/index.js`.
_TEST_FILE_RUN = re.compile(r"(?:^|\s)(?:node|tsx|ts-node) .*\b(?:tests?|spec)\b")
_VARIABLES = r"(?:\w+=\S* )*(?:\S*node_modules/\.bin/)?"
_PLUMBING = re.compile(
    _VARIABLES
    + r"""(?:
        eslint\S* | xo | (?:semi|neo|ts-)?standard | js[hl]int | jscs | tslint | oxlint | biome | rome | gts | dprint
        | prettier | oxfmt | \S*lint | knip | depcheck | dependency-check | cspell | remark | editorconfig-checker
        | tsd | tstyche | attw | check-dts | flow | type-coverage | (?:vue-tsc|tsc|tsgo)\ .*--noEmit | installed-check
        | size-limit | bundlesize | bundlewatch | codecov | coveralls | (?:c8|nyc|istanbul)\ (?:report|check-coverage)
        | aud | (?:npm|pnpm|yarn|npx|npm@\S*)\ (?:.*\ )?audit | nsp | snyk | license-checker | git\ diff
        | karma | airtap | zuul | playwright(?:-test)? | wtr | web-test-runner | cypress | testling | echo | exit
    )(?:\ |$)""",
    re.VERBOSE,
)
# A script with such a name is plumbing, whatever it runs.
_PLUMBING_SCRIPT = re.compile(
    r"\b(\w*lint|format|fmt|prettier|style|size|types?|typecheck|typescript|tsd|dts|audit|docs?|browsers?|bun|deno"
    r"|versions?|spell\w*|bench\w*)\b"
)
_BUILD = re.compile(_VARIABLES + r"(tsc|tsup|tshy|tsdown|unbuild|rollup|webpack|esbuild|babel|bundt|vite build)( |$)")
_BUILD_SCRIPT = re.compile(r"(pre|post)?(build|compile|bundle)\b")
# This matches a coverage tool with its options, up to the command that it wraps.
_COVERAGE_WRAPPER = re.compile(
    r"(?:\S*node_modules/\.bin/)?\b(?:c8|nyc|istanbul cover) (?:\S+ )*?"
    rf"(?=(?:\S*node_modules/\S*/)?(?:{_RUNNER_NAMES}|node|tsx|ts-node|npm|npx|pnpm|yarn|cross-env)(?: |$))"
)
# The word after such an option is its value, which the runner would take for a test file if it stayed behind.
_COVERAGE_OPTION_WITH_VALUE = (
    r"--(collect|test-)?[cC]overage( \d+|[.-]?(?i:include|exclude|from|dir\w*|report\w*|threshold\S*|path\w*"
    r"""|lines|branches|functions|statements)[ =]('[^']*'|"[^"]*"|[^\s-]\S*))|--coverage\.provider \w+"""
)
# Coverage only costs time, and the others would wait for a person or rewrite snapshots.
_UNWANTED_OPTIONS = re.compile(
    rf" ({_COVERAGE_OPTION_WITH_VALUE}"
    r"|--(collect-?|check-|experimental-test-|test-)?[cC]overage(?!Provider)\S*( true| false)?|--cov|--100"
    r"|--(lines|branches|functions|statements)[ =]\d+|--(no-)?watch(All)?(=\S+)?|--update(-snapshots|Snapshot)?)(?= |$)"
)
# These mean the same to one runner, and something else to another. `--run` is implied by `vitest run`.
_UNWANTED_BY_RUNNER = {"vitest": ("--ui", "--run", "-w", "-u"), "jest": ("-u",), "borp": ("-C",), "ava": ("-u", "-w")}
# A program that prettifies TAP hides the names of the tests, and the runner's exit code.
_TAP_FORMATTER = re.compile(r"\s*\|\s*(tap-\S+|faucet|tnyan|colortape)\b.*")
# These options switch tap's coverage off, from each of these versions on.
_TAP_WITHOUT_COVERAGE = {
    18: " --disable-coverage --allow-empty-coverage",
    13: " --no-coverage --no-check-coverage",
    0: " --no-coverage",
}


class Tests(NamedTuple):
    """What a package's test script comes to. Each command is to be started in the package's folder."""

    # These may run the tests, the likeliest first.
    commands: list[str]
    # The script builds with this before it tests.
    build: str
    # These are the script's steps that are plumbing.
    left_out: list[str]


def find(package: Package) -> Tests:
    """Return the commands for the package's tests. There are none if it has neither a test script nor a runner."""
    for script in _TEST_SCRIPTS:
        steps = _without_coverage_tools(package, scripts.spell_out(package, script))
        # What is compiled after the tests have run is nothing that they need, but a check such as `tsc index.d.ts`.
        last_run = max((place for place, step in enumerate(steps) if _runs_tests(step.line)), default=len(steps))
        builds = list(filter(_builds, steps[: last_run + 1]))
        plumbing = [step for step in steps if (_is_plumbing(step) or _builds(step)) and step not in builds]
        rest = [_bare(package, step) for step in steps if step not in builds and step not in plumbing]
        if rest:
            break
    runs = [step for step in rest if _runs_tests(step.line)]
    # A script may hide its runner in a tool such as `ts-scripts`, along with plumbing that cannot be taken out.
    guesses = [] if runs else [_bare(package, ScriptStep(line, package.folder, ())) for line in _usual_lines(package)]
    # Some steps may need what this machine lacks, so fewer and fewer are proposed.
    proposals = [*([guess] for guess in guesses), rest, runs, runs[:1]]
    commands = [scripts.joined(_once(proposal), package.folder) for proposal in proposals if proposal]
    left_out = [step.line for step in plumbing if not step.line.startswith(("echo", "exit"))]
    return Tests(list(dict.fromkeys(commands)), scripts.joined(builds, package.folder), left_out)


def has_tests(package: Package) -> bool:
    """Whether the package has a test script of its own that does something, or a runner among its dependencies."""
    is_declared = package.command(*_TEST_SCRIPTS) or package.needs & set(_PLAIN_RUNNERS)
    return bool(is_declared and find(package).commands)


def build_before_publishing(package: Package) -> str:
    """Return the steps that build in the first such script that has any. It may also test, or install git's hooks."""
    for script in _PUBLISHING_SCRIPTS:
        if builds := list(filter(_builds, scripts.spell_out(package, script))):
            return scripts.joined(builds, package.folder)
    return ""


def _without_coverage_tools(package: Package, steps: list[ScriptStep]) -> list[ScriptStep]:
    """Put the command that c8 or nyc wraps in its place. nyc stays, with no threshold, where it loads a compiler."""
    owners = {member.folder: member for member in (package, *package.members())}
    unwrapped = []
    for step in steps:
        owner = owners.get(step.folder, package)
        wrapper = _COVERAGE_WRAPPER.search(step.line)
        if not wrapper:
            unwrapped.append(step)
        elif "nyc " in wrapper[0] and re.search(r"\brequire\b|register", wrapper[0] + _nyc_settings(owner)):
            line = _UNWANTED_OPTIONS.sub("", step.line).replace("nyc ", "nyc --no-check-coverage ", 1)
            unwrapped.append(step._replace(line=line))
        else:
            line = step.line.replace(wrapper[0], "").replace("_mocha -- ", "_mocha ")
            unwrapped += scripts.spell_step(owner, line, step.scripts)
    return unwrapped


def _nyc_settings(package: Package) -> str:
    files = (package.root / package.folder).glob(".nycrc*")
    return str(package.fields.get("nyc", "")) + "".join(file.read_text(errors="replace") for file in files)


def _runs_tests(line: str) -> bool:
    return bool(_RUNNER.search(line) or _TEST_FILE_RUN.search(line))


def _builds(step: ScriptStep) -> bool:
    if any(map(_BUILD_SCRIPT.match, step.scripts)):
        return True
    return bool(_BUILD.match(step.line)) and not _is_plumbing(step)


def _is_plumbing(step: ScriptStep) -> bool:
    if _PLUMBING.match(step.line) or re.search(r"\bvitest (bench|typecheck)\b", step.line):
        return True
    names = " ".join(step.scripts)
    # `test:typescript` may well run the tests that are written in it.
    is_test = _RUNNER.search(step.line) and not re.search(r"browser|\bbun\b|deno", names)
    return bool(_PLUMBING_SCRIPT.search(names)) and not is_test


def _bare(package: Package, step: ScriptStep) -> ScriptStep:
    """Return the step so that its runner runs once, rewrites nothing, and holds coverage to no threshold."""
    runner = _RUNNER.search(step.line)
    if not runner:
        return step
    name = runner["name"]
    line = _UNWANTED_OPTIONS.sub("", _TAP_FORMATTER.sub("", step.line))
    line = " ".join(word for word in line.split(" ") if word not in _UNWANTED_BY_RUNNER.get(name, ()))
    # A runner's own settings may switch coverage on.
    if name == "vitest":
        line = re.sub(r"(^|\s)vitest( run| watch| dev)?(?= |$)", r"\1vitest run", line)
        configs = (package.root / step.folder).glob("vite*.config.*")
        if any("thresholds" in file.read_text(errors="replace") for file in configs):
            line += " --coverage.enabled=false"
    elif name == "jest":
        line += " --coverage=false"
    elif name == "tap":
        version = node.major_version(package.root, step.folder, "tap")
        line += next(options for first, options in _TAP_WITHOUT_COVERAGE.items() if version >= first)
    return step._replace(line=line)


def _usual_lines(package: Package) -> list[str]:
    """Return the plain commands of the runners that the package has, for where no script names one."""
    installed = [name for name in _PLAIN_RUNNERS if name in package.needs]
    # A workspace has its runner at its root, and `ts-scripts` brings vitest along.
    if node.is_installed(package.root, package.folder, "vitest"):
        installed.append("vitest")
    return installed[:1]


def _once(steps: list[ScriptStep]) -> list[ScriptStep]:
    """Drop repeats, such as the same tests once with coverage and once without."""
    return list({(step.folder, step.line): step for step in steps}.values())
