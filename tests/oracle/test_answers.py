"""The oracle's comparison of answers, driven through a recorder for a made-up language that starts no process."""

import contextlib
import itertools
import json
from types import SimpleNamespace

import pytest

from upnotch.core.config import Oracle
from upnotch.core.errors import Refusal
from upnotch.execution.side import Role
from upnotch.oracle import derivation
from upnotch.oracle.answers import AnswerComparison
from upnotch.oracle.portable import schema
from upnotch.oracle.recording import Recording
from upnotch.oracle.replayers import Replayers, ReplaySides

TOTAL = {
    "f": schema.named_global("sums", "total"),
    "args": [["list", [31, 4, 159, 26, 5, 358, 97], None]],
    "kwargs": {},
    "name": "total",
    "timed": False,
}
RECORDING = Recording(tests={"total": [[TOTAL]]})


class LispReplayer:
    """A side's `load` stands for a fresh process, and returns the side's `total`."""

    def __init__(self, side):
        self._side = side

    def begin_answers(self, cases, seed, budget_seconds=None, in_background=False):
        total = self._side.load()
        values = [total(schema.children(case.steps[0]["args"][0])) for case in cases]
        self._lines = [json.dumps({"outcomes": [{"step": 0, "value": value}]}) for value in values]

    def is_finished(self):
        return True

    def lines(self):
        return self._lines


class LispRecorder:
    suffix = ".lisp"
    is_compiled = False

    def replayer(self, side, recording, seed):
        return contextlib.nullcontext(LispReplayer(side))

    def write_code(self, side, recording, listing, for_file):
        step = listing.steps[-1]
        return [f"({step['name']} '({' '.join(map(str, schema.children(step['args'][0])))}))", *listing.notes]

    def write_view(self, view):
        return f"=> {view}"


def side(role, load):
    config, transcript = SimpleNamespace(oracle=Oracle()), SimpleNamespace(write=lambda line: None)
    transcript.save_input = lambda code, suffix: None
    context = SimpleNamespace(gpu_use=SimpleNamespace(count=0))
    facts = SimpleNamespace(survey=SimpleNamespace(times_itself=False))
    return SimpleNamespace(role=role, load=load, config=config, transcript=transcript, context=context, facts=facts)


def compare(candidate, baseline=lambda: sum, parent=None, diff=""):
    reference = side(Role.BASELINE if parent else Role.PARENT, baseline)
    sides = ReplaySides(reference, side(Role.CANDIDATE, candidate), lambda: side(Role.PARENT, parent or baseline))
    with Replayers(LispRecorder(), RECORDING, sides) as replayers:
        comparison = AnswerComparison(replayers, derivation.choose(RECORDING, diff, seed=1))
        comparison.begin(in_background=False)
        return comparison.finish()


def without_negatives(numbers):
    return sum(number for number in numbers if number >= 0)


def test_the_same_answers_pass():
    compared = compare(lambda: lambda numbers: sum(reversed(numbers)))
    assert (compared.names, compared.warnings) == ({"total"}, ())


def test_a_compiled_comparison_that_ends_after_a_few_inputs_says_so(monkeypatch):
    monkeypatch.setattr(LispRecorder, "is_compiled", True)
    assert not compare(lambda: sum).cut_short
    monkeypatch.setattr(LispReplayer, "lines", lambda self: self._lines[:5])
    assert compare(lambda: sum).cut_short.startswith("only 5 of ")


def test_the_inputs_that_slow_code_had_no_time_for_are_left_for_a_second_round(monkeypatch):
    assert not compare(lambda: sum).unasked
    skipped = '{"skipped": true}'
    monkeypatch.setattr(LispReplayer, "lines", lambda self: self._lines[:5] + [skipped] * (len(self._lines) - 5))
    cases = derivation.choose(RECORDING, "", seed=1)
    assert list(compare(lambda: sum).unasked) == [case for case in cases[5:] if not case.is_doubtful] != []


def test_a_wrong_answer_is_refused_in_the_languages_own_notation():
    with pytest.raises(Refusal) as refusal:
        compare(lambda: without_negatives)
    assert refusal.value.reason == "output_mismatch"
    shown = [line.lstrip("| ") for line in refusal.value.message.splitlines()[1:-1]]
    assert shown == ["(total '(-4))", "baseline:  => -4", "candidate: => 0"]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_accept_and_inputs_are_suggested_only_where_they_exist(monkeypatch, is_compiled):
    monkeypatch.setattr(LispRecorder, "is_compiled", is_compiled)
    with pytest.raises(Refusal) as refusal:
        compare(lambda: without_negatives)
    assert [key in refusal.value.message for key in ("`accept`", "`inputs`")] == [not is_compiled] * 2


def test_a_threshold_in_the_diff_is_tried_and_the_input_is_shrunk_to_it():
    with pytest.raises(Refusal) as refusal:
        compare(lambda: lambda numbers: sum(numbers) if len(numbers) < 40 else -1, diff="+ (if (< n 41)")
    call = refusal.value.message.splitlines()[1]
    assert len(call.partition("'")[2].split()) == 40


def test_a_cache_with_a_poor_key_is_wrong_after_other_inputs():
    def load():
        by_length = {}
        return lambda numbers: by_length.setdefault(len(numbers), sum(numbers))

    with pytest.raises(Refusal, match="other inputs have been through the same process"):
        compare(load)


def test_a_baseline_that_disagrees_with_itself_refuses_nothing():
    clock = itertools.count()
    compared = compare(lambda: sum, baseline=lambda: lambda numbers: next(clock))
    assert compared.names == set()
    assert compared.warnings == ("Unchecked, as the baseline does not agree with itself: total.",)


def test_what_an_earlier_keep_has_changed_only_warns():
    (warning,) = compare(lambda: without_negatives, parent=lambda: without_negatives).warnings
    assert "An earlier keep is wrong there" in warning


def test_one_unsteady_input_leaves_the_others_checked():
    clock = itertools.count(1)

    def unsteady_if_short(total):
        return lambda: lambda numbers: total(numbers) if len(numbers) > 1 else next(clock)

    compared = compare(unsteady_if_short(sum), baseline=unsteady_if_short(sum))
    assert compared.names == {"total"} and compared.warnings[0].startswith("Some inputs are unchecked")
    with pytest.raises(Refusal):
        compare(unsteady_if_short(without_negatives), baseline=unsteady_if_short(sum))
