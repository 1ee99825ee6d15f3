"""An argument that is too large to spell out is kept whole in a file."""

import json
import os
import subprocess
import sys

import numpy
import pandas
import pytest
import scipy.sparse
from support import FAST_START

from upnotch.languages.python.probes import builder, packing
from upnotch.languages.python.probes.encoder import Encoder, UncopyableError
from upnotch.languages.python.probes.packer import Packer
from upnotch.oracle.portable import schema, variation
from upnotch.oracle.portable.shape import CaseShape
from upnotch.oracle.recording import RecordedBenchmark, Recording

SQUARE = numpy.random.default_rng(0).random((500, 500))


@pytest.fixture
def case(monkeypatch, tmp_path):
    """Returns a function that records a timed call with these arguments."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(packing, "_RECORDING_FOLDER", str(tmp_path))
    monkeypatch.setattr(packing, "_REPLAY_FOLDER", str(tmp_path))

    def record(*arguments):
        encode = Encoder(lambda _: None, lambda _: False, 400_000, Packer())
        return json.loads(
            json.dumps([{"f": None, "args": list(map(encode, arguments)), "kwargs": {}, "timed": True, "name": "f"}])
        )

    return record


def built(steps):
    return [builder.build(spec, {}) for spec in steps[0]["args"]]


def unseen(steps):
    return built(next(variation.unseen_cases(CaseShape(steps, set()), ("words", "numbers"), None, seed=1)))


@pytest.mark.parametrize(
    ("make", "as_array"),
    [
        (numpy.array, numpy.array),
        (numpy.ndarray.tolist, numpy.array),
        (scipy.sparse.csr_array, lambda matrix: matrix.toarray()),
    ],
)
def test_a_matrix_is_replayed_whole_scaled_for_timing_and_cut_to_a_square_for_derived_inputs(case, make, as_array):
    steps = case({"matrix": make(SQUARE), "size": 500}, list(range(500)))
    assert len(json.dumps(steps)) < 50_000
    assert numpy.array_equal(as_array(built(steps)[0]["matrix"]), SQUARE)
    factors = as_array(unseen(steps)[0]["matrix"]) / SQUARE
    assert factors[0, 0] != 1
    assert numpy.allclose(factors, factors[0, 0])
    problem, vector = built(schema.sampled(steps))
    assert (as_array(problem["matrix"]).shape, problem["size"], len(vector)) == ((24, 24), 24, 24)


def test_a_frame_keeps_its_columns_and_its_whole_numbers(case):
    frame = pandas.DataFrame({"id": range(SQUARE.size), "x": SQUARE.ravel()})
    steps = case(frame)
    assert built(steps)[0].equals(frame)
    assert built(schema.sampled(steps))[0].equals(frame[:24])
    assert (unseen(steps)[0] == frame).all().tolist() == [True, False]


def test_texts_are_replayed_whole_and_their_beginning_is_varied_for_timing(case):
    names = [f"name{number}" for number in range(100_000, 900_000, 13)]
    steps = case(names)
    assert built(steps) == [names]
    (others,) = unseen(steps)
    assert 10_000 < len(others) <= 50_000
    assert others != names[: len(others)]


def test_what_cannot_be_pickled_cannot_be_recorded(case):
    with pytest.raises(UncopyableError, match="of type generator"):
        case([(item for item in ())] * 60_000)


SLOW = """
    def row_sums(matrix):
        assert len(matrix) == len(matrix[0])
        return [sum(row) for row in matrix]
"""
FAST = """
    def row_sums(matrix):
        assert len(matrix) == len(matrix[0])
        return matrix[:, :LAST].sum(axis=1).tolist()
"""
BENCHMARK = """
    import numpy
    from lib import row_sums

    def test_speed(benchmark):
        benchmark(row_sums, numpy.random.default_rng(0).random((460, 460)))
"""


@pytest.mark.slow
def test_a_change_that_is_wrong_only_on_the_whole_argument_is_refused(project):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    project.write("lib.py", SLOW)
    project.write("tests/test_speed.py", BENCHMARK)
    project.environment()
    project.commit()
    project.configure(scope=["lib.py"], measure={"kind": "pytest", "python": ".venv/bin/python"})
    project.run("baseline").ok()
    project.write("lib.py", FAST.replace("LAST", "3 * 3 * 3 * 17"))
    project.run("try", "drop a column").expect("FAIL", "output_mismatch", "on a recorded input", "pathlib")
    project.write("lib.py", FAST.replace("LAST", "None"))
    verdict = project.run("try", "vectorise").kept()
    assert {"answers", "unseen_inputs"} <= {each["name"] for each in verdict["checks"] if each["outcome"] == "passed"}


PARTLY_RECORDED = """
import sys, threading
from upnotch.languages.python.probes.recorder import CallRecorder
sys.path.insert(0, ".")
recorder = CallRecorder(["lib.py"])
import lib
with recorder.timing("speed"):
    lib.double(2)
    lib.guard(threading.Lock())
recorder.tape.save("tape.json")
"""


def test_a_benchmark_with_an_argument_that_cannot_be_stored_says_so_though_its_other_calls_are_recorded(tmp_path):
    (tmp_path / "lib.py").write_text("def double(x):\n    return 2 * x\ndef guard(lock):\n    return 1\n")
    env = os.environ | {"TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", PARTLY_RECORDED], cwd=tmp_path, env=env, check=True)
    steps = json.loads((tmp_path / "tape.json").read_text())["benchmarks"]["speed"]
    recording = Recording({"speed": RecordedBenchmark(steps, None, None, False, False, 1.0, 0.0)})
    assert "an argument of type lock cannot be copied" in recording.partly_recorded()["speed"]
