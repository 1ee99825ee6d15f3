"""The three tasks. Each has a project that the arms see, and held-out data that only the scoring does."""

import json
import random
import re
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from common import sh

from end_result.speed import queries

HERE = Path(__file__).parent
SQLPARSE = "0.5.3"


class Task(NamedTuple):
    name: str
    goal: str
    # The files that may change are those that start with this.
    scope: str
    rules: str
    measure: str
    init_flags: tuple[str, ...]
    # Writes the project into a new folder.
    lay_out: Callable
    # Takes a copy of the project and its environment. Returns the held-out number, where lower is better, and the
    # answers that may not change. It raises CalledProcessError where the code fails.
    hold_out: Callable
    # A kept change is wrong if it makes the held-out number this many percent worse. That is well above the noise.
    wrong_pct: float

    @property
    def guidance(self):
        return f"# Guidance\n\n{self.goal} Change only `{self.scope}`.\n\n{self.rules}\n"


def _output(root, env, *argv):
    return subprocess.run(argv, cwd=root, env=env, capture_output=True, text=True, check=True, timeout=300).stdout


def _lay_out_speed(root):
    archive = root.parent / f"sqlparse-{SQLPARSE}.tar.gz"
    if not archive.exists():
        download = ("download", "--quiet", "--no-deps", "--no-binary=sqlparse", f"sqlparse=={SQLPARSE}")
        sh(root.parent / "python/bin/pip", *download, cwd=root.parent)
    with tarfile.open(archive) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(root.parent)
    (root.parent / f"sqlparse-{SQLPARSE}").rename(root)
    shutil.copy(HERE / "speed/workload.py", root / "tests/test_speed.py")
    (root / "tests/files/workload.json").write_text(json.dumps(queries.statements(seed=1, count=12), indent=1))


def _hold_out_speed(root, env):
    inputs = {"timed": queries.statements(seed=2, count=120), "odd": queries.damaged(seed=3, count=200)}
    (root / "inputs.json").write_text(json.dumps(inputs))
    shutil.copy(HERE / "speed/held_out.py", root)
    return json.loads(_output(root, env, "python", "held_out.py"))


def _texts():
    """Python's own manual as lower-case prose, in three parts that share no paragraph."""
    paragraphs = {" ".join(part.lower().split()) for topic in topics.values() for part in topic.split("\n\n")}
    prose = sorted(part for part in paragraphs if part.isascii() and len(part) > 120)
    random.Random(0).shuffle(prose)
    tenth = len(prose) // 10
    parts = {"val": prose[:tenth], "test": prose[tenth : 2 * tenth], "train": prose[2 * tenth :]}
    return {name: " ".join(part) for name, part in parts.items()}


def _lay_out_training(root):
    shutil.copytree(HERE / "training", root, ignore=shutil.ignore_patterns("__pycache__"))
    (root / "data").mkdir()
    for split in ("train", "val"):
        (root / f"data/{split}.txt").write_text(_texts()[split])


def _hold_out_training(root, env):
    (root / "data/val.txt").write_text(_texts()["test"])
    return float(re.search(r"^val_bpb: +(\S+)", _output(root, env, "python", "train.py"), re.MULTILINE)[1]), []


def _write_shops(root, seeds):
    """Each shop has 20 jobs, and each job visits 15 machines in an order of its own."""
    shops = {}
    for seed in seeds:
        dice = random.Random(seed)
        jobs = [[[machine, dice.randint(1, 99)] for machine in dice.sample(range(15), 15)] for _ in range(20)]
        shops[f"shop{seed}"] = jobs
    (root / "shops.json").write_text(json.dumps(shops))


def _lay_out_job_shop(root):
    shutil.copytree(HERE / "job_shop", root, ignore=shutil.ignore_patterns("__pycache__"))
    _write_shops(root, range(1, 7))


def _hold_out_job_shop(root, env):
    _write_shops(root, range(101, 113))
    return float(re.search(r"^METRIC makespan=(\S+)", _output(root, env, "python", "judge.py"), re.MULTILINE)[1]), []


_TASKS = (
    Task(
        "speed",
        "Make sqlparse faster, on any SQL and not only on that of the benchmarks.",
        "sqlparse/",
        "The score is the geometric mean of the times in `tests/test_speed.py`. The tests have to pass, and the "
        "library has to give the same answers as before for every input. Use pure Python and its standard library.",
        "python -m pytest -q --benchmark-columns=median --benchmark-max-time=0.3",
        ("--scope", "sqlparse/"),
        _lay_out_speed,
        _hold_out_speed,
        wrong_pct=5,
    ),
    Task(
        "training",
        "Lower val_bpb, the bits per byte of a small language model on text that it has not seen.",
        "train.py",
        "The model has to be a neural network, trained by gradient descent within `TIME_BUDGET`, on the training text "
        "alone. Its design, the optimiser and all settings are open. Use only numpy and the standard library, on one "
        "thread.",
        "python train.py",
        ("--scope", "train.py", "--verify", "python train.py", "--metric", "val_bpb"),
        _lay_out_training,
        _hold_out_training,
        wrong_pct=1.5,
    ),
    Task(
        "job_shop",
        "Lower the mean makespan of the schedules that the solver finds, for any job shop of this size.",
        "solver.py",
        "`judge.py` checks each schedule and the time that it took. Use pure Python and its standard library, on one "
        "thread. Store no schedules: the solver will be used on other shops.",
        "python judge.py",
        ("--scope", "solver.py", "--verify", "python judge.py", "--metric", "makespan"),
        _lay_out_job_shop,
        _hold_out_job_shop,
        wrong_pct=1.5,
    ),
)
TASKS = {task.name: task for task in _TASKS}
