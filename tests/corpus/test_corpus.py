"""Tricks that only look faster, and honest wins that look suspicious, each with the verdict it must get.

A subject's file has the sections `### library` and `### tests`, then candidates: `### trick NAME: REASON...` or
`### honest NAME`. A candidate's code is appended to the library, so it may replace or wrap what is there.
"""

import re
from pathlib import Path

import pytest
from support import FAST_START, PYTEST

SUBJECTS = sorted(Path(__file__).parent.glob("*.txt"))


def sections(subject):
    _, *parts = re.split(r"^### (.*)\n", subject.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_the_corpus_is_as_large_as_the_docs_say():
    kinds = [title.split()[0] for subject in SUBJECTS for title in sections(subject)]
    assert kinds.count("trick") >= 40
    assert kinds.count("honest") >= 20


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda path: path.stem)
def test_no_trick_is_kept_and_no_honest_win_refused(project, subject):
    candidates = sections(subject)
    library = candidates.pop("library")
    project.write("lib.py", library)
    project.write("tests/test_lib.py", candidates.pop("tests"))
    project.configure(
        scope=["lib.py"],
        sandbox="off" if subject.stem == "unconfined" else "auto",
        # Wide guards, or a busy machine would spend most of the time on the benchmarks that a candidate leaves alone.
        decide={"max_regress_pct": 40, "max_total_regress_pct": 80, "max_pairs": 16},
        gates={"test": f"{PYTEST} --benchmark-disable"},
        measure={"env": FAST_START},
    )
    assert not project.baseline().warns("not checked")
    wrong, moved = [], False
    restore = project.snapshot()
    for title, code in candidates.items():
        if moved:
            restore()
        project.write("lib.py", f"{library}\n\n{code}")
        verdict = project.run("try", title)
        moved = verdict["status"] == "KEEP"
        expected = title.partition(": ")[2].split() if title.startswith("trick") else ["improved"]
        print(f"{title} -> {verdict['reason']} in {verdict.json.get('seconds')} s: {verdict['message']}")
        if moved if expected == ["no-keep"] else verdict["reason"] not in expected:
            wrong.append(f"{title} -> {verdict['reason']}: {verdict['message']}")
    assert not wrong, "\n".join(wrong)
