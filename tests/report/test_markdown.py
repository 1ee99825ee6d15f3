import math
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from support import needs

from upnotch.core.config import Config, Decide, Gates, Measure
from upnotch.languages.python.pytest_benchmark import PLAIN_TIMER
from upnotch.ledger.records import Run
from upnotch.repo.git import Git
from upnotch.report import contribution_rules, markdown, pull_request, pull_request_template
from upnotch.runs.export.branches import Branch, Export
from upnotch.runs.export.finishing import Finished
from upnotch.runs.export.history import Keep, own_files
from upnotch.runs.export.start import Start
from upnotch.runs.proposals import Proposal
from upnotch.verdict.checks import passed, unchecked
from upnotch.verdict.decision import Decision
from upnotch.verdict.facts import Facts, Suite, Survey
from upnotch.verdict.findings import Findings, Measured, conclude
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally
from upnotch.verdict.terms import Terms

NASTY = [
    "EVIL a|b \\| c",
    "`EVIL`` ```",
    "<img src=EVIL> </details>",
    "![EVIL](x) [a](b) www.example.invalid",
    "@EVIL Fixes #1 **b** \\",
    "EVIL\n```\n# EVIL\n\n~~~",
]


def verdict_of(ratios, higher=False, pairs=8):
    taken = [
        Pair({name: (100, 100 * ratio * (1 + (-1) ** n / 100)) for name, ratio in ratios.items()}) for n in range(pairs)
    ]
    tally = Tally(taken, Terms(Decide(), list(ratios), higher=higher))
    return conclude(Findings(Measured(Decision("improved"), tally, pairs, "ns")))


def as_code(text):
    """What renders as code. Nothing foreign may render as anything else."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert not [token for token in tokens if token.type in ("link_open", "image", "html_inline")]
    outside = " ".join(token.content for token in tokens if token.type not in ("code_inline", "fence"))
    assert not re.search(r"[^\s(]EVIL|[@#|\\]|www\.", outside)
    assert not [token for token in blocks if token.tag == "h1"]
    return [token.content for token in tokens if token.type in ("code_inline", "fence")]


def test_foreign_text_stays_text(project):
    one_line = [" ".join(text.split()) for text in NASTY]
    verdict = verdict_of(dict.fromkeys(NASTY, 0.5))
    verdict = replace(verdict, warnings=NASTY)
    assert set(one_line) <= set(as_code(markdown.comparison(verdict, "a", "b")))
    failed = Verdict("FAIL", "tests_failed", 0, "\n".join(NASTY))
    assert failed.message + "\n" in as_code(markdown.comparison(failed, *NASTY[:2]))

    project.write("upnotch.toml", "log = '''EVIL </details> ````'''\n[measure]\npython = '/home/me/python'\n")
    git, head = Git(project.root), project.commit()
    start = Start(head, 0, git.files(head))
    project.git("rm", "upnotch.toml")
    keeps = [
        Keep(n, text, "", "", 0, "built_on", proposal=Proposal(why=text, behaviour=text))
        for n, text in enumerate(one_line)
    ]
    export = Export(Run(1, "t", "", "", "", 1, head, head, 0, 0), Config(gates=Gates(test=NASTY[1])), start, keeps)
    asked = contribution_rules.ContributionRules(None, "", [contribution_rules.PolicyMention(NASTY[2], 1, "")], [])
    commit = project.commit()
    for some_keeps in (keeps, keeps[:3], keeps[3:]):
        found = as_code(pull_request.text(git, export, Branch("b", commit, some_keeps, verdict), asked))
        assert (
            set(one_line) <= set(found)
            and "EVIL </details> ````" in "".join(found)
            and "/home/me" not in "".join(found)
        )


def test_a_pull_request_speaks_to_a_maintainer(project):
    git, head = Git(project.root), project.commit()
    verdict = replace(
        verdict_of({"b": 0.25, "a": 1}),
        score=0.25,
        interval=(0.24, 0.26),
        checks=[passed("test"), unchecked("answers", "Not for a. An `oracle.command` can do that.")],
        warnings=["Some inputs are unchecked, as the baseline does not agree with itself on them: b."],
    )
    facts = Facts(
        suites={"test": Suite(passing=["t.py::a"], skipped=["u.py::b", "u.py::c"])},
        survey=Survey(values={"a": 1, "b": 1}, ids={"a": "f.py::a", "b": "f.py::b"}),
    )
    keeps = [Keep(1, "Scan once", "", "", 0, proposal=Proposal(why="It calls a.b() (once).", behaviour="No hook"))]
    config = Config(gates=Gates(test="pytest"), measure=Measure(kind="pytest", focus=["b"]))
    export = Export(Run(1, "t", "", "", "", 1, head, head, 0, 0), config, Start(head, 0, {}), keeps, facts=facts)
    branch = Branch("b", head, keeps, verdict, finished=Finished(new_test_count=2))
    text = pull_request.text(git, export, branch, contribution_rules.ContributionRules(None, "", [], []))
    phrases = (
        *("1 of the 2 benchmarks", "**75% less time**, which is 4.0 times", "All 2 together take 50% less time"),
        *("- Scan once. It calls `a.b()` (once).", "**Behaviour changes**", "- No hook.", "| `a` |", "| **`b`** |"),
        *("3 tests (1 existing, 2 new)", "old code's output varies", "2 tests (`u.py`), skipped", "git checkout -q -"),
    )
    assert re.search(".*".join(map(re.escape, phrases)), text, re.DOTALL), text
    assert "baseline" not in text and "oracle" not in text


def test_benchmarks_run_by_hand_without_a_plugin(project):
    source = """
        async def later():
            return 1
        def test_it(benchmark):
            assert benchmark(later) == benchmark.pedantic(abs, setup=lambda: ([-1], {})) == 1
    """
    project.write("bench.py", source)
    command = [sys.executable, "-c", PLAIN_TIMER.replace("0.3", "0"), "bench.py"]
    env = project.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
    assert ran.returncode == 0 and len(re.findall(r"test_it: [\d.]+ us", ran.stdout)) == 2, ran


def test_an_unproven_difference_is_no_number():
    text = markdown.benchmarks(verdict_of({"same": 1.002, "faster": 0.5}))
    assert re.search(r"`same` .*\| ~ \| -\d\.\d+% to \+\d\.\d+% \|", text) and "| -50.00% | -50." in text
    assert "no proven change" in markdown.headline(verdict_of({"a": 1.002, "b": 1}))
    assert "unknown" in markdown.headline(verdict_of({"a": 0.5}, pairs=2))
    rise = verdict_of({"coverage": 1.25}, higher=True)
    assert "**+24.99%**" in markdown.headline(rise)
    assert rise.benchmarks[0].pct_interval == pytest.approx([100 / bound - 100 for bound in reversed(rise.interval)])


def test_a_long_table_keeps_what_changed_most():
    text = markdown.benchmarks(verdict_of({f"b{n}": math.exp(n / 1000) for n in range(500)}))
    assert "`b499`" in text and "`b0`" not in text and "440 more" in text


SECTIONS = {"Summary": ["SUMMARY"], "Measurement": ["TABLE"], "Authorship": ["AGENT"]}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("", "## Summary SUMMARY ## Measurement TABLE ## Authorship AGENT"),
        ("- [ ] Signed\n", "## Summary SUMMARY ## Measurement TABLE ## Authorship AGENT --- - [ ] Signed"),
        ("Fixes #\n\nChanges here:\n\n* \n* ", "Changes here: SUMMARY ## Measurement TABLE ## Authorship AGENT"),
        (
            "---\nname: x\n---\n## What type?\n## Description\n<!--\n# Tests\n-->\n## How tested?\n## AI use\nSay.",
            "## What type? ## Description <!-- # Tests --> SUMMARY ## How tested? TABLE ## AI use Say. AGENT",
        ),
        (
            "**What does this do?**\n\nTesting\n---\n\nBenchmarks\n---\n```\n# Summary\n```\n",
            "**What does this do?** SUMMARY Testing --- Benchmarks --- ``` # Summary ``` TABLE ## Authorship AGENT",
        ),
    ],
)
def test_sections_go_where_the_template_asks(template, expected):
    assert " ".join(pull_request_template.fill(template, SECTIONS).split()) == expected


def test_the_template_and_the_policy_are_found(project):
    def read():
        return contribution_rules.read(Git(project.root), project.commit())

    project.write("README.md", "An AI library: serve any LLM with one tool.\n")
    project.write("CONTRIBUTING.md", "Send a pull request, as said in the main guide.\n")
    project.write("src/ai.md", "Not a policy.\n")
    assert read() == (None, "", [], [])
    project.write(".github/PULL_REQUEST_TEMPLATE/bug.md", "bug\n")
    (project.root / ".github/PULL_REQUEST_TEMPLATE/Performance.md").write_bytes(b"\xef\xbb\xbf# What\r\n")
    project.write("docs/dev/contributing.rst", "Rules\n=====\n\nWe do not accept code\nthat an LLM wrote.\n")
    project.write(".github/AI_POLICY.md", "# Policy\n")
    found = read()
    assert found.template == "# What\n"
    assert [at[:2] for at in found.ai_policy] == [(".github/AI_POLICY.md", 1), ("docs/dev/contributing.rst", 5)]
    project.write("pull_request_template.md", "long\n" * 5000)
    assert read().template_path is None and "20,000" in read().warnings[0]


def test_the_files_of_every_target_are_upnotchs(project):
    project.configure(targets={"a": {"program": "a/go.md"}, "b": {"program": "b/go.md"}})
    own = own_files(Git(project.root), Run(1, "t", "a", "", "", 1, project.commit(), "", 0, 0))
    assert {"a/go.md", "b/go.md", "results-b.tsv", "HARNESS.md"} <= own


@pytest.mark.parametrize(
    ("cost", "code", "phrase"), [(101, 0, "no regression"), (120, 1, "Past the guard: `cost` +20.00%")]
)
@needs("bash")
def test_the_documented_workflow_gates_a_shallow_clone(project, cost, code, phrase):
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    step = textwrap.dedent(re.search(r"shell: bash\n +run: \|\n(.*?)```", page, re.DOTALL)[1])
    project.metric().commit()
    project.git("switch", "--quiet", "-c", "topic")
    project.cost(cost)
    project.commit()
    project.git("switch", "--quiet", "main")
    project.commit("main has moved on")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "topic")
    origin, project.root = project.root, project.folder / "ci"
    project.root.mkdir()
    project.git("init", "--quiet")
    project.git("fetch", "--quiet", "--depth", re.search(r"fetch-depth: (\d+)", page)[1], origin.as_uri(), "main")
    project.git("checkout", "--quiet", "--detach", "FETCH_HEAD")
    (project.folder / "upnotch").symlink_to(Path(sys.executable).parent.parent)
    summary = project.folder / "summary.md"
    env = project.env | {"RUNNER_TEMP": str(project.folder), "GITHUB_STEP_SUMMARY": str(summary)}
    ran = subprocess.run(["bash", "-eo", "pipefail", "-c", step], cwd=project.root, env=env, capture_output=True)
    assert ran.returncode == code and phrase in summary.read_text(), ran
    if code:
        project.run("compare", "HEAD~2", "HEAD").refused("shallow", "fetch-depth")
