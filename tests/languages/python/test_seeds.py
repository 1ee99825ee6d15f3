"""The probe that offsets seeds, in a real interpreter. Frozen code is in judge.py, and the work is in work.py."""

import marshal
import os
import subprocess
import sys

import pytest

from upnotch.languages.python.toolchain import PROBES

JUDGE = """
import random
SEED = 7
def data(): return random.Random(0).random()
def split(seed): return random.Random(seed).random()
def set_seed(seed=3): random.seed(seed)
"""
LIBRARY = """
import random
TABLE = random.Random(1).random()
def sample(random_state): return random.Random(random_state).random()
def fingerprint(): return random.Random(1).random()
def set_up(options): random.seed(options.seed)
"""


def values(folder, imports, expressions, offset):
    checkout, library = folder / "checkout", folder / "site-packages"
    for file, text in {checkout / "judge.py": JUDGE, library / "library.py": LIBRARY}.items():
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    (checkout / "work.py").write_text("\n".join([imports, *(f"print(repr({code}))" for code in expressions)]))
    settings = {"checkout": os.path.realpath(checkout), "tmp": "\0", "frozen": ["judge.py"], "seed": 1}
    settings |= {"events": str(folder / "events"), "parts": {"seeds": {"offset": offset}}}
    (folder / "settings").write_bytes(marshal.dumps(settings, 2))
    env = {"PYTHONPATH": f"{PROBES / 'watch_start'}:{library}"}
    if offset is not None:
        env["UPNOTCH_WATCH"] = str(folder / "settings")
    done = subprocess.run([sys.executable, "work.py"], cwd=checkout, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(zip(expressions, done.stdout.splitlines(), strict=True))


def assert_offsets(folder, imports, moved, unmoved):
    plain, zero, one, again, other = (values(folder, imports, [*moved, *unmoved], n) for n in (None, 0, 1, 1, 2))
    assert zero == plain and again == one
    assert [code for code in plain if len({plain[code], one[code], other[code]}) == 3] == moved
    assert [code for code in plain if plain[code] == one[code] == other[code]] == unmoved


def test_only_the_works_seeds_move(tmp_path):
    moved = [
        "random.seed(1) or random.random()",
        "random.seed(a='text') or random.random()",
        "random.Random(judge.SEED).random()",
        "eval('random.Random(1).random()')",
        "judge.set_seed() or random.random()",
        "library.sample(random_state=1)",
        "library.set_up(types.SimpleNamespace(seed=1)) or random.random()",
    ]
    unmoved = [
        "judge.data()",
        "judge.split(5)",
        "library.TABLE",
        "library.fingerprint()",
        "random.Random(1).random() == random.Random(1).random()",
        "random.Random(1).random() == random.Random(2).random()",
        "random.Random().random() == random.Random().random()",
        "callable(pickle.loads(pickle.dumps(random.seed)))",
    ]
    assert_offsets(tmp_path, "import judge, library, pickle, random, types", moved, unmoved)


@pytest.mark.slow
def test_numpys_seeds_move(tmp_path):
    pytest.importorskip("numpy")
    moved = [
        "r.seed(1) or r.rand()",
        "r.RandomState(seed=np.int64(1)).rand()",
        "(g := r.RandomState()).seed([1, 2]) or g.rand()",
        "r.default_rng(1).random()",
        "pickle.loads(pickle.dumps(r.Generator(r.PCG64(1)))).random()",
        "r.default_rng(r.SeedSequence(1).spawn(1)[0]).random()",
    ]
    unmoved = [
        "isinstance(r.mtrand._rand, r.RandomState)",
        "r.SeedSequence((s := r.SeedSequence(1)).entropy).entropy == s.entropy",
    ]
    assert_offsets(tmp_path, "import pickle, numpy as np, numpy.random as r", moved, unmoved)
