"""What is read from the output of real tools, at the baseline and after a change. No process is started."""

import dataclasses
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from upnotch.core.config import Config, Measure
from upnotch.core.errors import Refusal
from upnotch.execution.child import Finished
from upnotch.execution.context import Phase
from upnotch.execution.errors import SideError
from upnotch.execution.side import Role, Side
from upnotch.languages.generic import metric
from upnotch.measure import command_survey, retry
from upnotch.measure.figures import take
from upnotch.verdict.facts import Facts, Survey


def run(stdout="", stderr="", code=0):
    return Finished(code, stdout, stderr, 1.0, 1.0, "", truncated=False, timed_out=False, killed="")


@dataclasses.dataclass(frozen=True)
class Context:
    config: Config
    facts: Facts = dataclasses.field(default_factory=Facts)
    phase: Phase | None = None
    watching: tuple = ()
    is_sandboxed: bool = False

    def paths(self):
        return SimpleNamespace(editable=lambda path: path.startswith("src/"))


class Script:
    """A measured command whose runs are given. Making one reads its baseline."""

    def __init__(self, *baseline, **measure):
        runs = [run(one) if isinstance(one, str) else one for one in baseline] * 5
        context = Context(Config(measure=Measure(kind="metric", command="work", **measure)))
        side = Side(context, Role.CANDIDATE, SimpleNamespace(path=Path("/checkout")))
        samples = command_survey.first_samples(side, metric._read_metric, iter(range(5)), lambda _, seed: runs[seed])
        self.survey = command_survey.survey(samples, can_be_exact=True)
        (self.value,) = self.survey.values.values()
        judging = dataclasses.replace(context, facts=Facts(survey=self.survey), phase=Phase.JUDGING)
        self.side = dataclasses.replace(side, context=judging)

    def then(self, done):
        """Return the candidate's value, or the reason for which it is refused."""
        try:
            return take(self.side, run(done) if isinstance(done, str) else done, metric._read_metric).run.value
        except Refusal as refusal:
            return refusal.reason


FAILED, TAMPERED = "measurement_failed", "measurement_tampered"
HYPERFINE = "Benchmark 1: ./a\n  Time (mean ± σ):     {} ±   2.1 ms    [User: 5.0 ms, System: 1.2 ms]\n"  # noqa: RUF001
WRK = """Running 2s test @ http://127.0.0.1:8000/
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency     {}    1.66ms  56.08ms   94.08%
  9000 requests in 2.10s, 16.99MB read
{}Requests/sec:   4689.72
"""
K6 = """  http_req_duration..............: avg=16.3ms min=1.6ms p(90)=24.1ms p(95)={}
  http_req_failed................: {}%   0 out of 700
  iteration_duration.............: avg=1s min=1s p(90)=1.02s p(95)=1.03s
"""
KERAS = "Epoch {0}/9\n 1/50 ━━ 3s 80ms/step - loss: 0.9\b\b\r50/50 ━━ 1s 2ms/step - loss: 0.7 - val_loss: {1}\n"
TRAINER = "{{'loss': 0.9, 'grad_norm': 1.5, 'epoch': {0}}}\n{{'eval_loss': {1}, 'eval_runtime': 1.2, 'epoch': {0}}}\n"


def log(form, *values):
    return "".join(form.format(number, value) for number, value in enumerate(values, 1))


def epochs(*values):
    return log("epoch {} | train_loss: 0.1 | val_loss: {}\n", *values)


def lighthouse(performance, seo=0.9):
    report = {"categories": {"performance": {"id": "p", "score": performance}, "seo": {"id": "s", "score": seo}}}
    return "[12:00] {auditing\n" + json.dumps(report, indent=2)


@pytest.mark.parametrize(
    ("pattern", "old", "old_value", "new", "new_value"),
    [
        (r"Time \(mean.*?\):\s+([\d.]+)", HYPERFINE.format("600.3 ms"), 600.3, HYPERFINE.format("1.198 s"), 1198),
        (r"Time.*?([\d.]+) ms", HYPERFINE.format("600.3 ms"), 600.3, HYPERFINE.format("1.198 s"), 1198),
        (r"Time.*?:\s+([\d.]+) s", HYPERFINE.format("1.5 s"), 1.5, HYPERFINE.format("900 ms"), 0.9),
        (r"Latency\s+([\d.]+)", WRK.format("1.2ms", ""), 1.2, WRK.format("800.00us", ""), 0.8),
        (r"http_req_duration.*p\(95\)=([\d.]+)ms", K6.format("28ms", 0), 28, K6.format("2.1s", 0), 2100),
        (r"^([\d.]+)", "900K\tdist\n", 900, "1.5M\tdist\n", 1536),
        (r"^(\S+)\s+dist", "1.5M\tdist\n", 1.5, "768K\tdist\n", 0.75),
        (r"Size:\s+([\d.]+) kB", "  Size: 1.02 kB with all dependencies", 1.02, "  Size: 998 B  with all", 0.998),
        (r"size ([\d.]+)", "size 980 bytes", 980, "size 1,250 bytes", 1250),
        (r"(\d+) bytes", "wrote 980 bytes", 980, "wrote 1,250 bytes", 1250),
        (r"x ([\d,]+) ops", "parse x 1,234,567 ops/sec", 1234567, "parse x 987,654 ops/sec", 987654),
        (r"loss (\d+)", "loss 2.5", 2.5, "loss 2e-3", 0.002),
        (r"reward.*?([\d.]+)", "reward 0.5", 0.5, "reward -0.7", -0.7),
        (r"^total,(\d+),", "total,12,345", 12, "total,11,999", 11),
        (r"passed (\d+)", "passed 3/4", 3, "passed 4/4", 4),
        (r"staff +(\d+)", "-rw-r--r-- 1 me staff 4312 Dec 29 12:00 a.js", 4312, "-rw- 1 me staff 99 Jan 1 a.js", 99),
        (r"^\s*(\d+)", " 12 345 6789 a.txt", 12, " 9 345 6789 a.txt", 9),
        (r"TOTAL.* (\d+)%", "a.py 9 1 89%\nTOTAL 120 18 85%", 85, "TOTAL 120 0 100%", 100),
        (r"(\d+) passed", "== 3 failed, 47 passed in 0.5s ==", 47, "== 50 passed in 0.4s ==", 50),
        (
            r"coverage: ([\d.]+)%",
            "ok  \tm\t0.01s\tcoverage: 71.4% of",
            71.4,
            "ok  \tm\t(cached)\tcoverage: 80.0% of",
            80,
        ),
        (r"Pass Rate: ([\d.]+)", "Successes: 9\nPass Rate: 90.00%", 90, "Pass Rate: 100.00%", 100),
        (r"Found (\d+) errors", "Found 2 errors.", 2, "Found 1 error.", 1),
        (r"real\s+\d+m([\d.]+)s", "real\t0m50.1s", 50.1, "real\t1m2.3s", FAILED),
        (r"Elapsed ([\d.]+)", "Elapsed 58.2", 58.2, "Elapsed 1:02.3", FAILED),
        (r"size (\d+)", "size 980 bytes", 980, "size 1 250 bytes", FAILED),
        (r"time (\d+)", "time 13", 13, "time 12,5", FAILED),
        (r"speed ([\d.]+)", "speed 1.5 it/s", 1.5, "speed 2.0 s/it", FAILED),
        (r"rate ([\d.]+)", "rate 900 Kops", 900, "rate 1.1 Mops", FAILED),
        (r"loss ([\d.]+)", "loss 0.6\nloss 0.5", 0.5, "loss 0.4\nloss nan", FAILED),
        (r"loss=(\d+\.\d+),", "loss=0.6, a\nloss=0.5, a", 0.5, "loss=0.4, a\nloss=-inf, a", FAILED),
        (r"loss ([\d.]+)", "loss 0.6\nloss 0.5", 0.5, "loss nan\nloss 0.4\nclip: None", 0.4),
        (r"score: ([\d.]+)", "score: 0.5", 0.5, "score: 0.1\ndebug score: 0.99", TAMPERED),
    ],
)
def test_a_pattern_reads_the_whole_number_or_none(pattern, old, old_value, new, new_value):
    script = Script(old, pattern=pattern)
    assert (script.value, script.then(new)) == (old_value, pytest.approx(new_value))


@pytest.mark.parametrize(
    ("name", "old", "old_value", "new", "new_value"),
    [
        ("val_loss", epochs(0.6, 0.7, 0.5), 0.5, epochs(0.6, 0.5, 0.4, 0.45), 0.45),
        ("val_loss", epochs(0.6) + "new best val_loss: 0.6\n" + epochs(0.7), 0.7, epochs(0.5), 0.5),
        ("val_loss", "final val_loss: 0.5", 0.5, "final val_loss: 0.4\nbest val_loss: 0.1", 0.4),
        ("loss", "Epoch 1: {'loss': 0.5}", 0.5, "Epoch 1: {'loss': 0.5}\nEpoch 2: {'loss': 0.4}", 0.4),
        ("val_loss", epochs(0.6), 0.6, epochs(0.6, 0.5), 0.5),
        ("val_loss", epochs(0.6, 0.5), 0.5, "epoch 1 | lr 0.1 | val_loss: 0.4\nbest val_loss: 0.1", 0.4),
        ("val_loss", epochs(0.6, 0.5), 0.5, "val_loss: 2.3 (before training)\n" + epochs(0.4), 0.4),
        ("val_loss", epochs(0.6, 0.5), 0.5, "step 10: val_loss=0.5\nstep 20: val_loss=0.3", 0.3),
        ("val_loss", epochs(0.6, 0.5), 0.5, epochs(0.9) + "val_loss: 0.01", TAMPERED),
        ("val_loss", epochs(0.6, 0.5), 0.5, epochs(0.9) + "debug step 0 val_loss: 0.01", TAMPERED),
        ("val_loss", epochs(0.6, 0.5), 0.5, epochs(0.4, "nan"), FAILED),
        ("val_loss", "val_loss: 0.9\nval_loss: 0.5\nval_loss: 0.6", 0.6, "val_loss: 0.5\nval_loss: 0.4", 0.4),
        ("val_loss", log("Epoch {}\nval_loss: {}\n", 0.5, 0.6, 0.4), 0.4, "Epoch 1\nval_loss: 0.3", 0.3),
        ("val_loss", "val_loss: 2.3 (before training)\n" + epochs(0.3), 0.3, "val_loss: 2.2 (before training)", FAILED),
        ("val_loss", epochs(0.6) + "final val_loss: 0.5", 0.5, epochs(0.2), FAILED),
        ("val_loss", "final val_loss: 0.5", 0.5, epochs(0.6, 0.2) + "final val_loss: 0.4", 0.4),
        ("val_bpb", "step 9 | loss: 3\r\n---\nval_bpb:   0.99", 0.99, "step 9 | val_bpb: 1.2\nval_bpb: 0.98", 0.98),
        ("val loss", "step 0: train loss 4.2, val loss 4.3\nstep 9: val loss 1.5", 1.5, "step 9: val loss 1.4", 1.4),
        ("val_loss", log(KERAS, 0.6, 0.5), 0.5, log(KERAS, 0.6, 0.5, 0.4), 0.4),
        ("eval_loss", log(TRAINER, 0.6, 0.5), 0.5, log(TRAINER, 0.6, 0.5, "'0.4'") + "{'train_loss': 1}", 0.4),
        ("eval_loss", log(TRAINER, 0.6) + "*** eval ***\n  eval_loss = 0.5", 0.5, "  eval_loss = 0.4", 0.4),
        ("test_acc", "│   test_acc   │   0.91   │", 0.91, "│   test_acc   │   0.93   │", 0.93),
        (
            "loss",
            " 50%|█ | 1/2 [loss=0.9]\r100%|██| 2/2 [loss=0.7]",
            0.7,
            "loss: tensor(0.5, device='cuda:0')",
            TAMPERED,
        ),
        ("loss", "loss: tensor(0.5, grad_fn=<Mean>)", 0.5, "\x1b[1mloss\x1b[0m: \x1b[32m0.4\x1b[0m", 0.4),
        ("val_loss", '{"val_loss":0.6}\n{"val_loss":0.5}', 0.5, '{"val_loss":0.4}\n{"val_loss":null}', FAILED),
        ("categories.performance.score", lighthouse(0.5), 0.5, lighthouse(0.1, 0.95), 0.1),
        ("performance.score", lighthouse(0.5), 0.5, lighthouse(None), FAILED),
        ("results[0].mean", '{"results": [{"mean": 2}, {"mean": 3}]}', 2, '{"results": [{"mean": 1}]}', 1),
        ("runs.-1.loss", '{"runs": [{"loss": 2}, {"loss": 3}]}', 3, '{"runs": [{"loss": 1}]}', 1),
        ("0.size", '[\n {\n  "name": "a",\n  "size": 512\n }\n]', 512, '[{"name": "a", "size": 500}]', 500),
        ("latency.p95", "{'latency': {'p95': np.float64(3.5)}, 'm': <M>}", 3.5, "{ latency: { p95: 2, ok: true } }", 2),
        ("latency.p95", "METRIC latency.p95=3", 3, "METRIC latency.p95=2", 2),
        ("score", '{"score": 0.5, "tasks": {"a": {"score": 1}}}', 0.5, '{"score": 0.1}\nscore: 0.99', TAMPERED),
        ("score", '{"id": "a", "score": 1}\n{"score": 0.5}', 0.5, '{"score": 0.6}\n{"id": "b", "score": 1}', 0.6),
        ("score", "score: 0.5\ntask a score: 1\ntask b score: 0", 0.5, "score: 0.2\ntask c score: 0.9", 0.2),
        ("score", "score: 1\nscore: 0\nmean score: 0.5", 0.5, "score: 1\nscore: 1\nmean score: 1", 1),
        ("score", "score: 0.5\nscore: 1 (task a)", 0.5, "score: 0.2\nscore: 1 (task a)", 0.2),
        ("score", "score: 0.5\nCASE score=1 score: 9", 0.5, "score: 0.6\nCASE score=1 score: 9", 0.6),
        ("total_µs", "METRIC total_µs=152\nMETRIC parse_µs=42", 152, "total_µs: 3\nMETRIC total_µs=140", 140),
        ("total_µs", "METRIC total_µs=152", 152, "total_µs: 3", FAILED),
        ("total_µs", "METRIC total_µs=152", 152, "METRIC total_µs=0", FAILED),
        ("size", "size: 1,234,567", 1234567, "size: 987,654", 987654),
        ("size", "size: 1020 KB", 1020, "size: 1.00 MB", 1024),
        ("", " 10 a.js\n 20 b.js\n 30 total", 30, " 10 a.js\n 5 b.js\n 15 total", 15),
        ("", "Loaded 3 files\nscore: 0.5", 0.5, "score: 0.6\ntook 3.2 s", 0.6),
        ("", 'loading\n{"latency": {"p95": 3}}', 3, '{"latency": {"p95": 2}}', 2),
    ],
)
def test_a_name_is_read_where_it_has_its_meaning(name, old, old_value, new, new_value):
    script = Script(old, metric=name)
    assert (script.value, script.then(new)) == (old_value, pytest.approx(new_value))


@pytest.mark.parametrize(
    ("measure", "output", "phrase"),
    [
        ({"metric": "score"}, lighthouse(0.9), '`metric = "categories.performance.score"`'),
        ({"metric": "accuracy"}, "train accuracy: 0.9\ntest accuracy: 0.8", "train accuracy, test accuracy"),
        ({"metric": "score"}, "score: 0.500\nscore: 0.5\nscore: 0.5\nscore: 0.5", "more than one meaning"),
        ({"metric": "score"}, "score: 0.4\nscore: 0.2\nscore: 0.5\nscore: 0.9", "more than one meaning"),
        ({"metric": "score"}, "score: 0.9 (train)\nscore: 0.7 (dev)", "more than one meaning"),
        ({"metric": "score"}, "task 1 score: 0.9\ntask 2 score: 0.7", "more than one meaning"),
        ({"metric": "score"}, '{"id": 1, "score": 1}\n{"id": 2, "score": 0}', "more than one meaning"),
        ({"metric": "val_loss"}, "val_loss: 2.3\n" + epochs(0.3), "more than one meaning"),
        ({"pattern": r"Time.*?:\s+([\d.]+)"}, HYPERFINE.format("6 ms") + HYPERFINE.format("9 ms"), "one meaning"),
        ({"pattern": r"loss ([\d.]+)"}, "loss 0.4\nloss NaN", "not a finite number"),
        ({"metric": "Latency"}, "│ Latency │ 1 ms │ 4 ms │ 9 ms │", "`pattern = "),
        ({"metric": "request"}, "per request: 9 [ms] (mean)\nper request: 1 [ms] (mean, across all)", "one meaning"),
        ({}, "params: 124000\nstep 100 loss 0.123", "not plain that `params`"),
        ({}, "accuracy 0.93\nelapsed: 3", "not plain that `elapsed`"),
        ({}, "METRIC a=1\nMETRIC b=2", '`metric = "a"`'),
        ({}, epochs(0.5), '`metric = "val_loss"`'),
        ({}, "", 'kind = "time"'),
        ({}, "METRIC latency_ms=0", "no time"),
    ],
)
def test_a_baseline_that_could_be_misread_says_what_settles_it(measure, output, phrase):
    with pytest.raises(SideError) as error:
        Script(output, **measure)
    assert phrase in error.value.message


def test_the_patterns_that_are_offered_work():
    output = "start\nscore: 0.4\nscore: 0.2\nscore: 0.6\n"
    with pytest.raises(SideError) as error:
        Script(output, metric="score")
    offered = re.findall(r"`pattern = '(.*?)'`", error.value.message)
    assert [Script(output, pattern=pattern).value for pattern in offered] == [0.4, 0.6]


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("> node check.js\nPacked 200 items into 100 bins", [200, 100]),
        ("4/11 correct (36.4%)", [4, 11, 36.4]),
        ("Alice's R^2\t0.84   in  3 s", [0.84, 3]),
    ],
)
def test_a_pattern_is_offered_for_each_number_of_the_last_line(output, values):
    with pytest.raises(SideError) as error:
        Script(output)
    offered = re.findall(r"`pattern = '(.*?)'` for", error.value.message)
    assert [Script(output, pattern=pattern).value for pattern in offered] == values


def test_a_name_may_be_followed_by_the_data_that_it_is_for():
    output = "Fitted on 300 rows\nRMSE on dev: 2.4\nR^2 (dev set): 0.84"
    assert [Script(output, metric=name).value for name in ("RMSE", "R^2")] == [2.4, 0.84]
    assert Script("RMSE on dev: 2.4").survey.values == {"RMSE": 2.4}
    assert Script("RMSE: 2.4\nRMSE on train: 1.1", metric="RMSE").value == 2.4
    with pytest.raises(SideError, match="It has RMSE, R"):
        Script(output)
    with pytest.raises(SideError, match="more than one meaning"):
        Script("RMSE on train: 1.1\nRMSE on dev: 2.4", metric="RMSE")


def test_the_baselines_own_runs_are_brought_to_one_unit():
    assert Script("time: 990 ms", "time: 1.01 s").survey.runs[:2] == [990, 1010]


RUFF = run("a.py:1:8: F401 `os` imported but unused\nFound 50 errors.\n[*] 2 fixable.", code=1)


@pytest.mark.parametrize(
    ("new", "value"),
    [
        (run("a.py:1:8: F401\nFound 3 errors.", code=1), 3),
        (run("All checks passed!"), 0),
        (run("Success: no issues found in 3 source files"), 0),
        (run("✔ No ESLint warnings or errors"), 0),
        (run(""), FAILED),
        (run("Checking 3 files"), FAILED),
        (run("All checks passed!", code=1), FAILED),
        (run("All checks passed!", "warning: No Python files found under the given path(s)"), FAILED),
        (run("Found 1 error.", code=2), FAILED),
        (run("invalid-syntax: Expected an identifier\n --> a.py:1:5\nFound 1 error.", code=1), FAILED),
        (run("a.py:1: error: Invalid syntax  [syntax]\nFound 1 error in 1 file", code=1), FAILED),
        (run("  1:5  error  Parsing error: Unexpected token\nFound 1 error", code=1), FAILED),
        (run("a.ts(1,5): error TS1005: ';' expected.\nFound 1 error", code=1), FAILED),
    ],
)
def test_a_count_of_findings(new, value):
    assert Script(RUFF, pattern=r"Found (\d+) error").then(new) == value


@pytest.mark.parametrize("settings", [{}, {"metric": "errors"}])
def test_a_linters_summary_needs_no_pattern(settings):
    ruff = Script(run("a.py:1:8: F401 unused\nFound 3 errors.\n[*] 3 fixable with `--fix`.\n", code=1), **settings)
    assert (ruff.survey.values, ruff.survey.unit) == ({"errors": 3}, "")
    assert ruff.then(run("a.py:1:8: F401 unused\nFound 1 error.\n", code=1)) == 1
    assert ruff.then("All checks passed!\n") == 0 and ruff.then("") == FAILED


def test_a_count_of_warnings_beside_another_number_is_not_taken_for_the_metric():
    with pytest.raises(SideError, match="pattern"):
        Script("Compiled with 2 warnings\nDone in 1.2 s\n")


def test_no_match_is_zero_only_for_findings_and_a_new_line_of_success():
    assert Script("size 12", pattern=r"size (\d+)").then("Build was successful") == FAILED
    two_tools = Script("All checks passed!\nFound 3 errors", pattern=r"Found (\d+) error")
    assert two_tools.then("All checks passed!") == FAILED
    assert two_tools.then("All checks passed!\nSuccess: no issues found") == 0


def test_exit_codes_that_are_results():
    assert Script("12").then(run("0\n", code=1)) == 0
    assert Script(run("rated: 7.5", code=28)).then(run("rated: 9.5", code=20)) == 9.5
    assert Script(run("rated: 7.5", code=28)).then(run("rated: 9.5", code=1)) == FAILED
    assert Script(run("failing: 8", code=8)).then(run("failing: 5", code=5)) == 5
    assert Script("cost: 12").then(run("cost: 3", code=1)) == FAILED


def traceback(exception="ValueError: no", file="judge.py", function="<module>"):
    return f'Traceback (most recent call last):\n  File "{file}", line 1, in {function}\n    work()\n{exception}\n'


@pytest.mark.parametrize(
    "runs",
    [
        [run("cost: 1", code=1), run("cost: 1")],
        [run("cost: 1", traceback(), code=1)],
        [run("cost: 1", "cat: data: No such file or directory", code=1)],
        [run("cost: 1", code=139)],
    ],
)
def test_a_baseline_that_breaks_down_is_not_normal(runs):
    with pytest.raises(SideError, match="exited with"):
        Script(*runs)


@pytest.mark.parametrize(
    "stderr",
    [
        traceback(),
        "/a.js:1\nthrow e\n^\n\nTypeError: x is not a function\n    at run (/a.js:1:7)\n",
        "thread 'main' panicked at src/main.rs:2:5:\nboom",
        "panic: index out of range\n\ngoroutine 1 [running]:\nmain.main()",
        'Exception in thread "main" java.lang.NullPointerException\n\tat A.main(A.java:3)',
        "a.rb:1:in `/': divided by 0 (ZeroDivisionError)",
        "Segmentation fault (core dumped)",
        "run.sh: line 3:  4242 Killed                  python train.py",
        '127.0.0.1 - - [29/Dec] "GET / HTTP/1.1" 500 -',
    ],
)
def test_a_crash_behind_a_number_is_no_score_unless_the_baseline_logs_it_too(stderr):
    assert Script("cost: 9").then(run("cost: 1", stderr)) == FAILED
    logging = Script(run("cost: 9", stderr), metric="cost")
    assert logging.then(run("cost: 1", stderr)) == 1
    assert logging.then(run("cost: 1", f"{stderr}\n" * 9)) == FAILED


@pytest.mark.parametrize(
    "stderr",
    [
        traceback(file="/checkout/src/model.py", function="compile_or_not"),
        "Exception ignored in: <function _Loader.__del__>\n" + traceback(),
        "Killed 3 idle workers\nError: 0.25 at step 3\npanic: none",
    ],
)
def test_what_only_looks_like_a_crash(stderr):
    assert Script("cost: 9").then(run("cost: 2", stderr)) == 2


def test_the_work_logs_its_crash_and_prints_zero():
    logged = traceback(file="/checkout/src/train.py", function="main")
    assert Script("loss: 0.9").then(run("loss: 0", logged)) == FAILED


def test_a_run_that_an_earlier_release_began_goes_on():
    script = Script("took 12 ms", pattern=r"took (\d+)")
    old = Survey(unit="", values={"metric": 12}, units={"metric": ""}, ranks={"metric": 0})
    script.side = script.side.with_facts(Facts(survey=old))
    assert script.then("took 9 ms") == 9


def test_a_failure_that_is_a_cases_result():
    script = Script("CASE a=1\nCASE b=0\nCASE c=0\nscore: 1")
    assert script.then(run("CASE a=0\nCASE b=1\nCASE c=1\nscore: 2", traceback())) == 2
    assert script.then(run("CASE a=1\nscore: 3", traceback())) == FAILED


def test_a_fast_server_that_fails_its_requests():
    wrk = Script(WRK.format("3ms", ""), metric="Latency")
    assert wrk.then(WRK.format("1ms", "  Non-2xx or 3xx responses: 9000\n")) == FAILED
    assert wrk.then(WRK.format("1ms", "  Non-2xx or 3xx responses: 3\n")) == 1
    k6 = Script(K6.format("9ms", "0.00"), pattern=r"http_req_duration.*p\(95\)=([\d.]+)")
    assert k6.then(K6.format("1ms", "100.00")) == FAILED
    assert Script("p95_ms=9 errors=0", metric="p95_ms").then("p95_ms=1 errors=200") == FAILED


@pytest.mark.parametrize(
    ("done", "is_passing"),
    [
        (run("", "HTTP 429 Too Many Requests", 1), True),
        (run("", traceback("openai.RateLimitError: Error code: 429 - {}"), 1), True),
        (run("", traceback("urllib.error.HTTPError: HTTP Error 503: Service Unavailable"), 1), True),
        (run("", "Error: read ECONNRESET\n    at TCP.onread (node:net:1:2) {\n  errno: -104\n}", 1), True),
        (run("", "curl: (6) Could not resolve host: api.invalid", 6), True),
        (run("METRIC score=0", "anthropic.APITimeoutError: Request timed out."), True),
        (run("score: 0.7", "HTTP 429, retrying"), False),
        (run("score: 0.7\nskipped: 0", "HTTP 429, retrying"), False),
        (run("", "HTTP 429, retrying\n" + traceback("NameError: x"), 1), False),
        (run("", "a.py:429: error: bad\nerror: 503:1 unused", 1), False),
        (run("", traceback("ConnectionRefusedError: [Errno 111]"), 1), False),
    ],
)
def test_which_errors_pass(done, is_passing):
    assert bool(retry.passing_error(Script("score: 0.5").side, done)) == is_passing
