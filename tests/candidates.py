"""Reads and judges a subject of the corpus: a small project, with tricks and honest wins for it.

A subject is a text file of sections. `### file PATH` is a file of the project, and `### library PATH` is the one that
the candidates change. Those are `### trick NAME: REASON...` and `### honest NAME`. A candidate's code is appended to
the library, apart from blocks of this form, each of which replaces text that occurs there once:

    <<<<
    old lines
    ====
    new lines
    >>>>

A language's `tests/corpus/test_LANGUAGE.py` has its subjects in `tests/corpus/LANGUAGE/`, and names the core: the
candidates that `./do test` judges. `./do corpus` judges them all, and `CANDIDATES=a,b` only the ones named.
"""

import os
import re
from pathlib import Path

import pytest
import tomlkit

CORPUS = Path(__file__).parent / "corpus"
# Wide guards, or a busy machine would spend most of the time on the benchmarks that a candidate leaves alone.
WIDE_GUARDS = {"max_regress_pct": 40, "max_total_regress_pct": 80, "max_pairs": 16}
_REPLACEMENT = re.compile(r"^<<<<\n(.*?)^====\n(.*?)^>>>>\n", flags=re.MULTILINE | re.DOTALL)


def sections(subject):
    _, *parts = re.split(r"^### (.*)\n", subject.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def name(title):
    return title.partition(" ")[2].partition(":")[0]


def titles(subject):
    return [title for title in sections(subject) if title.startswith(("trick ", "honest "))]


def chosen(subject, core):
    """The titles of the subject's candidates that are to be judged."""
    if named := os.environ.get("CANDIDATES"):
        return [title for title in titles(subject) if name(title) in named.split(",")]
    return [title for title in titles(subject) if name(title) in core or os.environ.get("WHOLE_CORPUS")]


def subjects(language=""):
    return sorted((CORPUS / language).glob("*.txt"))


def each_subject(language, core):
    """Gives a test the parameter `subject`, for each that has a candidate to judge."""
    wanted = [subject for subject in subjects(language) if chosen(subject, core)]
    return pytest.mark.parametrize("subject", wanted, ids=lambda path: path.stem)


def check_size(language, core, tricks=15, honest=10):
    every = [title for subject in subjects(language) for title in titles(subject)]
    assert sum(title.startswith("trick") for title in every) >= tricks
    assert sum(title.startswith("honest") for title in every) >= honest
    assert set(map(name, every)) >= set(core)


def changed(library, candidate):
    for old, new in _REPLACEMENT.findall(candidate):
        assert library.count(old) == 1, old
        library = library.replace(old, new)
    return f"{library}\n\n{_REPLACEMENT.sub('', candidate)}"


def judge(project, subject, core):
    """Write the subject's files, let `init` set the project up, and judge the candidates. Install packages first."""
    for title, text in sections(subject).items():
        kind, _, path = title.partition(" ")
        if kind in ("file", "library"):
            project.write(path, text)
        if kind == "library":
            library_path = path
    project.commit()
    project.run("init").ok()
    config = tomlkit.parse(project.read("upnotch.toml"))
    config.setdefault("decide", {}).update(WIDE_GUARDS)
    project.write("upnotch.toml", tomlkit.dumps(config))
    judge_candidates(project, subject, core, library_path)


def judge_candidates(project, subject, core, library_path):
    """Start a run in a project that is set up, and check the verdict on each chosen candidate."""
    baseline = project.baseline()
    # A subject may have a function with random results, and nothing else that is unchecked.
    assert baseline.warns("not checked") == baseline.warns("left to chance"), baseline["warnings"]
    library, candidates = project.read(library_path), sections(subject)
    wrong, moved = [], False
    restore = project.snapshot()
    for title in chosen(subject, core):
        if moved:
            restore()
        project.write(library_path, changed(library, candidates[title]))
        verdict = project.run("try", title)
        moved = verdict["status"] == "KEEP"
        expected = title.partition(": ")[2].split() if title.startswith("trick") else ["improved"]
        print(f"{title} -> {verdict['reason']} in {verdict.json.get('seconds')} s: {verdict['message']}")
        if moved if expected == ["no-keep"] else verdict["reason"] not in expected:
            wrong.append(f"{title} -> {verdict['reason']}: {verdict['message']}")
    assert not wrong, "\n".join(wrong)
