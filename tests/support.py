"""A tiny real repository, and upnotch's real command line to drive in it."""

import contextlib
import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import forked
import psutil
import pytest
import schema
import tomlkit

from upnotch.execution import sandbox

# The contract's exit codes, spelled out so that a change to upnotch's own table shows.
EXIT_CODES = {"KEEP": 0, "DISCARD": 1, "FAIL": 2, "CRASH": 3, "ABORTED": 2}
PYTEST = "python -m pytest -q -p no:cacheprovider"
# Loading this environment's other plugins is most of the time that a tiny suite takes.
FAST_START = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_benchmark.plugin",
    "PYTEST_ADDOPTS": "-p no:unraisableexception -p no:threadexception -p no:legacypath",
}
# Only there to end a hung test. Nothing asserts on time.
_PATIENCE_SECONDS = 300

needs_sandbox = pytest.mark.skipif(bool(sandbox.problem()), reason=str(sandbox.problem()))
either_sandbox = pytest.mark.parametrize("sandbox", [pytest.param("required", marks=needs_sandbox), "off"])


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def agent(project, *turns):
    """A command that plays one shell line per turn, and saves each brief as brief-N beside the repository."""
    cases = "\n".join(f"{number}) {line} ;;" for number, line in enumerate(turns, 1))
    script = project.folder / "agent.sh"
    script.write_text(f"""
        here={shlex.quote(str(project.folder))}
        cost() {{ echo "echo METRIC cost=$1" > src/main.sh; echo thinking; echo "cost $1"; }}
        echo >> "$here/turns"; turn=$(($(wc -l < "$here/turns")))
        cat > "$here/brief-$turn"; cmp "$UPNOTCH_BRIEF" "$here/brief-$turn" || exit
        case $turn in\n{cases}\nesac
    """)
    return "run", "--tag", "t", "--agent-command", f"sh {shlex.quote(str(script))}"


def brief(project, turn):
    return (project.folder / f"brief-{turn}").read_text()


class Result:
    """A finished command. Index it for the fields of its JSON."""

    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.stderr = code, stdout, stderr
        assert "Traceback" not in stderr, self

    def __repr__(self):
        return f"exit {self.code}\n{self.stdout}\n{self.stderr}"

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    def __getitem__(self, key):
        return self.json[key]

    def ok(self):
        assert self.code == 0, self
        return self

    def expect(self, status, reason, *phrases):
        """Check the verdict, its exit code, and that its message holds each phrase."""
        found = self.json
        assert (found.get("status"), found.get("reason"), self.code) == (status, reason, EXIT_CODES[status]), self
        for phrase in phrases:
            assert phrase in found["message"], self
        return self

    def kept(self):
        return self.expect("KEEP", "improved")

    def refused(self, *phrases):
        return self.expect("FAIL", "usage_error", *phrases)

    def warns(self, phrase):
        return any(phrase in warning for warning in self["warnings"])


class Running:
    """A command that has been started."""

    def __init__(self, process):
        self.process = process

    def wait(self):
        stdout, stderr = self.process.communicate(timeout=_PATIENCE_SECONDS)
        return _checked(self.process.args, Result(self.process.returncode, stdout, stderr))


def _checked(args, result):
    """Hold all JSON to the documented schema."""
    if "--json" in args and result.stdout.startswith("{"):
        schema.check(args, result.json)
    return result


def _arguments(args, as_json):
    return [*map(str, args), "--json"] if as_json else list(map(str, args))


class Project:
    """A git repository in `folder`, beside its own state folder and git config."""

    def __init__(self, folder, name="repo"):
        self.folder = folder.resolve()
        self.root = self.folder / name
        self.home = self.folder / "state"
        self.git_config = self.folder / "gitconfig"
        self._started = []
        inherited = ("GIT_", "PYTEST_", "COV_", "UPNOTCH_", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "EMAIL")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(inherited)} | {
            "UPNOTCH_HOME": str(self.home),
            "GIT_CONFIG_GLOBAL": str(self.git_config),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(self.folder.parent),
            # So that `python` is this interpreter, which has pytest and its plugins.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        }
        self.root.mkdir(parents=True)
        self.git_config.write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
        self.git("init", "--quiet", "--initial-branch=main")

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    def example(self, name):
        shutil.copytree(Path(__file__).parent.parent / "examples" / name, self.root, dirs_exist_ok=True)

    def edit(self, path, old, new):
        assert old in self.read(path)
        (self.root / path).write_text(self.read(path).replace(old, new), encoding="utf-8")

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def exists(self, path):
        return os.path.lexists(self.root / path)

    def configure(self, **config):
        """Write upnotch.toml. A dict becomes a table."""
        self.write("upnotch.toml", tomlkit.dumps(config))

    def environment(self, folder=".venv", *installed):
        """A virtual environment that sees this one's packages, and these folders as an editable install would."""
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.root / folder], check=True)
        (packages,) = self.root.glob(f"{folder}/lib/*/site-packages")
        paths = [*(str(self.root / path) for path in installed), *site.getsitepackages()]
        (packages / "editable.pth").write_text("\n".join(paths))
        return packages

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def commit(self, message="change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.head()

    def head(self):
        return self.git("rev-parse", "HEAD")

    def changes(self):
        return self.git("status", "--porcelain").splitlines()

    def subjects(self, revisions="HEAD"):
        """Oldest first."""
        return self.git("log", "--reverse", "--format=%s", revisions).splitlines()

    def spawn(self, *args, as_json=True):
        process = subprocess.Popen(
            [sys.executable, "-m", "upnotch", *_arguments(args, as_json)],
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self._started.append(process)
        return Running(process)

    def run(self, *args, as_json=True):
        # An interpreter reads its own settings only as it starts, so a test that changes one needs a new interpreter.
        settings = (name for name in self.env if name.startswith(("PYTHON", "LC_", "LANG")))
        if any(self.env[name] != os.environ.get(name) for name in settings):
            return self.spawn(*args, as_json=as_json).wait()
        args = _arguments(args, as_json)
        return _checked(args, Result(*forked.run(args, self.root, self.env, _PATIENCE_SECONDS)))

    def baseline(self, tag="t", *args):
        """Commit everything and start a run."""
        self.commit("start")
        return self.run("baseline", "--tag", tag, *args).ok()

    def snapshot(self):
        """Returns a function that puts the repository and its state back as they are now. Quicker than a new run."""
        copies = {folder: folder.with_suffix(".saved") for folder in (self.root, self.home)}
        for folder, copy in copies.items():
            shutil.copytree(folder, copy, symlinks=True)

        def restore():
            for folder, copy in copies.items():
                shutil.rmtree(folder)
                shutil.copytree(copy, folder, symlinks=True)

        return restore

    def rows(self, path="results.tsv"):
        header, *lines = (line.split("\t") for line in self.read(path).splitlines())
        return [dict(zip(header, line, strict=True)) for line in lines]

    def column(self, name, path="results.tsv"):
        return [row[name] for row in self.rows(path)]

    def processes(self):
        """The command lines of the live processes that work below this project's state folder."""
        found = []
        for process in psutil.process_iter():
            # Older releases of psutil let the second error through for a process that is just ending.
            with contextlib.suppress(psutil.Error, FileNotFoundError):
                if Path(process.cwd()).is_relative_to(self.home):
                    found.append(" ".join(process.cmdline()))
        return found

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()

    # The quickest project there is: one exact metric, `cost`, which src/main.sh prints.

    def metric(self, cost=100, measure=None, **config):
        self.write("bench.sh", ". src/main.sh\n")
        self.write("tests/data.txt", "frozen\n")
        self.write("README.md", "out of scope\n")
        self.cost(cost)
        measure = {"kind": "metric", "command": "sh bench.sh", "metric": "cost", **(measure or {})}
        self.configure(**{"goal": "Cost less", "scope": ["src/"], "frozen": ["bench.sh"], "measure": measure, **config})
        return self

    def cost(self, value, then=""):
        """Make src/main.sh print this cost, and then run the shell line `then`."""
        self.write("src/main.sh", f'echo "METRIC cost={value}"\n{then}\n')

    def attempt(self, cost, then="", text="an idea"):
        self.cost(cost, then)
        return self.run("try", text)

    def hold(self, cost, *args):
        """Start a command on a candidate whose measurement waits for `release`, and return once it is waiting."""
        self.cost(cost, f"while [ ! -e '{self.folder}/released' ]; do sleep 0.21; done")
        if args[0] != "try":
            self.commit("held")
        return self.spawn_until("sleep 0.21", *args)

    def spawn_until(self, command_line, *args):
        running = self.spawn(*args)
        wait_until(lambda: command_line in self.processes() or running.process.poll() is not None)
        assert running.process.poll() is None, running.wait()
        return running

    def release(self):
        (self.folder / "released").touch()


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)} on the PATH")
