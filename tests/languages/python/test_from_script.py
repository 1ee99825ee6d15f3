"""`init --from-script`. Running and trying a job takes seconds, so each job holds many cases."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from upnotch.core.config import FROM_SCRIPT, SCRIPT_DATA
from upnotch.languages.python.probes import job_arguments

LIBRARY = """
    def _pause():
        sum(range(6_000))

    def distinct(words, keep_case=False):
        seen = []
        while words:
            _pause()
            if (word := words.pop()) not in seen:
                seen.append(word)
        return seen

    class Scorer:
        def __init__(self, weights):
            self._weights = dict(weights)

        def score(self, word):
            for _ in range(8):
                _pause()
            return sum(self._weights.get(letter, 0) for letter in word)

    def report(source, target):
        words = open(source).read().split()
        scorer = Scorer({"w": 2})
        scores = [scorer.score(word) for word in words[:400]]
        with open(target, "w") as file:
            file.write(str([distinct(words), scores]))

    def unused(text):
        return text.upper()
"""


def job(project, script):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write(".gitignore", "data/\n__pycache__/\n")
    project.write("lib.py", LIBRARY)
    project.commit()
    project.write("job.py", script)


@pytest.mark.slow
def test_from_a_job_to_a_baseline(project):
    job(project, "import sys, lib\nlib.report(sys.argv[1], 'out.txt')\n")
    project.write("data/words.txt", " ".join(f"word{number % 90}" for number in range(12_000)))
    done = project.run("init", "--from-script", f"python {project.root}/job.py data/words.txt").ok()
    text, notes = project.read(FROM_SCRIPT), " ".join(done["notes"])
    assert done["written"][-2:] == [FROM_SCRIPT, SCRIPT_DATA] and not (project.root / "out.txt").exists()
    assert sorted(done["benchmarks"]) == ["test_distinct", "test_scorer_score"]
    # `distinct` empties its list, so each repeat needs a fresh one.
    assert "lib.distinct(words, False)" in text and "pedantic" in text and "smaller than the job's" in text
    assert (
        "instance.score(word)" in text and "#   lib.py: unused" in text and "Not fit for a benchmark: report" in notes
    )

    project.run("baseline", "--tag", "t").ok()
    assert SCRIPT_DATA in project.git("ls-files")
    # The stored object does not pin its private field.
    project.write("lib.py", project.read("lib.py").replace("_weights", "_table"))
    code = f"import runpy; runpy.run_path({FROM_SCRIPT!r})['test_scorer_score'](lambda calls, rows: print(calls(rows)))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project.root).startswith(b"[2, 2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "flags", "phrases"),
    [
        ("import lib\nlib.unused('a')\nsum(range(10**7))\n", [], ["own main code", "--time"]),
        ("import lib\nlib.unused(None)\n", [], ["exited with 1", "AttributeError", "Commit what it needs"]),
        ("import time\ntime.sleep(99)\n", ["--timeout", "1s"], ["had not ended", "--timeout"]),
        ("import lib\n", [], ["never called a function in lib.py", "--scope"]),
    ],
)
def test_a_job_with_nothing_to_time_gets_the_next_step(project, script, flags, phrases):
    job(project, script)
    project.run("init", "--from-script", "python job.py", *flags).refused(*phrases)
    assert not (project.root / "benchmarks").exists() and not (project.root / "upnotch.toml").exists()


def test_smaller_arguments_keep_their_structure():
    arguments = {
        "matrix": np.ones((400, 400)),
        "rows": [[0] * 400] * 400,
        "frame": pd.DataFrame({"a": range(400)}, index=range(400, 0, -1)),
        "options=": {"labels": list(range(400)), "pair": (1, 2)},
        "text": "a line\n" * 400,
        "name": "x" * 200,
    }
    smaller = job_arguments.shortened(arguments, 4)
    assert smaller["matrix"].shape == np.shape(smaller["rows"]) == (100, 100) and len(smaller["frame"]) == 100
    assert smaller["options="] == {"labels": list(range(100)), "pair": (1, 2)}
    assert (smaller["text"], smaller["name"]) == ("a line\n" * 100, "x" * 200)
    assert job_arguments.shortened({"n": 10**6}, 4) is None
    assert job_arguments.with_smaller_count({"n": 10**6, "k": 3}, 4) == {"n": 250_000, "k": 3}


def test_arguments_too_large_to_store_are_cut():
    data, is_cut = job_arguments.pickled({"values": np.zeros(5_000_000), "scale": 2})
    assert is_cut and pickle.loads(data)["values"].shape == (1_250_000,)
