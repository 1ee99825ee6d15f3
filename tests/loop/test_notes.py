"""`$UPNOTCH_NOTES`."""

import os
import signal
import subprocess

import pytest
from lanes import agents, parts
from support import agent, brief, wait_until

from upnotch.core import secrets
from upnotch.loop.lane_notes import LaneNotes
from upnotch.runs.notes import Notes

_KEY = "sk-test-0123456789abcdefghij"


class Lane:
    """A workspace in which a shell line stands for the agent."""

    def __init__(self, run_folder, name="agent"):
        self.workspace = run_folder / name
        subprocess.run(["git", "init", "-q", self.workspace], check=True)
        self.notes = LaneNotes(run_folder, self.workspace / ".upnotch")

    def work(self, line):
        self.notes.path.parent.mkdir(exist_ok=True)
        self.notes.hand_out()
        env = os.environ | {"N": str(self.notes.path)}
        subprocess.run(["sh", "-ec", line], cwd=self.workspace, env=env, check=True)
        return self

    def turn(self, line):
        return self.work(line).notes.collect()


@pytest.fixture
def stored(tmp_path):
    notes = Notes(tmp_path)
    notes.apply([], ["a", "b", "c"])
    return notes


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ("printf x >> $N", "printf y >> $N", "a b c x y"),
        ("echo same >> $N; echo x >> $N", "echo y >> $N; echo same >> $N", "a b c same x y same"),
        ("echo x >> $N", "echo y > $N", "x y"),
        ("echo x > $N", "echo y >> $N", "x y"),
        ("echo x > $N", "echo y > $N", "x y"),
        ("printf 'a\\nb\\n' > new; mv new $N", "echo y >> $N", "a b y"),
        ("printf 'a\\nx\\nb\\nc\\n' > $N", "printf '\\357\\273\\277a\\r\\nb\\r\\ny\\r\\n' > $N", "a x b y"),
        (": > $N", "true", ""),
    ],
)
def test_two_lanes_keep_each_others_lines_and_what_is_removed_is_not_lost(tmp_path, stored, first, second, merged):
    for lane in [Lane(tmp_path).work(first), Lane(tmp_path, "agent2").work(second)]:
        assert lane.notes.collect() == []
    assert stored.read() == merged.split()
    earlier = stored.earlier_path.read_text().splitlines() if stored.earlier_path.exists() else []
    assert set("abc") - set(merged.split()) == set("abc") & set(earlier)


@pytest.mark.parametrize(
    "line",
    [
        "echo x >> $N; git clean -xfdq; echo y >> $N",
        "git clean -fdq; echo x >> $N; echo y >> $N",
        "echo x >> $N; echo y >> $N; git clean -xffdq",
        "echo x >> $N; rm -rf .upnotch; mkdir .upnotch; echo y > $N",
        'git add -A; echo x >> $N; echo y >> $N; rm -rf "$PWD"',
    ],
)
def test_cleaning_the_workspace_loses_no_note(tmp_path, stored, line):
    assert Lane(tmp_path).turn(line) == []
    assert stored.read() == ["a", "b", "c", "x", "y"]


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("dd if=/dev/null of=$N bs=1048576 seek=1024 2> /dev/null", "grew by more than 32,000 bytes"),
        ("seq 600 >> $N", "grew by more than 500 lines"),
        ("printf 'x\\0y' >> $N", "is not text"),
        ("printf '\\377\\376\\375\\374' > $N", "is not text"),
        ("rm $N; mkfifo $N", "a pipe"),
        ("rm $N; mkdir -p $N/more", "a folder"),
        ("ln -sf ../../private/notes.md $N", "replaced by a link"),
        ("ln -f ../private/notes.md $N", "replaced by a link"),
        ("rm -rf .upnotch; ln -s ../private .upnotch", "behind a link"),
    ],
)
def test_what_is_no_note_is_refused_and_the_agent_is_told(tmp_path, stored, line, why):
    private = tmp_path / "private/notes.md"
    private.parent.mkdir()
    private.write_text("private\n")
    lane = Lane(tmp_path)
    [notice] = lane.turn(line)
    assert why in notice and why in lane.notes.for_brief()
    assert stored.read() == ["a", "b", "c"] and private.read_text() == "private\n"


def test_the_notes_and_their_part_of_the_brief_stay_small_and_hide_secrets(tmp_path, stored):
    secrets.learn({"SOME_API_KEY": _KEY})
    lane = Lane(tmp_path)
    notices = [lane.turn(f"seq -f 'turn {turn} line %g' 400 >> $N; echo '# {_KEY}' >> $N") for turn in range(3)]
    assert notices[:2] == [[], []] and "The notes are full" in notices[2][0]
    assert len(stored.read()) == 1000 and "\na\nb\nc\n" in stored.earlier_path.read_text()
    section = lane.notes.for_brief()
    assert len(section) < 7000 and "shorten it" in section and "turn 2 line 400\n  | # " in section
    assert _KEY not in stored.path.read_text() + section


@pytest.mark.slow
def test_notes_outlive_every_kind_of_turn_a_kill_and_a_new_clone(project):
    note = 'echo "learned $turn" >> "$UPNOTCH_NOTES"'
    command = agent(
        project.metric(),
        f"{note}; cost 120",
        f"{note}; exit 1",
        f"git clean -xfdq; {note}",
        f'{note}; rm -rf .git; touch "$here/waiting"; until [ -e "$here/released" ]; do sleep 0.1; done',
        'cp "$UPNOTCH_NOTES" "$here/seen"; rm "$UPNOTCH_NOTES"; mkfifo "$UPNOTCH_NOTES"; cost 90',
        f"{note}; cost 80",
    )
    project.commit()
    running = project.spawn(*command)
    wait_until((project.folder / "waiting").exists)
    running.process.send_signal(signal.SIGKILL)
    project.release()
    running.process.communicate()
    project.run("repair").ok()
    project.run("clean").ok()
    night = project.run(*command, "--iterations", 2).ok()
    assert (project.folder / "seen").read_text() == "".join(f"learned {turn}\n" for turn in range(1, 5))
    assert ".upnotch/notes.md" in brief(project, 1) and "  | learned 4" in brief(project, 6)
    assert "notes from this turn were refused" in night.stderr
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/main.sh"
    assert "left out" not in night.stderr


@pytest.mark.slow
def test_lanes_that_work_at_once_share_their_notes(project):
    command = agents(
        parts(project),
        ['seen brief-2.1; printf one >> "$UPNOTCH_NOTES"; put a 90'],
        ['after "a 90"; echo two > "$UPNOTCH_NOTES"; put b 90', "put c 90"],
    )
    project.run(*command)
    assert "  | one\n  | two\n" in brief(project, 2.2)


@pytest.mark.slow
def test_an_agent_that_works_by_try_has_the_same_notes(started):
    assert started.run("notes", "parsing is the cost").ok()["text"] == "parsing is the cost\n"
    started.run("notes", " ").refused("empty")
    started.run(*agent(started, 'echo "so is sorting" >> "$UPNOTCH_NOTES"; cost 90'), "--iterations", 1).ok()
    assert "  | parsing is the cost" in brief(started, 1)
    assert started.run("notes")["text"] == "parsing is the cost\nso is sorting\n"
    assert "`upnotch notes`" in started.run("report", as_json=False).stdout
