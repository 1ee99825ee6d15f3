"""Ideas that were tried before, and what the lessons claim of them."""

import pytest
from support import agent, brief

from upnotch.repo.git import Entry, EntryChange
from upnotch.runs.ideas import fingerprint

_TRAIN = """\
lr: float = 0.1
wd: float = 0.1

def first(rows):
    result = []
    for row in rows:
        result.append(parse(row))
    return result

def second(rows):
    result = sum(rows)
    return result
"""
_TWINS = "".join(f"def {name}(self):\n    self.check(self.rows)\n    return self.rows.copy()\n" for name in "fgh")
_HOIST = ("    result = []\n", "    result = []\n    add = result.append\n", "result.append(parse", "add(parse")
_LOOP = "int f(int n) {\n  int s = 0;\n  for (int i = 0; i < n; i++) s += i;\n  return s;\n}\n"


class Texts:
    """Stands for git, with each file's text as its id."""

    def text(self, entry):
        return entry.oid


def change(old, *replacements, path="train.py"):
    new = old
    for before, after in zip(replacements[::2], replacements[1::2], strict=True):
        assert before in new
        new = new.replace(before, after, 1)
    return fingerprint.of_change(Texts(), {path: EntryChange(Entry("100644", old), Entry("100644", new))})


def test_a_change_is_known_again_whatever_its_layout_comments_names_and_parent():
    hoist = change(_TRAIN, *_HOIST)
    later = "import os\n" + _TRAIN.replace("sum(rows)", "max(rows)").replace("0.1", "0.5")
    assert hoist.matches(change(later, *_HOIST))
    assert hoist.matches(change(_TRAIN.replace("\n", "\r\n"), *(text.replace("\n", "\r\n") for text in _HOIST)))
    reworded = ("[]\n", '[]\n\n    """Why."""\n    push=result.append  # Hoisted.\n', "result.append(parse(row))")
    assert hoist.matches(change(_TRAIN, *reworded, "push(\n            parse( row ),\n        )"))
    assert change(_TRAIN, "0.1", "3e-1").matches(change(later, "0.5", "0.3"))
    in_c = change(_LOOP, "i++", "++i", path="f.c")
    assert in_c.matches(change(_LOOP, "i++) s", "/* cheaper */ ++i) // sum\n    s", path="f.c"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("0.1", "0.3"), ("0.1", "0.03")),
        (("lr: float = 0.1", "lr: float = 0.3"), ("wd: float = 0.1", "wd: float = 0.3")),
        (("def first", "@cache\ndef first"), ("def second", "@cache\ndef second")),
        ((*_HOIST, "sum(", "relu("), (*_HOIST, "sum(", "gelu(")),
        (("sum(rows)", "sum(rows) - lr"), ("sum(rows)", "lr - sum(rows)")),
        (("sum(rows)", "load('a')"), ("sum(rows)", "load('b')")),
        (("(row))\n", "(row))\n        step()\n"), ("(row))\n", "(row))\n    step()\n")),
        (("0.1", "0.1  # One."), ("0.1", "0.1  # Another.")),
    ],
)
def test_another_value_place_or_order_is_another_idea(one, other):
    assert not change(_TRAIN, *one).matches(change(_TRAIN, *other))


def test_the_same_line_in_two_functions_that_look_alike_is_two_ideas():
    edits = [(f"copy()\ndef {name}", f"view()\ndef {name}") for name in "gh"]
    assert not change(_TWINS, *edits[0]).matches(change(_TWINS, *edits[1]))


def test_descriptions_are_alike_only_if_they_say_the_same():
    words = fingerprint.words_of
    assert words("Cache the parsed lookups.") == words("try caching parsed lookup again")
    for one, other in [("lr 0.1", "lr 0.3"), ("list to set", "set to list"), ("bias 1", "bias -1"), ("a<b", "a>b")]:
        assert words(one) != words(other)


@pytest.mark.slow
def test_try_points_out_a_repeat_and_judges_it_all_the_same(started):
    assert started.attempt(120, text="unroll the inner loop")["warnings"] == []
    assert started.attempt(130, text="cost 130")["warnings"] == []
    started.attempt(90).kept()
    again = started.attempt(120, "# Once more.", text="something new")
    assert again["reason"] == "guard_regression"
    assert again["warnings"] == [
        "The same change was tried before, in iteration 1: DISCARD guard_regression, +20.00%. That was on older code."
    ]
    assert started.attempt(140, text="Unrolling inner loops").warns("with another diff, in iteration 1: DISCARD")
    assert started.attempt(150, text="cost 150")["warnings"] == []
    started.attempt(80, text="unroll the inner loop").kept()


@pytest.mark.slow
def test_the_brief_recalls_old_ideas_and_the_lessons_claim_only_what_was_shown(project):
    project.metric(gates={"test": "! grep -q 666 src/main.sh"}, measure={"nature": "estimate"}).commit()
    project.write("autoresearch-lessons.md", "## Old\n- **Anti-pattern:** `a` (timeout). In all: 1 timeout.\n")
    turns = ["cost 120", "cost 666", "true", "cost 100.0", *(f"cost {cost}" for cost in range(201, 210))]
    project.run(*agent(project, *turns, "cost 120; echo anew", "cost 90"), "--iterations", 14).ok()
    last = brief(project, 15)
    assert "- 1. cost 120 (guard_regression, +20.00%)" in last and "- 2. cost 666 (tests_failed)" in last
    assert "- 13. The same change was tried before, in iteration 1:" in last
    assert "**Not kept:** `a` (timeout)" in last
    old, new = project.read("autoresearch-lessons.md").split("## Run t")
    fields = dict(line.removeprefix("- **").split(":** ") for line in new.splitlines()[2:])
    assert "**Anti-pattern:** `a`" in old
    assert fields["Anti-pattern"].count("(guard_regression, +") == fields["Anti-pattern"].count("` (") == 3
    assert "`cost 666` (tests_failed)" in fields["Refused or crashed"]
    assert "`cost 100.0` (no_significant_improvement, +0.00%" in fields["Inconclusive or too small"]
    assert "won once" in fields["Pattern"] and "with no hold-out" in fields["Metric delta"]
