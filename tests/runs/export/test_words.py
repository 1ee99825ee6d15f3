"""Subjects, claims and changelog entries."""

import pytest

from upnotch.loop.agents import answer
from upnotch.repo.git import Git
from upnotch.runs import proposals
from upnotch.runs.export import changelog, changelog_file, messages, places, prose


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("# Thanks @@ann, fixes ##12 and o/r#3, GH-4", "Thanks ann, fixes no. 12 and o/r no. 3, no. 4"),
        ("fixup! x [skip ci]\n\nSigned-off-by: A\nBREAKING CHANGE: y", "x (skip ci) Signed-off-by A BREAKING CHANGE y"),
        ("<img src=x> </b> see [a](https://example.invalid/1).", "< img src=x> < /b> see [a] ((a link))."),
        ("Vec<u8>, a @ b, x[i](y), n < 3 and __slots__ stay", "Vec<u8>, a @ b, x[i](y), n < 3 and __slots__ stay"),
    ],
)
def test_an_agents_words_set_nothing_off(said, expected):
    assert prose.inert(said) == expected


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (["feat(a): Add x", "fix: Mend y", "Bump z", "Bump z", "chore!: Drop"], "perf: Scan once"),
        (["net/http: add x", "all: mend y", "Merge it"], "parser: scan once"),
        (["Add x", "Mend y", "tidy"], "Scan once"),
        (["Add x"], "scan once"),
    ],
)
def test_a_subject_follows_the_project(project, history, expected):
    for subject in history:
        project.commit(subject)
    style = prose.Style.of(Git(project.root), "HEAD", "time")
    assert style.subject("feat!: scan once.", "parser") == expected
    long = style.subject("is_ascii() is checked first in the tokenizer, so that the slow path (with its table) is rare")
    assert long.endswith("is_ascii() is checked first in the tokenizer")


def test_reasons_are_read_from_an_answer_in_any_order():
    said = "I did it.\n\n- **Subject:** Scan once\n**Why it is faster**: one pass\nSafety: same order"
    assert proposals.words_in(said) == {"subject": "Scan once", "why": "one pass", "safe": "same order"}
    assert answer.describe(said) == "Scan once" and answer.describe(f"{said}\n\nOne scan.") == "One scan."
    assert answer.describe("One scan\nWhy: one pass") == "One scan"


def test_the_changed_functions_are_named(project):
    files = {
        "a.py": "class A:\n    def one(\n        self,\n    ):\n"
        "        def inner():\n            return 1\n\n    def two(self):\n        pass\n",
        "b.go": "func (r *R) Read(p []byte) {\n\treturn 1\n}\n",
        "c.js": "export const go = (a) => {\n  return 1\n}\nconst n = 1\n",
    }
    for path, text in files.items():
        project.write(path, text)
    old = project.commit()
    for path, text in files.items():
        project.write(path, text.replace("1", "2") + "def new():\n    pass\n")
    assert places.functions(Git(project.root), old, project.commit()) == {
        "a.py": ["one"],
        "b.go": ["Read"],
        "c.js": ["go"],
    }
    assert places.public_functions(Git(project.root), "HEAD", ["go", "n", "Read", "none"]) == ["go", "Read"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("C.md", "# Log\n\n## [Unreleased]\n\n### Changed\n\n* a\n{* Speed up `f`\n}\n### Fixed\n\n* b\n\n## [1.0]\n"),
        (
            "C.md",
            "# Log\n\n## Unreleased\n\n### Fixed\n\n- b.\n"
            "{\n### Performance\n\n- Speed up `f`.\n}\n## 1.0\n### Performance\n",
        ),
        ("C.md", "\ufeff{## Unreleased\r\n- Speed up `f`\r\n\r\n}## v1.1\r\n- a\r\n\r\n## v1.0\r\n- b\r\n"),
        (
            "C.md",
            "{Unreleased\n==========\n\n  * Speed up `f`\n\n}1.1 / 2031\n====\n\n  * a\n",
        ),
        (
            "C.rst",
            "Version 2.0\n-----------\n\nUnreleased\n\n-   a\n    b.\n"
            "{-   Speed up ``f``.\n}\n\nVersion 1.0\n-----------\n",
        ),
        (
            "C.rst",
            "Changes\n=======\n\n1.1 (unreleased)\n----\n{\n- Speed up ``f``.\n}\n.. _v1:\n\n1.0\n----\n\n- a.\n",
        ),
        ("NEWS", "{Unreleased\n\n- Speed up `f`\n\n}3.1.0 (2031-01-02)\n\n- a\n"),
    ],
)
def test_an_entry_is_in_the_manner_of_its_file(path, text):
    before, added, after = text.replace("}", "{").split("{")
    assert changelog_file.with_entry(before + after, ["Speed up `f`"], path, is_speed=True) == before + added + after


@pytest.mark.parametrize("placeholder", ["Nothing yet.", "- Nothing changed yet.", "_No changes._"])
def test_an_entry_replaces_a_placeholder(placeholder):
    text = "Development Version\n---\n\n{}\n\n\nRelease 0.6\n---\n\n- None of it.\n"
    added = changelog_file.with_entry(text.format(placeholder), ["One", "Two"], "CHANGELOG", is_speed=True)
    assert added == text.format("- One.\n- Two.")


def test_differences_in_behaviour_stand_apart():
    def said(answer):
        return proposals.Proposal(**proposals.words_in(answer)).safety_and_differences()

    safe = "Same order. A patched f() no longer counts."
    assert said(f"Safe: {safe}") == ("Same order.", "A patched f() no longer counts.")
    assert said(f"Safe: {safe}\nBehaviour: None.") == (safe, "")
    assert said("Safe: a\n**Behavior changes:** None is now refused") == ("a", "None is now refused")


def test_a_gain_never_reads_as_all_or_nothing():
    assert [messages.less_time(score).split("%")[0] for score in (0.41, 0.9962, 0.0004)] == ["59", "0.38", "99.96"]


def test_each_way_to_keep_a_changelog(project):
    def entry():
        return changelog.entry(Git(project.root), project.commit(), ["Speed up `f`"], ["pkg/a/f.js"], True)

    assert entry() == ""
    project.write("CHANGES.md", "- 1.0: all\n")
    assert "cannot tell" in entry()
    project.write("CHANGES.md", "## 1.0\n")
    assert entry() == ("CHANGES.md", "## Unreleased\n\n- Speed up `f`.\n\n## 1.0\n")
    project.write("CHANGES.md", "## unreleased\n\n* perf: a\n")
    project.commit()
    project.write("CHANGES.md", "## 1.0\n\n* perf: a\n")
    assert entry().text.startswith("## unreleased\n\n* perf: speed up `f`\n\n## 1.0")
    project.write("release-please-config.json", "{}")
    assert entry() == ""
    project.write(
        "towncrier.toml", '[tool.towncrier]\ndirectory = "news"\ntype = [{directory = "bug"}, {directory = "perf"}]'
    )
    assert entry() == ("news/+speed-up-f.perf.rst", "Speed up ``f``.\n")
    project.write(".changeset/config.json", "{}")
    project.write("pkg/a/package.json", '{"name": "@x/a"}')
    assert entry() == (".changeset/speed-up-f.md", '---\n"@x/a": patch\n---\n\nSpeed up `f`.\n')
