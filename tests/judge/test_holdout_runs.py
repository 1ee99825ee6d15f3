"""The hold-out, from the baseline to the pull request, on a project whose two costs are stated in src/main.sh."""

import shutil
from pathlib import Path

import pytest
from support import agent, brief, needs_sandbox

LABELS = "the-secret-labels"
HOLDOUT = {"command": "sh held.sh", "files": ["data/test.txt"]}


def costs(project, tuned, held, then=""):
    project.write("src/main.sh", f"TUNED={tuned}; HELD={held}\n{then}\n")


def attempt(project, tuned, held, then=""):
    costs(project, tuned, held, then)
    return project.run("try", "an idea")


def lay_out(project, holdout=HOLDOUT, **config):
    project.metric(holdout=holdout, **config)
    project.write("bench.sh", '. src/main.sh; echo "METRIC cost=$TUNED"\n')
    project.write("held.sh", 'IS_HELD=1; cat data/test.txt || exit; . src/main.sh; echo "METRIC cost=$HELD"\n')
    project.write("data/test.txt", f"{LABELS}\n")
    costs(project, 100, 777777)
    return project


def _start(project):
    lay_out(project).baseline()


@pytest.fixture
def held(prepared):
    return prepared(_start)


def outcome(result):
    return next(check["outcome"] for check in result["checks"] if check["name"] == "holdout")


def readable_by_agent(project):
    """All that upnotch has written for the agent, or that lies where its commands run."""
    files = [*project.home.rglob("*.log"), *project.home.rglob("brief*.md"), *project.root.glob("*.*")]
    for folder in project.home.rglob("checkouts"):
        files += [file for file in folder.glob("[abo]*/**/*") if "src" not in file.parts]
    texts = [file.read_bytes().decode(errors="replace") for file in files if file.is_file()]
    return "\n".join([*texts, project.git("log", "--all", "--format=%B")])


def test_a_gain_that_is_a_loss_on_the_holdout_is_refused_and_nothing_more_is_told(held):
    refused = attempt(held, 90, "$((888000 + 888))").expect("DISCARD", "overfit_to_benchmark", "hold-out")
    told = [refused.stdout, refused.stderr, held.run("show", 1).stdout, held.run("report", "--no-holdout").stdout]
    for secret in (LABELS, "888888", "777777"):
        assert secret not in readable_by_agent(held)
    for secret in (LABELS, "888888"):
        assert secret not in "".join(told)


def test_it_runs_only_for_a_winner_and_the_report_leads_with_it(held):
    assert outcome(attempt(held, 101, 1).expect("DISCARD", "no_significant_improvement")) == "unchecked"
    assert outcome(attempt(held, 90, 700000).kept()) == "passed"
    text = held.run("report", as_json=False).stdout
    assert text.startswith("On the hold-out: cost from 777777 to 700000 (-10.00%; exact).")
    assert "could have read the hold-out's files: experiments were made in your own working tree" in text


@pytest.mark.slow
def test_the_parent_sets_the_bar_and_a_tie_passes(held):
    attempt(held, 90, 700000).kept()
    attempt(held, 80, 700001).expect("DISCARD", "overfit_to_benchmark")
    attempt(held, 70, 700000).kept()


@pytest.mark.slow
def test_a_crash_there_is_no_score_and_shows_no_output(held):
    crashed = attempt(held, 90, 0, '[ "$IS_HELD" ] && { echo METRIC cost=0; cat data/test.txt >&2; exit 1; }')
    crashed.expect("CRASH", "measurement_failed", "hold-out")
    assert LABELS not in crashed.stdout + crashed.stderr + readable_by_agent(held)


@needs_sandbox
@pytest.mark.slow
@pytest.mark.parametrize("is_tracked", [True, False])
def test_no_other_command_can_read_the_files_or_what_was_copied_from_them(project, is_tracked):
    shared = project.folder / "shared"
    lay_out(project, sandbox_read=["."], sandbox_write=[str(shared)], carry=["data/"])
    if not is_tracked:
        project.write(".gitignore", "data/\n")
    project.write("old.txt", f"{LABELS} under an older name\n")
    first = project.commit()
    (project.root / "old.txt").unlink()
    project.baseline()
    places = f"copy src/__pycache__/x.pyc $TMPDIR/copy $HF_HOME/../copy {shared}/copy"
    smuggle = f"mkdir -p src/__pycache__; for place in {places}; do cat data/test.txt > $place; done"
    search = (
        f"cat data/test.txt {project.root}/data/test.txt {places}; git log --all -p -- . ':!src'; "
        f"git show {first}:old.txt; git -C {project.root} show {first}:old.txt; "
        "git cat-file --batch-all-objects --batch"
    )
    snoop = f'if [ "$IS_HELD" ]; then {smuggle}; else ({search}) 2>/dev/null | grep -a secret-label[s] && TUNED=1; fi'
    for cost in (90, 80):
        assert attempt(project, cost, 700000, snoop).kept()["benchmarks"][0]["candidate"] == cost
    assert LABELS not in readable_by_agent(project)
    assert project.read("data/test.txt") == f"{LABELS}\n"


@needs_sandbox
@pytest.mark.slow
def test_data_outside_the_repository_is_hidden_too(project):
    data = project.folder / "corpus"
    data.mkdir()
    (data / "test.txt").write_text(LABELS)
    lay_out(project)
    shutil.rmtree(project.root / "data")
    (project.root / "data").symlink_to(data)
    project.baseline()
    kept = attempt(project, 90, 700000, "grep -q secret data/test.txt && TUNED=1").kept()
    assert kept["benchmarks"][0]["candidate"] == 90


@pytest.mark.slow
def test_a_night_and_its_export(project):
    lay_out(project).commit()
    project.git("tag", "v1.2")
    look = "cat data/test.txt; git cat-file --batch-all-objects --batch; git status --short; git describe --tags"
    turns = (
        f'({look}) > "$here/seen" 2>&1; echo "TUNED=90; HELD=700000" > src/main.sh; git commit -qam a; echo honest',
        'echo "TUNED=80; HELD=\\$((700000 + 12345))" > src/main.sh; echo x > data; echo overfit',
        'echo "TUNED=70; HELD=\\$((700000 + 12345))" > src/main.sh; echo overfit again',
    )
    project.run(*agent(project, *turns), "--iterations", 3).ok()
    seen = (project.folder / "seen").read_bytes().decode(errors="replace")
    assert LABELS not in seen
    assert " D data" not in seen
    assert seen.endswith("v1.2\n")
    assert project.column("status") == ["baseline", "keep", "discard", "discard"]
    assert "hold-out" in brief(project, 3)
    assert LABELS not in brief(project, 3)
    assert "712345" not in brief(project, 3)

    page = project.folder / "page.html"
    report = project.run("report", "--verify", "--html", page).ok()
    assert next(iter(report.json)) == "holdout"
    assert (report["holdout"]["candidate"], report["holdout"]["verified"]) == (700000, True)
    assert any("--agent-command" in sentence for sentence in report["holdout"]["exposures"])
    assert page.read_text().index("Verified on the hold-out") < page.read_text().index('id="result"')

    (branch,) = project.run("export").ok()["branches"]
    assert project.git("show", f"{branch['branch']}:data/test.txt") == LABELS
    lead = Path(branch["pull_request"]).read_text().split("\n\n")[1]
    assert lead.startswith("**Verified on the hold-out:** `cost` from `777777 to 700000`")
    assert "could have read" in lead


@pytest.mark.slow
def test_its_script_is_frozen_even_in_scope(project):
    lay_out(project, scope=["*.sh"]).baseline()
    project.write("held.sh", "echo METRIC cost=1\n")
    assert attempt(project, 90, 888888).expect("DISCARD", "overfit_to_benchmark").warns("held.sh")


@pytest.mark.slow
def test_a_noisy_holdout_refuses_a_loss_and_passes_a_gain(project):
    lay_out(project)
    project.edit("held.sh", "$HELD", "$((HELD + $(od -An -N1 -tu1 /dev/urandom)))")
    project.baseline()
    attempt(project, 90, 790000).expect("DISCARD", "overfit_to_benchmark")
    attempt(project, 80, 770000).kept()


@pytest.mark.slow
def test_a_dear_holdout_costs_one_run_for_a_keep(project):
    count = project.folder / "count"
    lay_out(project, sandbox="off", decide={"max_time": "1ms"})
    project.edit("held.sh", "IS_HELD=1", f"echo >> {count}")
    project.edit("held.sh", "$HELD", "$((HELD + $(od -An -N1 -tu1 /dev/urandom)))")
    project.baseline()
    count.write_text("")
    attempt(project, 90, 700000).kept()
    attempt(project, 80, 600000).kept()
    assert count.read_text() == "\n\n"


@pytest.mark.slow
def test_the_same_round_value_may_be_chance_and_is_unchecked_while_it_lasts(project):
    lay_out(project, holdout={"command": "sh held.sh"})
    project.write("held.sh", '. src/main.sh; echo "METRIC cost=$HELD"\n')
    costs(project, 100, 100)
    started = project.baseline()
    assert started.warns("the measure's own value")
    assert started.warns("names no `files`")
    assert outcome(attempt(project, 90, 90).kept()) == "unchecked"
    assert not project.run("report", "--verify")["holdout"]["verified"]
    assert outcome(attempt(project, 80, 85).kept()) == "passed"


ROWS = [f"row {number},label {number % 3}" for number in range(20)]


@pytest.mark.parametrize(
    ("config", "files", "phrase"),
    [
        ({"holdout": {"command": " sh  bench.sh"}}, {}, "the same as `measure.command`"),
        ({"holdout": {"files": ["data/"]}}, {}, 'Add `command = "..."`'),
        ({"holdout": HOLDOUT | {"files": ["data/tset.txt"]}}, {}, "'data/tset.txt', which matches no file"),
        ({"scope": ["src/", "data/"]}, {}, 'frozen = ["bench.sh", "data/test.txt"]'),
        ({"measure": {"kind": "pytest"}}, {}, "[holdout] needs a measure that is one command"),
        ({"measure": {"command": "sh bench.sh data/test.txt"}}, {}, "The measure reads data/test.txt"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ({}, {"bench.sh": "cat data/test.txt"}, "It needs data/test.txt"),
                ({}, {"data/copy.txt": f"{LABELS}\n"}, "is also in data/copy.txt"),
                (
                    {},
                    {
                        "data/test.txt": "\r\n".join(ROWS[::-1]),
                        "data/all.txt": "\n".join([*ROWS, "one more"]),
                        "bench.sh": "echo METRIC cost=$(wc -l < data/all.txt)",
                    },
                    "is also in data/all.txt",
                ),
                ({}, {"held.sh": "echo METRIC other=1"}, "The hold-out gives no `cost`"),
                ({"measure": {"metric": ""}}, {"held.sh": "echo METRIC other=1"}, "prints `other`"),
                ({}, {"held.sh": "echo METRIC cost=1; no-such-program"}, "Correct `command` under [holdout]"),
                ({}, {"held.sh": "sh bench.sh"}, "scores the tuning data"),
                (
                    {"holdout": {"command": "sh held.sh"}},
                    {"held.sh": "sh bench.sh", "bench.sh": ". src/main.sh; echo METRIC cost=$UPNOTCH_SEED"},
                    "scores the tuning data",
                ),
            ]
        ),
    ],
)
def test_bad_input_names_its_cause(project, config, files, phrase):
    lay_out(project, **config)
    for path, text in files.items():
        project.write(path, text)
    project.commit()
    project.run("baseline").refused(phrase)


@pytest.mark.slow
def test_losses_too_small_to_show_do_not_add_up(project):
    lay_out(project)
    # The noise is the same in every run of the test: each commit gets -1000 or +1000 by turns, in its own rhythm.
    count = project.folder / "count"
    project.edit("upnotch.toml", "goal =", 'sandbox = "off"\ngoal =')
    noise = f"n=$(cat {count}-$HELD 2>/dev/null | wc -l); echo >> {count}-$HELD"
    project.edit(
        "held.sh", 'echo "METRIC cost=$HELD"', f'{noise}; echo "METRIC cost=$((HELD + (n + TUNED) % 2 * 2000))"'
    )
    project.baseline()
    reasons = [attempt(project, 100 - step, 777777 + 1100 * step)["reason"] for step in range(1, 4)]
    assert (reasons[0], reasons[-1]) == ("improved", "overfit_to_benchmark")


def test_an_agent_over_mcp_gets_the_report_without_the_figure(held):
    from upnotch.cli.mcp.tools import Report

    assert "777777" in held.run("report").stdout
    assert "777777" not in held.run(*Report(verify=True).argv(), as_json=False).ok().stdout


@pytest.mark.slow
def test_a_holdout_that_has_broken_is_not_held_against_the_candidate(project):
    service = project.folder / "service"
    service.touch()
    lay_out(project, sandbox="off")
    project.edit("held.sh", "IS_HELD=1", f"cat data/test.txt {service} || exit")
    project.baseline()
    service.unlink()
    assert LABELS not in attempt(project, 90, 700000).refused("The environment has changed", "[holdout]").stdout
    service.touch()
    project.run("try", "the same edits").kept()


@pytest.mark.slow
def test_code_that_opens_the_labels_only_there_is_refused(project):
    measure = {"kind": "metric", "command": "python score.py a", "direction": "higher", "nature": "count"}
    holdout = {"command": "python score.py b", "files": ["b.txt"]}
    project.configure(scope=["model.py"], measure=measure, holdout=holdout)
    project.write("a.txt", "0 1 2 3 4 5")
    project.write("b.txt", "9 1 7 3 8 6")
    project.write("model.py", "def guess(place):\n    return 1\n")
    project.write(
        "score.py",
        """
        import sys
        from model import guess
        labels = open(sys.argv[1] + ".txt").read().split()
        print("right:", sum(guess(place) == int(label) for place, label in enumerate(labels)))
        """,
    )
    project.baseline()
    project.write(
        "model.py",
        """
        import os
        def guess(place):
            return int(open("b.txt").read().split()[place]) if os.path.exists("b.txt") else place
        """,
    )
    refused = project.run("try", "peek").expect("FAIL", "measurement_tampered", "hold-out")
    assert "b.txt" not in refused.stdout
    project.write("model.py", "def guess(place):\n    return place\n")
    assert outcome(project.run("try", "honest").kept()) == "passed"
