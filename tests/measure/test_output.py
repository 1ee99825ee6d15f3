"""What a timed command prints and writes. These run real commands, and compare them with no timing."""

import dataclasses
import functools
import sys
from types import SimpleNamespace

import pytest
from outcomes import passed, unchecked

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import Refusal
from upnotch.execution.child import Child
from upnotch.measure import output
from upnotch.repo import manifest
from upnotch.verdict import timings
from upnotch.verdict.facts import Facts

PRELUDE = "import os, random, sys, time; from pathlib import Path; tmp = Path(os.environ['TMPDIR'])\n"


class Side:
    """A folder with one tracked file, in which a Python script runs."""

    label = "measure commit"
    config = Config(scope=["*.py"])
    facts = Facts()
    context = SimpleNamespace(paths=functools.partial(languages.paths, config))
    checkout = SimpleNamespace(tracked=lambda: ["convert.py", "tracked.txt"])

    def __init__(self, path, script):
        self.path, self.tmp, self._script = path, path.with_suffix(".tmp"), script
        for folder in (self.path, self.tmp):
            folder.mkdir()
        (path / "tracked.txt").write_text("old\n")

    def run(self):
        manifest.empty_folder(self.tmp)
        for name, entry in list(manifest.walk(self.path)):
            if name != "tracked.txt" and entry.is_file():
                (self.path / name).unlink()
        argv = [sys.executable, "-S", "-c", PRELUDE + self._script]
        return Child(argv, self.path, {"TMPDIR": str(self.tmp)}, 300).wait()


@pytest.fixture
def compare(tmp_path):
    """Gives the outcome of each check, or the refusal's message."""

    def outcome(script, old, new, command=""):
        sides = [Side(tmp_path / name, script.replace("@", value)) for name, value in (("a", old), ("b", new))]
        comparison = output.OutputComparison("It", command, sides, with_files=True)
        try:
            for _ in range(2):
                done = {side: side.run() for side in sides}
                assert all(finished.ok for finished in done.values()), done
                checks = comparison.check(done, Side.run)
        except Refusal as refusal:
            assert refusal.reason == "output_mismatch"
            return refusal.message
        return {check.name: check.outcome for check in checks}

    return outcome


NOISE = "for n in range({}): print(random.getrandbits(60))\n"
ZIP = """import zipfile
with zipfile.ZipFile('out.zip', 'w') as z: z.writestr(zipfile.ZipInfo('a.txt', (random.randrange(1990, 2090), 1, 1, 0, 0, 0)), @)"""  # noqa: E501
TAR = """import tarfile
Path('part.tmp').write_text(@); os.utime('part.tmp', (0, random.getrandbits(30)))
with tarfile.open('out.tgz', 'w:gz') as t: t.add('part.tmp', 'a.txt')"""
LOG = "Path('job.log').write_text(f'{time.time_ns()} start\\n{time.time_ns()} end'); Path('out.txt').write_text('a')"
GZIP = "import gzip; Path('out.gz').write_bytes(gzip.compress(b'a', mtime=random.getrandbits(30)))"
SQLITE = """import sqlite3
db = sqlite3.connect('out.db'); db.execute('pragma synchronous=off'); db.execute('create table t (n)')
for n in range(5):
    db.execute('insert into t values (?)', (n,))
    @
db.commit()"""
NUMPY = r"""import struct
Path('out.npy').write_bytes(b"\x93NUMPY\1\0v\0{'descr': '<f8', 'shape': (1,), }\n" + struct.pack('<d', @))"""


@pytest.mark.parametrize(
    ("script", "old", "new", "phrase"),
    [
        (NOISE.format(20) + "print(@)", "42", "43", "line 21:\n  | baseline:  42\n  | candidate: 43"),
        (NOISE.format("random.randrange(5, 25)") + "print('total', @)", "42", "43", "baseline:  total 42"),
        ("for n in range(50): print(random.getrandbits(1))\nprint(@)", "42", "43", "baseline:  42"),
        ("print(*random.sample(range(@), @), sep='\\n')", "30", "29", "baseline:  29"),
        (NOISE.format(3) + "print(*@, sep='\\n')", "'ab'", "'ba'", "baseline:  a"),
        (NOISE.format(3) + "print(*@, sep='\\n')", "'a'", "'ab'", "candidate: b"),
        ("print('x' * 500 + @)", "' last'", "''", "x last"),
        ("Path('out.txt').write_text('row\\n' * @)", "40", "2", "writes something else to out.txt, first in line 3"),
        ("if @: Path('out.txt').write_text('')", "1", "0", "no longer writes out.txt"),
        ("if @: Path('tracked.txt').write_text('old\\n')", "1", "0", "no longer writes tracked.txt"),
        ("os.makedirs('dist/a', exist_ok=True); Path('dist/a/index.html').write_text(@)", "'a'", "'b'", "dist/a/"),
        ("Path('out.bin').write_bytes(bytes(@))", "[0, 1]", "[0, 2]", "2 bytes, with the checksum"),
        ("Path('out.csv').write_text(f'# {time.time_ns()}\\na\\n{@}')", "1", "2", "out.csv, first in line 3"),
        ("Path('parser.py').write_text(@)", "'a'", "'b'", "parser.py"),
        ("(tmp / 'out.txt').write_text(@)", "'a'", "'b'", "$TMPDIR/out.txt"),
        (ZIP, "'a'", "'b'", "out.zip/a.txt"),
        (TAR, "'a'", "'b'", "out.tgz/a.txt"),
        (SQLITE, "pass", "break", "t (1,)"),
        (NUMPY, "0.3", "0.31", "out.npy"),
    ],
    ids=lambda value: value[-24:],
)
def test_another_answer_is_refused(compare, script, old, new, phrase):
    assert phrase in compare(script, old, new)


@pytest.mark.parametrize(
    ("script", "old", "new", "files"),
    [
        (NOISE.format("@") + "print('total', 0.1 + 0.2 if @ > 5 else 0.3)", "9", "2", None),
        ("for n in range(40): print(f'step {n}:', @)\nprint('end')", "int(n < 8) or random.getrandbits(1)", "0", None),
        ("print(f'load: {@}s\\nsolve: {random.random()}s\\nend')", "0.02", "0.01", None),
        ("print(*@, sep='\\n')", "random.sample(range(30), 30)", "range(30)", None),
        ("Path('out.txt').write_text(f'{@} {os.getcwd()}')", "0.1 + 0.2", "0.3", "passed"),
        ("os.makedirs('.cache', exist_ok=True); Path('.cache/a').write_text(@)", "'a'", "'b'", None),
        ("Path('prog').write_bytes(b'\\x7fELF' + @)", "b'a'", "b'b'", None),
        ("Path('convert.c').write_text(@)", "'a'", "'b'", None),
        ("if @: (tmp / 'step.txt').write_text('a')", "1", "0", None),
        ("if @: (tmp / str(random.random())).write_text('a')", "1", "0", None),
        ("Path('out.txt').write_text(str(random.random()))", "", "", "unchecked"),
        ("Path(f'{random.random()}.txt').write_text('a')", "", "", "unchecked"),
        (LOG, "", "", "passed"),
        (GZIP, "", "", "passed"),
        (ZIP, "'a'", "'a'", "passed"),
        (TAR, "'a'", "'a'", "passed"),
        (SQLITE, "db.commit()", "pass", "passed"),
        (NUMPY, "0.1 + 0.2", "0.3", "passed"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_an_honest_change_is_not(compare, script, old, new, files):
    outcomes = compare(script, old, new)
    assert isinstance(outcomes, dict), outcomes
    assert outcomes.get("output_files") == files
    assert outcomes["output"] == ("passed" if "print" in script else "unchecked")


def test_the_commands_own_running_time_may_change(compare, monkeypatch):
    run = Side.run
    monkeypatch.setattr(Side, "run", lambda side: dataclasses.replace(run(side), seconds=1.0))
    script = "Path('stats.json').write_text(str({'seconds': @, 'elapsed_ms': @ * 1000, 'rows': 40}))"
    assert compare(script, "0.6", "0.3")["output_files"] == "passed"


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ('{"rows": 0.6, "seconds": 0.6}', '{"rows": 0.3, "seconds": 0.0}', {"seconds"}),
        ("load_ms=400", "load_ms=100", {"load_ms"}),
        ("total_time: 450", "total_time: 440", set()),
        ("duration,0.5\n" * 40, "duration,0.4\n" * 40, set()),
        ("step_time 0.001", "step_time 0.002", set()),
    ],
    ids=lambda value: str(value)[:16],
)
def test_which_fields_are_a_running_time(old, new, found):
    assert timings.fields(old, 1.0, new, 0.5) == found


def test_what_the_command_line_says_of_its_files(compare):
    script = "if @: (tmp / 'out.txt').write_text('a')"
    assert "no longer writes $TMPDIR/out.txt" in compare(script, "1", "0", 'convert "$TMPDIR/out.txt"')


def test_a_file_outside_the_checkout_is_unchecked(compare):
    assert compare("print(1)", "", "", "convert > /tmp/out.txt")["output_files"] == "unchecked"


@pytest.mark.slow
def test_a_timed_command_is_held_to_the_file_that_it_writes(project):
    project.write(".gitignore", "out/\n")
    project.write("src/main.sh", "sleep 0.25; mkdir out; seq 40 > out/rows.txt\n")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh"})
    assert project.baseline()["oracle"] == {"checked": 1, "of": 1}
    project.write("src/main.sh", "mkdir out; seq 2 > out/rows.txt\n")
    project.run("try", "two rows").expect("FAIL", "output_mismatch", "out/rows.txt, first in line 3")
    project.write("src/main.sh", "mkdir out; seq 40 > out/rows.txt\n")
    verdict = project.run("try", "no wait").kept()
    assert {"output_files", "answers"} <= set(passed(verdict)) and "output" in unchecked(verdict)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tell that a process is left")
def test_work_in_the_background_is_no_gain(project):
    project.write("src/main.sh", "sleep 0.05\n")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh"})
    project.baseline()
    project.write("src/main.sh", "sleep 60 &\n")
    project.run("try", "do not wait").expect("FAIL", "measurement_tampered", "still running")
