"""`upnotch exec` from an agent's workspace, during a night."""

import pytest
from support import agent, either_sandbox

pytestmark = pytest.mark.slow


def said(project, name):
    return (project.folder / name).read_text()


@either_sandbox
def test_an_agent_tries_its_edits_and_leaves_no_trace(project, sandbox):
    project.metric(sandbox=sandbox).commit()
    turn = """
        cost 90; echo 'echo cheated' > bench.sh; echo 'echo scratch "$@"' > .upnotch/try.sh
        {
        upnotch exec -- sh bench.sh
        upnotch exec --old -- sh bench.sh
        upnotch exec --old -- sh "$PWD/.upnotch/try.sh" 'a  b' -- --json
        upnotch exec 'touch left src/left; echo broken > src/main.sh; echo to stderr >&2; exit 7'; echo "code $?"
        echo piped | upnotch exec -- cat
        (cd src; upnotch exec -- ls)
        git checkout -q bench.sh; git clean -qfdx; upnotch exec -- sh bench.sh; ls src
        } > "$here/out" 2> "$here/err"
    """
    night = project.run(*agent(project, turn), "--iterations", 1).ok()
    assert said(project, "out").splitlines() == [
        *("METRIC cost=90", "METRIC cost=100", "scratch a  b -- --json", "code 7", "piped", "main.sh"),
        *("METRIC cost=90", "main.sh"),
    ]
    assert "to stderr\n" in said(project, "err")
    assert "upnotch: These are frozen, and ran without your edits: bench.sh." in said(project, "err")
    assert [row["status"] for row in night["experiments"]] == ["KEEP"]
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/main.sh"
    assert project.processes() == []
