"""Plain `init` takes over the set-ups of other tools, and harms none of their files."""

import json

import pytest
from support import agent, brief

from upnotch import languages
from upnotch.core.errors import UsageError
from upnotch.languages.detection import InitOptions
from upnotch.repo.git import Git
from upnotch.setup.layouts.takeover import detect_with_layouts

PROGRAM = """
    # Tiny research

    ## Setup

    1. Make a branch: `git checkout -b research/today`.
    2. Read `prepare.py` and `train.py`.

    ## Experimentation

    Wide models have never paid off here.

    **What you CAN do:**
    - Modify `train.py`, and nothing else.

    **What you CANNOT do:**
    - Modify `prepare.py`.

    **The goal: get the {goal}.** Afterwards, add a row to results.tsv.

    ## The experiment loop

    LOOP FOREVER:

    1. Think of something.
    2. Run `uv run train.py > run.log 2>&1`, then `grep "^{metric}:" run.log`.
    3. If it got worse, git reset.
"""
RESULTS = """\
commit\t{metric}\tmemory_gb\tstatus\tdescription
a1b2c3d\t3.100000\t1.0\tkeep\tbaseline
b2c3d4e\t3.300000\t1.0\tdiscard\tswitch to tanh
c3d4e5f\t0.000000\t0.0\tcrash\tdouble the width
"""
PROMPT = """
    # Autoresearch: a cheaper answer

    ## Metrics
    - **Primary**: `points` (unitless, **higher is better**)
    - **Secondary**: `size` (bytes, lower is better)

    ## Files in Scope
    - `src/` — the code
    - `tests/` — add tests as you go
    - `bench.sh` — add timers if you need them

    ## Off Limits
    - `src/table.sh` — generated

    ## Constraints
    - Keep the output in ASCII.
    - Call log_experiment after each run.
"""
EVALUATOR = """
    import runpy

    from openevolve.evaluation_result import EvaluationResult

    def is_valid(tour):
        return sorted(tour) == [0, 1, 2, 3]

    def evaluate(program_path):
        try:
            tour = runpy.run_path(program_path)["run"]()
            assert is_valid(tour)
            length = sum(abs(a - b) for a, b in zip(tour, tour[1:]))
            return EvaluationResult(metrics={"combined_score": -length, "length": length})
        except Exception:
            return {"combined_score": 0.0}
"""
EVOLVED = """
    # EVOLVE-BLOCK-START
    def solve():
        return [0, 3, 1, 2]
    # EVOLVE-BLOCK-END

    def run():
        return solve()
"""


def karpathy(project, metric="val_bpb", goal="lowest val_bpb", folder=""):
    project.write(f"{folder}program.md", PROGRAM.format(metric=metric, goal=goal))
    project.write(
        f"{folder}prepare.py",
        """
        import os

        TIME_BUDGET = 5 * 60
        CACHE = os.path.join(os.path.expanduser("~"), ".cache", "tinyresearch")

        def evaluate(guess):
            with open(os.path.join(CACHE, "target")) as file:
                return abs(guess - float(file.read())) + 0.5
        """,
    )
    train = (
        f"from prepare import evaluate\n\nguess = 4\nprint(f'{metric}: {{evaluate(guess):.6f}}')\nprint('steps: 9')\n"
    )
    project.write(f"{folder}train.py", train)
    project.commit()
    project.write(f"{folder}results.tsv", RESULTS.format(metric=metric))
    project.write(f"{folder}run.log", "the last run\n")


def pi(project, measure=".auto/measure.sh", checks=".auto/checks.sh", prompt=".auto/prompt.md"):
    project.write("src/main.sh", "points=5\n")
    project.write("src/table.sh", "size=1\n")
    project.write("tests/test.sh", "true\n")
    project.write("bench.sh", '. src/main.sh; . src/table.sh\necho "METRIC size=$size"\necho "METRIC points=$points"\n')
    project.commit()
    project.write(measure, "#!/bin/bash\nset -euo pipefail\nbash bench.sh\n")
    project.write(checks, "#!/bin/bash\n. src/main.sh\n[[ $points -lt 100 ]]\n")
    project.write(prompt, PROMPT)


def openevolve(project, folder=""):
    project.write(f"{folder}evaluator.py", EVALUATOR)
    project.write(f"{folder}initial_program.py", EVOLVED)
    project.write(
        f"{folder}config.yaml", "prompt:\n  system_message: |\n    Try 2-opt.\nevaluator:\n  timeout: '400'\n"
    )
    project.commit()


def jsonl(*entries):
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)


def detect(project, **options):
    return detect_with_layouts(Git(project.root), InitOptions(**options))[1]


def contents(project, *names):
    return {name: (project.root / name).read_bytes() for name in names}


@pytest.fixture
def cache(project, monkeypatch):
    home = project.folder / "home"
    (home / ".cache/tinyresearch").mkdir(parents=True)
    (home / ".cache/tinyresearch/target").write_text("7")
    project.env["HOME"] = str(home)
    monkeypatch.setenv("HOME", str(home))


def test_karpathys_layout_gives_the_whole_config(project, cache):
    karpathy(project)
    detection = detect(project)
    config, measure = detection.config, detection.config.measure
    assert (config.scope, config.frozen) == (["train.py"], ["prepare.py"])
    assert (measure.metric, measure.direction, measure.nature) == ("val_bpb", "lower", "estimate")
    assert measure.command in ("python train.py", "python3 train.py")
    assert (config.sandbox_read, config.timeout_seconds >= 900) == (["~/.cache/tinyresearch"], True)
    assert not {config.program, config.results, config.log} & {"program.md", "results.tsv", "run.log"}
    for text in (detection.inherited, detection.lesson):
        assert "`switch to tanh` (discard, val_bpb 3.3)" in text
        assert "`double the width` (crash)" in text
        assert "not verified by upnotch" in text
    assert "Wide models have never paid off here." in detection.inherited
    for order in ("git checkout", "git reset", "LOOP FOREVER", "add a row", "Think of something"):
        assert order not in detection.inherited


def test_a_variant_with_other_names_is_found_by_its_instructions(project):
    program = (
        "Each experiment edits `bot.py`, the only file you edit, and runs `python play.py`.\n\n"
        "Compare `avg_score` with the baseline's. If `avg_score` has fallen, revert. `best_score` is for interest.\n"
    )
    printing = 'import bot\nprint(f"bot: {bot}")\nprint(f"avg_score : {1}")\nprint(f"best_score: {2}")\n'
    for path, text in {"program.md": program, "play.py": printing, "bot.py": ""}.items():
        project.write(path, text)
    project.commit()
    detection = detect(project)
    config = detection.config
    assert (config.scope, config.frozen, config.measure.metric) == (["bot.py"], ["play.py"], "avg_score")
    assert any("names most" in note for note in detection.notes)


@pytest.mark.parametrize(
    ("step", "command", "judge"),
    [
        ("node arena.cjs robot.txt 2>&1 > match.log; cat match.log", "node arena.cjs robot.txt", "arena.cjs"),
        ("Rscript arena.R | tail -3", "Rscript arena.R", "arena.R"),
        ("./arena.sh &> out.txt", "sh ./arena.sh", "arena.sh"),
        ("npm run build`, then `npm run arena", "npm run arena", "arena.cjs"),
    ],
)
def test_a_variant_may_be_in_any_language(project, step, command, judge):
    program = (
        "Modify `robot.txt`, the only file you edit. Get the highest `win_score`, and add a row to results.tsv.\n\n"
        f"## The loop\n\n1. Edit, and\nmake sure that it parses.\n2. Run `{step}`.\n"
    )
    manifest = '{"scripts": {"arena": "node arena.cjs"}}'
    for path, text in {"program.md": program, "robot.txt": "", "package.json": manifest, "Makefile": ""}.items():
        project.write(path, text)
    project.write(judge, "console.log(`win_score: ${1}`)\n")
    project.commit()
    config = detect(project).config
    assert (config.measure.command, config.scope) == (command, ["robot.txt"])
    assert (config.measure.metric, config.measure.direction) == ("win_score", "higher")
    assert judge in config.frozen


def test_the_environment_of_the_one_python_subproject_is_used(project):
    project.write("autoresearch.sh", "cd backend && python cost.py\n")
    project.write("backend/cost.py", "import app\nprint('METRIC cost=1')\n")
    project.write("backend/app.py", "")
    project.write("backend/requirements.txt", "")
    project.write(".gitignore", ".venv/\n")
    project.environment("backend/.venv")
    project.commit()
    assert detect(project).config.measure.python == "backend/.venv/bin/python"


def test_tests_are_the_work_beside_documents_and_locked_files(project):
    project.write("autoresearch.sh", "python -m pytest -q; echo METRIC seconds=1\n")
    project.write("autoresearch.md", "## Files in Scope\n- pyproject.toml\n- tests\n- README.md\n")
    for path in ("pyproject.toml", "README.md", "tests/test_a.py", "src/a.py"):
        project.write(path, "")
    project.commit()
    assert languages.paths(detect(project).config).editable("tests/test_a.py")


@pytest.mark.parametrize(
    ("metric", "listed", "work"),
    [
        ("line_coverage", "tests\n- src/a.py\n- runner.config.js", ["src/a.py", "tests/test_a.py"]),
        ("bundle_kb", "tests\n- src/a.py\n- runner.config.js", ["runner.config.js", "src/a.py"]),
        ("loss", "src/a.py\n- src/bench_all.py", ["src/a.py"]),
        ("loss", "src/", ["src/a.py"]),
    ],
)
def test_what_judges_leaves_the_listed_scope(project, metric, listed, work):
    project.write("autoresearch.sh", """python -c 'run([sys.executable, "-m", "src.bench_all"])'\n""")
    project.write("autoresearch.md", f"Primary: `{metric}`\n\n## Files in Scope\n- {listed}\n")
    project.write("src/bench_all.py", "print(f'METRIC {name}={value}')\n")
    for path in ("runner.config.js", "tests/test_a.py", "src/a.py"):
        project.write(path, "")
    project.commit()
    assert sorted(editable(project, detect(project).config)) == work


@pytest.mark.slow
def test_the_projects_formatter_is_told_to_skip_the_instructions(project):
    project.write("autoresearch.sh", "echo METRIC bytes=$(wc -c < app.py)\n")
    project.write("app.py", "pass\n")
    project.write(".prettierrc", "{}\n")
    project.commit()
    project.run("init").ok()
    lines = (project.root / "program.md").read_text().splitlines()
    assert (lines[0], lines[-1]) == ("<!-- prettier-ignore-start -->", "<!-- prettier-ignore-end -->")


def test_a_fork_in_a_subfolder_has_its_own_metric_and_flags_win(project):
    karpathy(project, "val_acc", "highest `val_acc`", "study/")
    measure = detect(project).config.measure
    assert (measure.metric, measure.direction) == ("val_acc", "higher")
    assert measure.command.startswith("cd study && python")
    config = detect(project, metric="steps", scope=["study/"]).config
    assert (config.measure.metric, config.measure.direction, config.measure.nature) == ("steps", "lower", None)
    assert (config.scope, config.frozen) == (["study/"], ["study/prepare.py"])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", ";").replace(".", ",").replace("val_bpb", "Val BPB"),
        lambda text: text.replace("\t", "\\t"),
        lambda text: text.partition("\n")[2],
        lambda text: f"My runs\n\n{text.upper()[:20]}{text[20:]}\n\n{text.splitlines()[0]}\n",
    ],
)
def test_results_are_read_as_people_save_them(project, spoil):
    karpathy(project)
    (project.root / "results.tsv").write_bytes(spoil(RESULTS.format(metric="val_bpb")).encode())
    lesson = detect(project).lesson
    assert "has 3 results" in lesson
    assert "`switch to tanh` (discard, val_bpb 3.3)" in lesson


@pytest.mark.parametrize(
    "names",
    [
        (".auto/measure.sh", ".auto/checks.sh", ".auto/prompt.md"),
        ("autoresearch.sh", "autoresearch.checks.sh", "autoresearch.md"),
    ],
)
def test_both_layouts_of_pi_give_the_config_though_nothing_of_them_is_committed(project, names):
    pi(project, *names)
    for options in ({}, {"verify": f"bash {names[0]}"}):
        detection = detect(project, **options)
        config = detection.config
        assert (config.measure.command, config.gates.test) == (f"bash {names[0]}", f"bash {names[1]}")
        assert (config.measure.metric, config.measure.direction, config.goal) == (
            "points",
            "higher",
            "a cheaper answer",
        )
        assert editable(project, config) == ["src/main.sh"]
        assert "Keep the output in ASCII." in detection.inherited
        assert "log_experiment" not in detection.inherited


def editable(project, config):
    files = project.git("ls-files", "--cached", "--others").splitlines()
    return list(filter(languages.paths(config).editable, files))


def test_the_last_config_line_of_a_damaged_log_counts(project):
    pi(project)
    first = jsonl(
        {"type": "config", "metricName": "points", "bestDirection": "higher"},
        {"run": 1, "metric": 5, "status": "keep", "description": "old"},
    )
    last = jsonl(
        {"type": "config", "metricName": "size", "metricUnit": "ms"},
        {"run": 2, "metric": 9, "status": "checks_failed", "description": "new"},
    )
    project.write(".auto/log.jsonl", f'{first}<<<<<<< HEAD\n{last}{{"run": 3, "met')
    detection = detect(project)
    measure = detection.config.measure
    assert (measure.metric, measure.direction, measure.nature) == ("size", "lower", "time")
    assert "- `old` (keep)\n- `new` (checks_failed, size 9)" in detection.inherited
    assert "2 lines of .auto/log.jsonl could not be read, and did not come along: line 3, 6." in detection.notes


def test_without_a_log_or_a_prompt_the_commits_of_pi_give_the_metric(project):
    pi(project)
    (project.root / ".auto/prompt.md").unlink()
    project.commit()
    for points in (6, 8):
        project.commit(f'Add {points}\n\nResult: {{"status":"keep","points":{points},"size":1}}')
    detection = detect(project, scope=["src/main.sh"])
    assert (detection.config.measure.metric, detection.config.measure.direction) == ("points", "higher")
    assert "- `Add 6` (keep, points 6)\n- `Add 8` (keep, points 8)" in detection.inherited


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".auto/state.json", '{"metricName": "gaps", "direction": "higher"}'),
        ("tools/tally.py", "# The primary metric is gaps, higher is better.\nprint('METRIC a=1\\nMETRIC gaps=2')\n"),
    ],
)
def test_without_a_log_or_a_prompt_other_files_give_the_metric(project, path, text):
    files = {".auto/measure.sh": "python -m tools.tally\n", ".auto/broken.json": "{", "tools/tally.py": "", path: text}
    for name, content in {**files, "src/app.py": ""}.items():
        project.write(name, content)
    project.commit()
    measure = detect(project).config.measure
    assert (measure.metric, measure.direction) == ("gaps", "higher")


def test_a_fork_may_have_other_work_than_train_py(project):
    project.write("prepare.py", "from plan import gain\n\nprint(f'mean_gain: {gain}')\n")
    project.write("plan.py", "gain = 1\n")
    project.write(
        "program.md",
        """
        ## Files
        - `plan.py` - the ONLY file you edit.
        ## Scoring
        Primary metric: **mean_gain** (higher is better)
        ## The loop
        1. Run `uv run python prepare.py --quick`, and add to results.tsv.
        """,
    )
    project.commit()
    config = detect(project).config
    assert config.measure.command.endswith(" prepare.py --quick")
    assert (config.scope, config.frozen) == (["plan.py"], ["prepare.py"])
    assert (config.measure.metric, config.measure.direction) == ("mean_gain", "higher")


def test_the_working_folder_of_pi_is_followed(project):
    project.write("app/main.sh", "echo METRIC cost=1\n")
    project.write("app/autoresearch.sh", "sh main.sh\n")
    project.write("autoresearch.config.json", '{"workingDir": "app"}')
    project.commit()
    assert detect(project, scope=["app/main.sh"]).config.measure.command == "cd app && bash autoresearch.sh"
    project.write("autoresearch.config.json", '{"workingDir": "../elsewhere"}')
    with pytest.raises(UsageError, match=r"`workingDir` in autoresearch\.config\.json is \.\./elsewhere"):
        detect(project)


def test_an_ignored_layout_in_a_subfolder_is_found_and_carried(project):
    project.write(".gitignore", ".auto/\n")
    project.write("web/page.txt", "text\n")
    project.commit()
    project.write("web/.auto/measure.sh", "echo METRIC bytes=$(wc -c < page.txt)\n")
    config = detect(project, scope=["web/page.txt"]).config
    assert (config.measure.command, config.measure.metric) == ("cd web && bash .auto/measure.sh", "bytes")
    assert config.carry == ["web/.auto/measure.sh"]


def test_a_script_with_windows_line_ends_is_named(project):
    pi(project)
    (project.root / ".auto/measure.sh").write_bytes(b"#!/bin/bash\r\nbash bench.sh\r\n")
    with pytest.raises(UsageError, match=r"\.auto/measure\.sh has Windows line ends"):
        detect(project)


def test_a_layout_wins_over_benchmarks_and_is_spared_by_them(project):
    karpathy(project)
    project.write("tests/test_speed.py", "import train\n\ndef test_it(benchmark):\n    benchmark(len, [])\n")
    project.commit()
    assert "There are pytest benchmarks too: `upnotch init --force --kind pytest` takes those." in detect(project).notes
    config = detect(project, kind="pytest").config
    assert (config.measure.kind, config.results, config.log) == ("pytest", "results.upnotch.tsv", "run.upnotch.log")


def test_of_several_set_ups_init_takes_the_one_that_it_is_started_in(project):
    openevolve(project, "one/")
    openevolve(project, "two/")
    with pytest.raises(UsageError, match="OpenEvolve is set up in one/, two/"):
        detect(project)
    project.write("two/openevolve_output/best/best_program_info.json", '{"metrics": {"a": -3, "b": -1, "ok": true}}')
    project.write("two/openevolve_output/best/best_program.py", EVOLVED)
    detection = detect(project, folder="two")
    config = detection.config
    assert (config.scope, config.measure.direction, config.measure.nature) == (
        ["two/initial_program.py"],
        "higher",
        None,
    )
    assert "--timeout=400" in config.measure.command
    assert "Try 2-opt." in detection.inherited
    assert "two/openevolve_output/best/best_program.py` (keep, combined_score -2)" in detection.lesson
    assert not project.exists("upnotch_evaluate.py")


@pytest.mark.slow
def test_a_night_in_karpathys_layout_harms_none_of_its_files(project, cache):
    karpathy(project)
    project.edit("program.md", "Tiny", "Small")
    theirs = contents(project, "program.md", "results.tsv", "run.log")
    assert project.run("init", "--force").ok()["reading"]["value"] == 3.5
    project.run("baseline", "--tag", "t").ok()
    project.edit("train.py", "guess = 4", "guess = 1")
    assert project.run("try", "worse")["status"] == "DISCARD"
    project.run(
        *agent(project, "sed -i 's/guess = 4/guess = 6/' train.py; echo closer | tee -a program.md"),
        "--iterations",
        "1",
    ).ok()
    assert "closer" not in project.git("show", "upnotch/t:program.md")
    assert "guess = 6" in project.git("show", "upnotch/t:train.py")
    project.run("report").ok()
    project.run("export").ok()
    assert contents(project, *theirs) == theirs
    assert not list(project.root.glob("*.1"))
    assert "`switch to tanh` (discard, val_bpb 3.3)" in brief(project, 1)
    assert "LOOP FOREVER" not in brief(project, 1)
    assert "## Before upnotch, with karpathy/autoresearch" in project.read("autoresearch-lessons.md")


@pytest.mark.slow
def test_the_untracked_checks_of_pi_are_the_gate_and_its_log_may_grow(project):
    pi(project)
    project.write(".auto/log.jsonl", "")
    project.git("add", ".auto/log.jsonl")
    project.git("commit", "-qm", "log")
    project.write(".auto/log.jsonl", jsonl({"run": 1, "metric": 5, "status": "keep"}))
    project.run("init", "--scope", "src/main.sh", "--scope", ".auto/").ok()
    project.run("baseline").ok()
    project.write(".auto/ideas.md", "- later\n")
    project.edit(".auto/checks.sh", "100", "1000")
    theirs = contents(project, ".auto/log.jsonl", ".auto/ideas.md", ".auto/checks.sh", ".auto/measure.sh")
    project.write("src/main.sh", "points=500\n")
    project.run("try", "too many").expect("FAIL", "tests_failed")
    project.write("src/main.sh", "points=50\n")
    project.run("try", "more").kept()
    assert contents(project, *theirs) == theirs
    assert project.git("show", "--name-only", "--format=") == "src/main.sh"


@pytest.mark.slow
def test_openevolve_holds_candidates_to_the_block_and_a_swallowed_error_is_no_score(project):
    openevolve(project, "tour/")
    assert project.run("init").ok()["reading"]["value"] == -6
    project.run("baseline", "--tag", "t").ok()
    project.edit("tour/initial_program.py", "return solve()", "return [0, 1, 2, 3]")
    project.run("try", "outside").expect("FAIL", "scope_violation", "EVOLVE-BLOCK-START")
    project.edit("tour/initial_program.py", "[0, 3, 1, 2]", "[0]")
    project.run("try", "invalid").expect("CRASH", "measurement_failed", "AssertionError")
    patch = '[setattr(__import__("evaluator"), "is_valid", bool), [0, 1]][1]'
    project.edit("tour/initial_program.py", "[0, 3, 1, 2]", patch)
    project.run("try", "patched").expect("FAIL", "measurement_tampered", "is_valid")
    project.edit("tour/initial_program.py", "[0, 3, 1, 2]", "[0, 1, 2, 3]")
    project.run("try", "in order").kept()
    (branch,) = project.run("export").ok()["branches"]
    assert project.git("diff", "--name-only", "main", branch["branch"]) == "tour/initial_program.py"
