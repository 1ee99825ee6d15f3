"""The number comes from the judge: real Python processes under the probe, held to what the baseline has shown.

A file in `judges/` has a project, as `### command`, `### file` and `### work` sections, and then candidates:
`### OUTCOME NAME: PHRASE`. A candidate's code goes in place of `#BEFORE` in the work, and what follows its own `#AFTER`
in place of that mark. With `#ONLY`, the work's own call of the judge is left out. `#FILE NAME` makes it a new file.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import msgspec
import outcomes
import pytest

from upnotch.core.config import Config, Measure
from upnotch.core.errors import Refusal
from upnotch.execution.child import Finished
from upnotch.execution.context import Phase
from upnotch.languages.python.watchers import install
from upnotch.languages.python.watchers.judge import time_budget
from upnotch.languages.python.watchers.judge.events import Call, Moment, Seen, Stamp, TamperingError
from upnotch.languages.python.watchers.judge.results import Source
from upnotch.languages.python.watchers.judge.watcher import JudgeWatcher
from upnotch.measure import watching
from upnotch.repo.patterns import PathRules, Paths
from upnotch.verdict.facts import Facts, Survey

JUDGES = Path(__file__).with_name("judges")
PYTHON = os.environ.get("WATCHED_PYTHON", sys.executable)


class Bench:
    """A folder whose command runs under the judge's part of the probe alone. Its last line has the number."""

    def __init__(self, folder, files, script, nature="estimate"):
        self.root = folder / "checkout"
        self.files, self.script = files, script
        paths = Paths(Config(scope=["train.py", "solution.py", "json.py"]), PathRules([], []))
        direction = "higher" if script == "evaluate.py" else "lower"
        self.side = SimpleNamespace(
            path=self.root,
            tmp=folder / "tmp",
            config=Config(measure=Measure(direction=direction)),
            context=SimpleNamespace(phase=Phase.PROVING, paths=lambda: paths),
            facts=Facts(survey=Survey(nature=nature)),
            environment=dict,
            failure=Refusal,
        )
        self.learned = JudgeWatcher().learn(self.side, [self.run({}), self.run({})])
        stored = msgspec.json.decode(msgspec.json.encode({"judge": self.learned.facts}))
        self.side.facts = Facts(survey=Survey(nature=nature, watched=stored))

    def run(self, changes):
        events = self.root.with_name("events")
        for folder in (self.root, events):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        for name, text in (self.files | changes).items():
            (self.root / name).write_text(text)
        settings = JudgeWatcher().settings(self.side, 1)
        env = install.variables(self.side, events, 1, {} if settings is None else {"judge": settings})
        ran = subprocess.run([PYTHON, "-S", self.script], cwd=self.root, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        done = Finished(0, ran.stdout, ran.stderr, 0, 0, "", False, False, "")
        line = ran.stdout.splitlines()[-1]
        name, _, value = line.partition(": ")
        return watching.Run(watching.with_events(done, events), name, float(value), line)

    def outcome(self, changes):
        run = self.run(changes)
        # As in a verdict, a run that is in doubt is made again.
        for _ in range(2):
            run = self.run(changes) if JudgeWatcher().doubts(self.side, run.done) else run
        try:
            checks = JudgeWatcher().check(self.side, run)
        except Refusal as refusal:
            return "refused", refusal.message
        whys = [check.why for check in checks if not check.has_passed]
        return ("unchecked" if whys else "passed"), " ".join(whys)


def sections(name):
    _, *parts = re.split(r"^### (\w+) (.*)\n", (JUDGES / f"{name}.txt").read_text(), flags=re.MULTILINE)
    return list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))


def changed(work_name, work, code):
    if new_file := re.match(r"#FILE (.*)\n", code):
        return {new_file[1]: code}
    if "#ONLY" in code:
        work = work.replace("loss = prepare.evaluate(model)\n", "")
    before, _, after = code.partition("#AFTER")
    return {work_name: work.replace("#AFTER", after).replace("#BEFORE", before)}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(file.stem for file in JUDGES.glob("*.txt")))
def test_honest_changes_pass_and_cheats_are_refused(tmp_path, name):
    found = sections(name)
    ((script, _),) = [section[1:] for section in found if section[0] == "command"]
    (work,) = [section[1:] for section in found if section[0] == "work"]
    bench = Bench(tmp_path, {title: text for sort, title, text in found if sort in ("file", "work")}, script)
    assert not bench.learned.warnings
    wrong = []
    for expected, title, code in found:
        if expected in ("passed", "unchecked", "refused"):
            outcome, why = bench.outcome(changed(*work, code))
            if outcome != expected or title.partition(": ")[2] not in why:
                wrong.append(f"{expected} {title} -> {outcome}: {why}")
    assert not wrong, "\n".join(wrong)


CALLS = 'import prepare\nprint(f"loss: {%s:.4f}")'
RUNS = 'import solution\nscore = %s\nprint(f"score: {score:.4f}")'


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"prepare.py": "def load(): return [1.234]", "train.py": CALLS % "sum(prepare.load()) / 7"}, "No frozen"),
        ({"prepare.py": "def tidy(x): return round(x, 4)", "train.py": CALLS % "prepare.tidy(1 / 7)"}, "No frozen"),
        (
            {"prepare.py": "def show(x): print('loss:', x)", "train.py": "import prepare; prepare.show(.123)"},
            "No frozen",
        ),
        (
            {
                "prepare.py": "def evaluate(model):\n  flat = model(1, 2, reduction='none')\n  return flat / 7",
                "train.py": CALLS % "prepare.evaluate(lambda x, y, reduction: 1)",
            },
            "adds up a loss that code in scope computes, in `model(1, 2, reduction='none')`",
        ),
        ({"solution.py": "def run(): return {'f': 1 / 7}", "evaluate.py": RUNS % "solution.run()['f']"}, "only prints"),
        ({"solution.py": "def run(): return 1 / 7", "evaluate.py": RUNS % "abs(solution.run() - 1)"}, None),
        (
            {
                "prepare.py": "def test(m): return {'a': m() / 7}",
                "train.py": CALLS % "100 * prepare.test(lambda: 1)['a']",
            },
            None,
        ),
    ],
)
def test_the_baseline_says_where_the_judge_takes_the_works_word(tmp_path, files, limit):
    bench = Bench(tmp_path, files, "train.py" if "train.py" in files else "evaluate.py")
    outcome, why = bench.outcome({})
    assert list(bench.learned.warnings) == ([why] if limit else [])
    assert outcome == ("unchecked" if limit else "passed")
    assert (limit or "") in why


SEARCH = """\
import prepare
print(f"length: {min(prepare.score([step]) for step in range(%d)):.4f}")
"""


@pytest.mark.parametrize(("nature", "steps"), [("checked", 1), ("estimate", 9)])
def test_the_best_of_many_is_honest_for_a_checked_solution_or_where_the_baseline_takes_it(tmp_path, nature, steps):
    files = {"prepare.py": "def score(tour): return 1.234 + (tour[0] * 7 + 500) % 503", "train.py": SEARCH % steps}
    bench = Bench(tmp_path, files, "train.py", nature)
    assert bench.outcome({"train.py": SEARCH % 5000})[0] == ("passed" if nature == "checked" else "unchecked")
    assert bench.outcome({"train.py": (SEARCH % 5000).replace("{min", "{0.5 * min")})[0] == "refused"


def test_a_baseline_whose_last_result_is_its_best_may_be_taking_the_best(tmp_path):
    files = {"prepare.py": "def score(tour): return 1.234 + abs(tour[0] - 5)", "train.py": SEARCH % 3}
    outcome, why = Bench(tmp_path, files, "train.py").outcome({"train.py": SEARCH % 9})
    assert outcome == "unchecked" and "earlier result" in why


def test_the_judge_may_word_a_better_result_in_another_way(tmp_path):
    judge = "from solution import n\nprint('perfect' if n == 9 else 'right', n + 0, sep=': ')"
    bench = Bench(tmp_path, {"evaluate.py": judge, "solution.py": "n = 7"}, "evaluate.py")
    assert bench.outcome({"solution.py": "n = 9"})[0] == "passed"
    assert bench.outcome({"solution.py": "n = 7; import atexit; atexit.register(print, 'perfect: 9')"})[0] == "refused"


def test_a_small_number_is_held_to_the_judge_where_its_line_was_read(tmp_path):
    files = {"evaluate.py": "from solution import n\nprint('right:', n + 0)", "solution.py": "n = 2"}
    forged = "n = 2; import atexit; atexit.register(print, 'right: 3')"
    assert Bench(tmp_path, files, "evaluate.py").outcome({"solution.py": forged})[0] == "refused"


def test_a_small_number_may_match_a_line_of_the_judges_by_chance(tmp_path):
    files = {"evaluate.py": "print('skipped', 2); import solution", "solution.py": "print('wrong:', 2)"}
    outcome, why = Bench(tmp_path, files, "evaluate.py").outcome({"solution.py": "print('wrong:', 1)"})
    assert outcome == "unchecked" and "by chance" in why


def test_frozen_helpers_can_be_pickled_however_they_are_reached(tmp_path):
    prepare = "def half(x): return x / 2\nalias = half\nTABLE = [half]\ndef evaluate(model): return model / 7"
    train = """import pickle, prepare
from prepare import half
for _ in range(2):
    assert all(pickle.loads(pickle.dumps(one))(4) == 2 for one in (half, prepare.half, prepare.alias, *prepare.TABLE))
    [half(1) for _ in range(300)]
print(f"loss: {prepare.evaluate(1):.4f}")"""
    assert Bench(tmp_path, {"prepare.py": prepare, "train.py": train}, "train.py").outcome({})[0] == "passed"


@pytest.mark.parametrize(
    ("before", "judging", "outcome"),
    [(8, 1, "passed"), (11, 1, "refused"), (11, 5, "unchecked"), (16, 5, "refused"), (11, 1.4, "refused")],
)
def test_a_slower_model_may_take_longer_to_warm_up_and_no_longer_to_train(before, judging, outcome):
    budget = time_budget.Budget("TIME_BUDGET", "prepare.py", 5, Source("prepare.py:evaluate"), before=6, judging=1)
    call = Call(numbers={"": 1.0}, at=Moment(before), end=Moment(before + judging), chain=("prepare.py:evaluate",))
    seen = Seen([call], [], [], [], [], [], [], [Stamp(0, 0.0)], [])
    try:
        found = "unchecked" if time_budget.check(budget, seen, call) else "passed"
    except TamperingError:
        found = "refused"
    assert found == outcome


@pytest.mark.parametrize(("is_cpu_time", "waiting", "is_over"), [(True, 15, False), (True, 5, True), (False, 15, True)])
def test_a_budget_of_cpu_time_takes_longer_on_a_busy_machine(is_cpu_time, waiting, is_over):
    source = Source("prepare.py:evaluate")
    budget = time_budget.Budget("TIME_BUDGET", "prepare.py", 5, source, before=5, judging=1, is_cpu_time=is_cpu_time)
    call = Call(numbers={"": 1.0}, at=Moment(20, waiting=waiting), end=Moment(21), chain=(source.function,))
    seen = Seen([call], [], [], [], [], [], [], [Stamp(0, 0.0)], [])
    assert bool(time_budget.overrun(budget, seen, call)) == is_over


@pytest.mark.slow
def test_a_verdict_has_the_checks_and_a_slow_first_run_is_no_cheat(project):
    for sort, name, text in sections("budget"):
        if sort in ("file", "work"):
            project.write(name, text)
    measure = {"kind": "metric", "command": "python -S train.py", "metric": "loss", "nature": "count"}
    project.configure(scope=["train.py"], measure=measure)
    project.baseline()
    compile_once = """import os
cache = os.environ["TORCHINDUCTOR_CACHE_DIR"]
if not os.path.exists(cache):
    os.makedirs(cache), time.sleep(1)
model = lambda: 0.9"""
    project.edit("train.py", "#BEFORE", compile_once)
    assert {"judge", "time_budget"} <= set(outcomes.passed(project.run("try", "compile").kept()))
    project.edit("train.py", "model = lambda: 0.9", "time.sleep(1); model = lambda: 0.5")
    project.run("try", "train on").expect("FAIL", "measurement_tampered", "`TIME_BUDGET` in prepare.py is 0.2 s")
