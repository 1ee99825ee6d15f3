"""`init --verify` tells the judge from the work by reading the project. Nothing is run here."""

import json

import pytest

from upnotch import languages
from upnotch.core.errors import UsageError
from upnotch.languages.detection import InitOptions
from upnotch.repo.git import Git
from upnotch.setup import detect, direction

MODEL = "def predict(x):\n    return x\n"
MAIN_GO = 'package main\nfunc main() { fmt.Println("n:", 1) }\n'

# Each layout has a command and files. A path that starts with "+" has to be editable, and one with "-" frozen. One
# with neither may be anything but editable.
LAYOUTS = {
    "the entry point trains, and imports its judge": (
        "uv run train.py",
        {"+train.py": "from prepare import evaluate_bpb", "-prepare.py": "def evaluate_bpb(m): ...", "plot.py": ""},
    ),
    "the judge has a plain name, and scoring functions": (
        "python train.py",
        {"+train.py": "import lab\nlab.val_accuracy(m)", "-lab.py": "def val_accuracy(m): ..."},
    ),
    "a plain entry point is all that could be work": (
        "python main.py",
        {"+main.py": "from evaluate import report", "-evaluate.py": ""},
    ),
    "the judge imports the work and helpers": (
        "python3 -u evaluate.py",
        {
            "-evaluate.py": "import model, utils\nfrom simulation import play\nopen(Path('data') / 'val.csv')",
            "+model.py": "import layers",
            "+layers.py": "",
            "-utils.py": "",
            "-simulation.py": "",
            "-data/val.csv": "",
        },
    ),
    "the work is a variable's default, and a script is named for checking it": (
        "bash autoresearch.sh",
        {
            "-autoresearch.sh": 'P="${P:-entries/my_predictor.py}"\npython -m contest.run_eval "$P"\n'
            'python tools/validate_predictor.py "$P"',
            "-contest/run_eval.py": "from contest.predictors.base import Predictor",
            "contest/predictors/base.py": "",
            "-tools/validate_predictor.py": "",
            "+entries/my_predictor.py": "from contest.predictors.base import Predictor",
        },
    ),
    "a label names the work, and a later paragraph is no part of the forbidden list": (
        "python experiment.py",
        {
            "program.md": "**What you CAN modify** (only `experiment.py`):\n- The model\n\n"
            "**What you CANNOT modify**:\n- `prepare.py`\n\n**First run**: Always run `experiment.py` as it is.\n",
            "+experiment.py": "from prepare import evaluate",
            "-prepare.py": "def evaluate(m): ...",
        },
    ),
    "the work has a scoring name": (
        "python bench.py",
        {"-bench.py": "import rank\nrank.score()", "+rank.py": "def score(): ..."},
    ),
    "the judge's world is a package, which the work uses too": (
        "python evaluate.py",
        {
            "-evaluate.py": "import strategy, rules\nfrom game import engine",
            "+strategy.py": "import rules\nfrom game.board import Board",
            "-rules.py": "",
            "-game/engine.py": "from . import board",
            "-game/board.py": "",
        },
    ),
    "the package's only used module has a scoring function": (
        "python -m pkg.eval",
        {"-pkg/eval.py": "from .rank import score", "+pkg/rank.py": "def score(): ...", "+pkg/__init__.py": ""},
    ),
    "a frozen name does not catch its namesake in the package": (
        "python score.py",
        {"-score.py": "import utils, pkg.utils", "-utils.py": "", "+pkg/utils.py": ""},
    ),
    "a judge in a folder reaches for the root": (
        "node test/speed.js",
        {"-test/speed.js": "import { check } from '../index.js'", "+index.js": "export function check() {}"},
    ),
    "a linter's config is code": ("npx oxlint | wc -l", {"oxlint.config.ts": "", "+index.js": ""}),
    "a README means something else by read-only": (
        "python bench.py",
        {"README.md": "- `db/view.py`: a read-only view.", "-bench.py": "import db.view", "+db/view.py": ""},
    ),
    "one step trains and the next scores": (
        "python train.py && python score.py out.txt",
        {
            "+train.py": "open('settings.yaml')",
            "+settings.yaml": "",
            "-score.py": "open('labels.txt')",
            "-labels.txt": "",
        },
    ),
    "a prompt on cases": (
        "python eval.py",
        {
            "-eval.py": "open('prompt.md'); open('cases.txt'); open('judge_prompt.md'); open('config.json')",
            "+prompt.md": "",
            "-cases.txt": "",
            "-judge_prompt.md": "",
            "-config.json": "",
            "README.md": "",
        },
    ),
    "prompts in a folder": (
        "node evals/run.mjs",
        {
            "-evals/run.mjs": "read(`../prompts/${name}.txt`); read('./set.json')",
            "+prompts/a.txt": "",
            "-evals/set.json": "",
        },
    ),
    "settings are all there is to tune": (
        "python backtest.py --config config.yaml",
        {"-backtest.py": "", "+config.yaml": "", "plot.py": ""},
    ),
    "code on the command line": (
        """python -c 'import evaluator; print(evaluator.evaluate("initial_program.py"))'""",
        {"-evaluator.py": "", "+initial_program.py": ""},
    ),
    "the judge inside the package": (
        "python -m pkg.eval",
        {
            "-src/pkg/eval.py": "from . import core\nfrom .metrics import f1\nopen('cases.json')",
            "-src/pkg/metrics.py": "",
            "-src/pkg/cases.json": "",
            "+src/pkg/core.py": "from .parse import x",
            "+src/pkg/parse.py": "",
        },
    ),
    "an interpreter's own eval is work": (
        "python scripts/measure.py",
        {"-scripts/measure.py": "import lisp", "+lisp/__init__.py": "from .eval import run", "+lisp/eval.py": ""},
    ),
    "a package's script": (
        "npm run -s size",
        {
            "package.json": json.dumps({"scripts": {"size": "npm run build && node tools/size.js", "build": "tsup"}}),
            "-tools/size.js": "require('./gz')",
            "-tools/gz.js": "",
            "+src/index.ts": "",
        },
    ),
    "a Makefile's target": (
        "make -s bench",
        {
            "-Makefile": "PY ?= python3\nbench: all\n\t@$(PY) run.py\nall:\n\ttrue\nplot:\n\t$(PY) plot.py\n",
            "-run.py": "from mylib import sort",
            "+mylib/__init__.py": "",
            "plot.py": "",
        },
    ),
    "a shell script builds, and runs a driver with helpers": (
        "bash run.sh",
        {
            "-run.sh": 'cd "$(dirname "$0")"\n# node old.js\ntsc\nms=$(node "$ROOT/perf/x.js")\necho "METRIC ms=$ms"',
            "-perf/x.js": "import { a } from './helpers.js'; import '../src/index.js'; read('perf/fixtures')",
            "-perf/helpers.js": "",
            "-perf/fixtures/one.html": "",
            "+src/index.ts": "",
            "old.js": "",
        },
    ),
    "a shell script times the project's program": (
        "sh measure.sh",
        {"-measure.sh": "time node src/cli.js sample.txt", "+src/cli.js": "", "-sample.txt": ""},
    ),
    "a benchmark among the sources": (
        "bun run src/benchmark.ts",
        {"-src/benchmark.ts": "import { f } from './weather'", "+src/weather.ts": "", "+src/cache.ts": ""},
    ),
    "a linter's count": (
        "pylint --rcfile=lint.cfg app | tail -1",
        {"-lint.cfg": "", "app/.pylintrc": "", "+app/metrics.py": "", "+app/views.py": "", "scripts/release.py": ""},
    ),
    "a file's size": ("gzip -c index.html | wc -c", {"+index.html": "", "README.md": ""}),
    "a Rust binary": (
        "cargo run --release --bin tally",
        {
            "Cargo.toml": "",
            "-src/bin/tally.rs": 'fn main() { read("data/q.tsv") }',
            "+src/lib.rs": "",
            "-data/q.tsv": "",
        },
    ),
    "a Rust main that prints the metric": (
        "cargo run -q",
        {"Cargo.toml": "", "-src/main.rs": 'fn main() { println!("METRIC n={}", 1) }', "+src/lib.rs": ""},
    ),
    "a Rust main that prints a number, with its scoring beside it": (
        "cargo run",
        {"-src/main.rs": 'fn main() { println!("length: {}", 1) }', "-src/scoring.rs": "", "+src/search.rs": ""},
    ),
    "the size of a Rust build": (
        "cargo build --release && stat -c %s target/release/app",
        {"+src/main.rs": 'fn main() { println!("name: {}", 1) }'},
    ),
    "the size of style sheets": ("cat src/*.css | gzip | wc -c", {"+src/a.css": "", "+src/b.css": ""}),
    "the judge's data set is among the sources": (
        "python eval.py",
        {"-eval.py": "from src import model, dataset", "+src/model.py": "", "-src/dataset.py": ""},
    ),
    "a shell script times the only program": ("sh measure.sh", {"-measure.sh": "time python app.py", "+app.py": ""}),
    "a Go command": (
        "go run ./cmd/rate",
        {"go.mod": "", "-cmd/rate/main.go": MAIN_GO, "+codec.go": "", "+internal/scan/scan.go": ""},
    ),
    "the instructions overrule the names": (
        "python go.py",
        {
            "program.md": "## You CAN do\n- Modify `scorer.py`.\n**What you CANNOT do:**\n- Modify `model.py`.\n",
            "-go.py": "import scorer, model",
            "+scorer.py": "",
            "-model.py": "",
        },
    ),
    "the README has a table of files": (
        "python a.py",
        {
            "README.md": "a.py  — the agent edits this\nb.py  — setup (do not modify)\nEdit c.py to plot.",
            "+a.py": "import b",
            "-b.py": "",
            "c.py": "",
        },
    ),
    "a file says that it is not to be edited": (
        "python run.py",
        {"-run.py": "import world, bot", "-world.py": '"""The rules. DO NOT MODIFY."""', "+bot.py": ""},
    ),
}


def detected(project, command, files, **options):
    for path, text in files.items():
        project.write(path.lstrip("+-"), text + "\n")
    project.commit()
    project_files = detect.describe_project(Git(project.root), InitOptions(verify=command, **options))
    return detect.with_roles(project_files)[1]


def assert_roles(config, files):
    paths = languages.paths(config)
    assert {path.lstrip("+-") for path in files if paths.editable(path.lstrip("+-"))} == {
        path[1:] for path in files if path[0] == "+"
    }
    assert [path for path in files if path[0] == "-" and not paths.frozen(path[1:])] == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_judge_is_frozen_and_the_work_is_in_scope(project, layout):
    command, files = LAYOUTS[layout]
    assert_roles(detected(project, command, files), files)


@pytest.mark.parametrize(
    ("command", "files", "phrase"),
    [
        ("python train.py", {"train.py": "import utils", "utils.py": ""}, "`--scope train.py`"),
        ("python run.py", {"run.py": "import foo, bar", "foo.py": "", "bar.py": ""}, "`--scope foo.py`"),
        ("python train.py", {"train.py": "", "program.md": "Only edit train.py."}, "scores itself"),
        (
            "python eval.py",
            {"eval.py": "import model\nTIME_BUDGET = 300\nprint(f'loss: {a}')\nprint('steps:', b)", "model.py": ""},
            "several numbers: loss, steps",
        ),
        ("python perf_sum.py", {"perf_sum.py": "import problem", "problem.py": ""}, "`--scope perf_sum.py`"),
        ("python evalute.py", {"evaluate.py": "import model", "model.py": MODEL}, "Did you mean evaluate.py?"),
    ],
)
def test_where_it_cannot_tell_it_says_what_would_settle_it(project, command, files, phrase):
    with pytest.raises(UsageError) as refusal:
        detected(project, command, files)
    assert phrase in refusal.value.message


@pytest.mark.parametrize(("scope", "sign"), [(["src/"], "-"), (["src/", "src/score.py"], "+")])
def test_a_judge_in_the_users_scope_is_frozen_unless_it_is_named(project, scope, sign):
    files = {f"{sign}src/score.py": "import model\nopen('gold.txt')", "+src/model.py": MODEL, "-src/gold.txt": ""}
    assert_roles(detected(project, "python src/score.py", files, scope=scope), files)


def test_the_test_gate_freezes_its_own_files_and_not_the_work_that_it_runs(project):
    files = {
        "+train.py": "import evaluate",
        "-evaluate.py": "",
        "-ok.sh": "python train.py | diff - want.txt",
        "-want.txt": "",
    }
    assert_roles(detected(project, "python train.py", files, guard="sh ok.sh"), files)


def test_a_test_gate_in_the_users_scope_is_frozen(project):
    files = {"+src/a.js": "", "-src/ok.sh": "node src/a.js"}
    assert_roles(detected(project, "wc -c < src/a.js", files, guard="sh src/ok.sh", scope=["src/"]), files)


def test_a_command_that_is_given_in_a_folder_changes_to_it(project):
    files = {"-lab/evaluate.py": "import model", "+lab/model.py": MODEL}
    config = detected(project, "python evaluate.py", files, folder="lab")
    assert config.measure.command == "cd lab && python evaluate.py"
    assert_roles(config, files)


def test_what_a_run_by_hand_has_left_is_neither_carried_nor_work(project):
    project.write("eval.py", "import net\nopen('model.pkl'); open('predictions.csv'); open('labels.csv')")
    project.write("net.py", MODEL)
    project.commit()
    for path in ("model.pkl", "predictions.csv", "labels.csv"):
        project.write(path, "")
    config = detect.with_roles(detect.describe_project(Git(project.root), InitOptions(verify="python eval.py")))[1]
    assert (config.scope, config.carry) == (["net.py"], ["labels.csv"])


def test_a_stated_budget_gives_the_timeout(project):
    files = {"train.py": "import prepare", "prepare.py": "TIME_BUDGET = 20 * 60"}
    assert detected(project, "python train.py", files).timeout == "60m"


def test_only_a_name_that_plainly_says_so_makes_higher_better():
    higher = ["val_accuracy", "combined_score", "tokens_per_sec", "passRate", "F1", "ndcg@10", "MB/s", "R^2"]
    lower = ["val_bpb", "error_score", "pass_time_ms", "bytes", "", "errors_per_second", "source_map_size", "ops"]
    assert [name for name in (*higher, *lower) if direction.says_higher(name)] == higher
