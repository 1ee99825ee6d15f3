"""The documents of other tools as people write them, and the script that runs an OpenEvolve evaluator."""

import subprocess
import sys
import textwrap

import pytest

from upnotch.languages.detection import InitOptions
from upnotch.setup.layouts import documents, file_lists, past_results, pi, runner
from upnotch.setup.layouts.base import Folder, Layout, PastResult

TRACKED = ("src/a.py", "src/b.py", "src/deep/c.py", "tests/test_a.py", "main.go", "Makefile")


@pytest.mark.parametrize(
    ("lines", "allowed", "forbidden"),
    [
        ("- `src/a.py`, `b.py` — see `main.go`", ["/src/a.py", "/src/b.py"], []),
        ("| File | Use |\n|---|---|\n| `main.go` | calls `src/a.py` |", ["/main.go"], []),
        ("- **src/deep/** - all of it\n- `src/*.py`", ["/src/deep/", "/src/*.py"], []),
        ("1. `src/{a,b}.py`\n2. c.py: the core", ["/src/a.py", "/src/b.py", "/src/deep/c.py"], []),
        ("```\nsrc/a.py  # hot\n```\n### Later\n- [`main.go`](main.go)", ["/src/a.py", "/main.go"], []),
        ("- `src/new.py` (to be written)\n- `gone/x.py`\n- `../x.py`\n- `Makefile`", ["/src/new.py", "/Makefile"], []),
        ("You can change all files in `src/deep/`, with care.", ["/src/deep/"], []),
        (
            "- **Editable:** everything under `src/`\n- Never touch: `main.go`,\n  `src/b.py`\n- `Makefile`",
            ["/src/", "/Makefile"],
            ["/main.go", "/src/b.py"],
        ),
        ("- `src/a.py` — do not change the API\n- `src/b.py` (read-only)", ["/src/a.py"], ["/src/b.py"]),
        (
            "- `src/**`\n## Out of scope\n- `src/a.py`\n- The API of `src/b.py`\n- tests must pass",
            ["/src/**"],
            ["/src/a.py"],
        ),
    ],
)
def test_lists_of_files(tmp_path, lines, allowed, forbidden):
    (tmp_path / "src").mkdir()
    folder = Folder(tmp_path, "", TRACKED, InitOptions())
    assert file_lists.read(folder, f"# Title\n\n## Files in Scope\n\n{lines}\n") == (allowed, forbidden)


@pytest.mark.parametrize(
    ("prompt", "direction"),
    [
        ("- **Primary**: `rate` (ops/s, higher is better)\n- **Secondary**: `cost` (lower is better)", "higher"),
        ("- **Primary:** rate (ops, lower)", "lower"),
        ("### Primary metric\n\n`rate`, where more is better", "higher"),
        ("| rate | primary | higher is better |\n| cost | secondary | lower is better |", "higher"),
        ("Our primary goal is speed.\n\nPrimary metric: `rate`. Maximize `rate`.", "higher"),
        ("- Primary: `rate`\n- Secondary: `cost` (higher is better)", None),
    ],
)
def test_the_primary_metric_of_a_prompt(tmp_path, prompt, direction):
    (tmp_path / "autoresearch.sh").write_text("echo METRIC cost=1\necho METRIC rate=2\n")
    (tmp_path / "autoresearch.md").write_text(prompt)
    layout = pi.read(Folder(tmp_path, "", (), InitOptions()))
    assert (layout.metric, layout.direction) == ("rate", direction)


def test_orders_go_and_knowledge_stays():
    document = textwrap.dedent("""
        # Title
        ## Hardware setup
        One small GPU.
        ## Ideas from this loop
        - Fuse the kernels. Then git
          commit the result.
        - Try bf16.
        ```
        # not a heading
        git reset --hard
        ```
        ## NEVER STOP
        Go on.
    """)
    assert documents.without_orders(document, 2) == (
        "### Hardware setup\n\nOne small GPU.\n\n### Ideas from this loop\n\n- Fuse the kernels.\n- Try bf16."
    )


def test_a_long_log_is_cut_to_its_latest_keeps_and_losers():
    results = [PastResult(f"idea {number} <b>`", "keep" if number < 500 else "discard", 1.0) for number in range(1000)]
    text = past_results.listing(Layout("", (), (), (), metric="m", past_results=results, log="log"))
    assert len(text) < 6000
    assert "- `idea 499 <b>'` (keep, m 1)" in text
    assert "- `idea 999 <b>'` (discard, m 1)" in text


def evaluate(tmp_path, body, *arguments):
    (tmp_path / "evaluator.py").write_text("def evaluate(path):\n" + textwrap.indent(body, "    "))
    command = [sys.executable, runner.__file__, "program.c", "evaluator.py", *arguments]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("body", "score"),
    [
        ("return {'a': 1, 'b c': 2, 'shape': 50, 'flag': True, 'note': 'x'}", 1.5),
        ("return {'points': 4, 'time_score': 2, 'runtime': 90, 'eval_time_ms': 70}", 3.0),
        ("return {'points': 4, 'runtime': -2}", 1.0),
        ("violations = 0\nreturn {'combined_score': violations}", 0.0),
        ("return {'combined_score': -2.5, 'error': 2.5}", -2.5),
        ("return {'combined_score': 0.7, 'error': '3 of 10 are wrong'}", 0.7),
    ],
)
def test_the_runner_prints_a_true_score(tmp_path, body, score):
    done = evaluate(tmp_path, body, "--feature=shape")
    assert done.returncode == 0
    assert f"METRIC combined_score={score}\n" in done.stdout


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return {'combined_score': 0.0, 'error': 'no such function'}", "no such function"),
        ("return {'combined_score': -1e9, 'validity': 0.0}", "validity is 0"),
        (
            "score = 0\ntry:\n    score = -1 / 0\nexcept Exception:\n    pass\nreturn {'score': score}",
            "ZeroDivisionError",
        ),
        ("return {'combined_score': 0.0}", "line 2 of evaluator.py gives a fixed score"),
        ("return {'combined_score': float('nan')}", "nan"),
        ("import openevolve\nopenevolve.EvaluationResult.metrics = {}\nreturn {'a': 1}", "changed EvaluationResult"),
        ("return {'combined_score': float('inf'), 'error': 'out of time'}", "out of time"),
        ("return 3", "returned int"),
        ("while True: pass", "Timeout"),
    ],
)
def test_the_runner_prints_no_score_for_a_failure(tmp_path, body, cause):
    done = evaluate(tmp_path, body, "--timeout=0.2" if cause == "Timeout" else "--timeout=100")
    assert (done.returncode, "METRIC" in done.stdout) == (1, False)
    assert cause in done.stderr


def test_a_second_metrics_direction_is_not_the_firsts():
    text = "The primary metric is `solved`. Secondary metric is `mean_time` (lower is better, as it is quicker)."
    assert documents.direction_of("solved", text) is None and documents.direction_of("mean_time", text) == "lower"
    assert documents.direction_of("solved", "We want `solved`, and `mean_time` (lower is better).") is None
