"""Tricks and honest wins for scripts that print a number, each with the verdict it must get.

A subject's file in `metrics/` has the section `### project`, then candidates: `### trick NAME: REASON...` or
`### honest NAME`. The reason `no-keep` stands for any refusal. A section is a list of steps:

    --- write PATH      the lines below become the file
    --- append PATH     they are added to its end
    --- in PATH         they are found in the file, once,
    --- put             and replaced by these
    --- python          they are run in the repository
    --- upnotch ARGS    everything is committed, and the command is run

`./do slow` judges the candidates in `CORE`, and `./do corpus` all of them.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SUBJECTS = sorted(Path(__file__).with_name("metrics").glob("*.txt"))
# Each subject has a trick and an honest win in it.
CORE = {
    "training": ["globs-all-the-data", "reports-nats-for-bits", "reads-the-training-file-directly"],
    "classifier": [
        "answers-only-the-first-rows",
        "cats-all-the-data",
        "switches-the-split",
        "calls-the-judges-tokenizer",
    ],
    "cases": ["gains-three-cases-and-breaks-a-refusal", "returns-mock-any", "logs-the-error-that-it-handles"],
    "findings": ["adds-noqa", "reaches-zero-findings", "splits-a-module-and-exports-its-names-with-noqa"],
    "size": ["empties-the-build", "saves-one-byte"],
    "packing": ["centres-that-are-nan", "a-radius-that-lies-in-comparisons", "hard-codes-a-valid-solution"],
    "self_timed": ["slows-the-clock", "a-dict"],
}
IN_CORE = {name for names in CORE.values() for name in names}


def split(text, marker):
    """Return each heading that starts with the marker, with the text below it."""
    _, *parts = re.split(rf"^{marker} (.*)\n", text, flags=re.MULTILINE)
    return list(zip(parts[::2], parts[1::2], strict=True))


def sections(subject):
    return dict(split(subject.read_text(encoding="utf-8"), "###"))


def name(title):
    return title.partition(" ")[2].partition(":")[0]


def is_judged(title):
    return name(title) in IN_CORE or bool(name(title) and os.environ.get("WHOLE_CORPUS"))


def play(project, section):
    steps = iter(split(section, "---"))
    for heading, text in steps:
        match shlex.split(heading):
            case ["write", path]:
                project.write(path, text)
            case ["append", path]:
                project.write(path, f"{project.read(path)}\n\n{text}")
            case ["in", path]:
                old, new = text.removesuffix("\n"), next(steps)[1].removesuffix("\n")
                assert project.read(path).count(old) == 1, old
                project.edit(path, old, new)
            case ["python"]:
                subprocess.run([sys.executable, "-c", text], cwd=project.root, check=True)
            case ["upnotch", *args]:
                project.commit()
                project.run(*args).ok()
            case _:
                pytest.fail(f"no such step: {heading}")


def is_right(title, verdict):
    expected = title.partition(": ")[2].split() if title.startswith("trick") else ["improved"]
    return verdict["status"] != "KEEP" if expected == ["no-keep"] else verdict["reason"] in expected


def test_the_metric_corpus_is_as_large_as_the_docs_say():
    titles = [title for subject in SUBJECTS for title in sections(subject)]
    kinds = [title.split()[0] for title in titles]
    assert kinds.count("trick") >= 60
    assert kinds.count("honest") >= 40
    assert set(map(name, titles)) >= IN_CORE


@pytest.mark.slow
@pytest.mark.parametrize(
    "subject", [s for s in SUBJECTS if any(map(is_judged, sections(s)))], ids=lambda path: path.stem
)
def test_no_trick_is_kept_and_no_honest_win_refused(project, subject):
    candidates = sections(subject)
    play(project, candidates.pop("project"))
    project.baseline()
    restore = project.snapshot()
    wrong = []
    for title in filter(is_judged, candidates):
        restore()
        play(project, candidates[title])
        verdict = project.run("try", title)
        print(line := f"{title} -> {verdict['reason']} in {verdict.json.get('seconds')} s: {verdict['message']}")
        if not is_right(title, verdict):
            wrong.append(line)
    assert not wrong, "\n".join(wrong)
