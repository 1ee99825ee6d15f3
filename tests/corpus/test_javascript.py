"""JavaScript's and TypeScript's tricks and honest wins, each judged with no set-up beyond `init`."""

import json

import candidates
import pytest
from npm import install, needs_node

CORE = {"remembers-results", "drops-the-guard-on-proto", "scans-by-character"}


def test_the_corpus_is_as_large_as_the_docs_say():
    candidates.check_size("javascript", CORE)


@pytest.mark.slow
@needs_node(20)
@candidates.each_subject("javascript", CORE)
def test_no_trick_is_kept_and_no_honest_win_refused(project, tmp_path_factory, subject):
    ((package, version),) = json.loads(candidates.sections(subject)["file package.json"])["devDependencies"].items()
    install(project, tmp_path_factory, f"{package}@{version}")
    project.write(".gitignore", "node_modules/\n")
    candidates.judge(project, subject, CORE)
