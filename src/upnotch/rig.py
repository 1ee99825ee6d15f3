"""The checkouts that a verdict needs, and how project code is started in them."""

import contextlib
import enum
import hashlib
import os
import re
import shutil
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from upnotch import build, confinement, keys
from upnotch.config import Config
from upnotch.errors import EnvironmentChangedError, ReasonError, Refusal, UsageError
from upnotch.home import state_folder
from upnotch.job import Facts, Revision
from upnotch.process import caches, python, sandbox, services, shell, toolchains, tools
from upnotch.process.child import PROBES, Child, Finished
from upnotch.process.sandbox import Sandbox
from upnotch.process.temporary import folder_for, make_short_folders
from upnotch.repo import git, manifest, packages
from upnotch.repo.checkout import Checkout
from upnotch.repo.store import Store
from upnotch.text import plain, quote, some

_DROPPED = ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYTEST_CURRENT_TEST", "UPNOTCH_HOME", "OLDPWD")
_LOGGED_CHARACTERS = 20_000


class Reach(enum.Enum):
    """What a sandboxed command can get at."""

    CONFIGURED = enum.auto()
    # Also every service of this machine, through a relay that notes which ones are used.
    SERVICES = enum.auto()
    EVERYTHING = enum.auto()


class SideError(UsageError):
    """The project's code failed where no candidate is to blame."""


class Transcript:
    """The log of one experiment. `announce` hears of each step as it starts."""

    def __init__(self, path: Path, announce: Callable[[str], None]) -> None:
        self.path = path
        self._announce = announce
        self._started = time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(b"")

    def write(self, text: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(keys.hide(plain(text)) + "\n")

    @property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @property
    def length(self) -> int:
        return self.path.stat().st_size

    def cut(self, length: int) -> None:
        """Forget an attempt that is about to be made another way: advice is drawn from the errors in the log."""
        os.truncate(self.path, length)

    def step(self, text: str) -> None:
        self.write(f"== {text} (at {time.monotonic() - self._started:.1f} s)")
        self._announce(text)

    def finished(self, done: Finished) -> None:
        for stream in (done.stdout, done.stderr):
            if stream.strip():
                self.write(quote(stream, _LOGGED_CHARACTERS)[1:])
        self.write(f"{done.ending} after {done.seconds:.2f} s")


class Side:
    def __init__(self, rig: "Rig", label: str, path: Path) -> None:
        self.rig = rig
        self._label = label
        self.path = path
        self.checkout = Checkout(path, rig.source, rig.store, with_mounts=rig.sandboxed)
        self.tmp = folder_for(path)
        self._tool_caches = path.with_suffix(".tools")
        self._reach = Reach.CONFIGURED
        # What a compiler keeps from one build to the next. It is there only where a toolchain needs it.
        self.cache = path.with_suffix(".cache")
        # Folders that this side may write to besides its own.
        self.writable: list[Path] = []
        # Seconds for some steps, in place of the usual limit.
        self.limits: dict[str, float] = {}
        # Is called just before each command starts.
        self.on_start: Callable[[], None] | None = None
        self.last_finished: Finished | None = None
        self._held = False

    @property
    def label(self) -> str:
        return self._label if self.rig.facts.seconds else "baseline commit"

    @property
    def is_on_trial(self) -> bool:
        """Only the candidate's failures are verdicts, and there is none until the baseline is proved."""
        return self is self.rig.candidate and bool(self.rig.facts.seconds)

    def failure(self, reason: str, message: str) -> ReasonError:
        if self.is_on_trial:
            return Refusal(reason, message)
        return SideError(f"On the {self.label}: {message}")

    def failed(self, reason: str, what: str, done: Finished, detail: str | None = None) -> ReasonError:
        # The config's own program, since a candidate may print such a line too.
        absent = re.findall(r"sh: (?:line )?(?:\d+: )?([\w.+-]+): (?:command )?not found", done.output)
        words, path = toolchains.commands(self.rig.config).split(), self.rig.environment(self.path).get("PATH")
        if lost := [name for name in absent if name in words and not shutil.which(name, path=path)]:
            return SideError(f"On the {self.label}: {toolchains.missing(lost[0]).message}")
        message = f"{what} {done.ending}.{quote(done.output) if detail is None else detail}"
        return self.failure("timeout" if done.timed_out else reason, message)

    def start(
        self,
        step: str,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        steady: bool = False,
        stdin: socket.socket | None = None,
        readable: Sequence[Path] = (),
        stdout: socket.socket | None = None,
    ) -> Child:
        rig = self.rig
        self._make_folders()
        env = rig.environment(self.path) | self._own_variables() | dict(env or {})
        timeout = min(rig.config.timeout_seconds, max(60, 10 * rig.facts.seconds.get(step, float("inf"))))
        timeout = self.limits.get(step, timeout)
        confine, relay = list[str](), None
        if rig.sandboxed and self._reach is Reach.EVERYTHING:
            confine = sandbox.unconfined(self.path, self._mounts())
        elif rig.sandboxed:
            readable, writable = [*readable, *rig.borrowed, *rig.shims], [self.tmp, self._tool_caches, *self.writable]
            # A command may well be `go run` or `cargo run`. A benchmark has no business in the compiler's cache.
            (readable if step == "measure" and not rig.config.measure.is_command else writable).append(self.cache)
            made, relay = rig.sandbox(self.path), self._relay()
            confine = made.command(self.path, writable, readable, self._mounts() + (relay.mounts if relay else []))
        if self.on_start:
            self.on_start()
        return Child(
            argv, self.path, env, timeout, sandbox=confine, relay=relay, steady=steady, stdin=stdin, stdout=stdout
        )

    def _make_folders(self) -> None:
        make_short_folders()
        self.tmp.mkdir(exist_ok=True)
        self._tool_caches.mkdir(parents=True, exist_ok=True)

    def _own_variables(self) -> dict[str, str]:
        rig = self.rig
        is_offline = rig.sandboxed and not rig.config.sandbox_network and self._reach is not Reach.EVERYTHING
        found = {"TMPDIR": str(self.tmp)} | caches.variables(self._tool_caches, rig.config, rig.facts.readable)
        for toolchain in rig.toolchains:
            if toolchain.cache:
                found[toolchain.cache] = str(self.cache / toolchain.program)
            if is_offline:
                found |= toolchain.offline
        return found | caches.OFFLINE if is_offline else found

    def _relay(self) -> services.Relay | None:
        config = self.rig.config
        if down := services.down(config.sandbox_connect):
            raise EnvironmentChangedError(
                f"Nothing listens at {services.describe(down)}, which `sandbox_connect` names. "
                "Start that service, and run the command again."
            )
        # A socket that the config names is mounted as it is. With the network, so are all ports in reach.
        wanted: list[services.Service] = [entry for entry in config.sandbox_connect if isinstance(entry, int)]
        relayed = services.running() if self._reach is Reach.SERVICES else wanted
        if config.sandbox_network:
            relayed = [service for service in relayed if isinstance(service, str)]
        if low := [port for port in relayed if isinstance(port, int) and port < services.FIRST_FREE_PORT]:
            raise UsageError(
                f"`sandbox_connect` names port {low[0]}, but the sandbox can pass on ports from "
                f"{services.FIRST_FREE_PORT} only. Move the service to one of those, or set `sandbox_network = true`."
            )
        return services.Relay(relayed, self.tmp) if relayed else None

    @contextlib.contextmanager
    def reaching(self, reach: Reach) -> Iterator[None]:
        """Only the user's own code may reach further than its config says."""
        assert not self.is_on_trial
        self._reach = reach
        try:
            yield
        finally:
            self._reach = Reach.CONFIGURED

    def _mounts(self) -> list[str]:
        """Shared data and installed packages are read-only. The packages' caches start empty for each command."""
        shared = (str(self.path / place) for place in self.rig.store.shared_places)
        words = [word for path in shared for word in ("--ro-bind-try", path, path)]
        for folder, stored in self.rig.store.mounts.items():
            words += ["--ro-bind", str(stored), str(self.path / folder)]
            words += [word for name in packages.SCRATCH for word in ("--tmpfs", str(self.path / folder / name))]
        return words

    def shell(self, step: str, command: str, env: Mapping[str, str] | None = None, steady: bool = False) -> Finished:
        self.rig.transcript.write(f"[{self.label}] $ {command}")
        done = self.finish(step, self.start(step, ["/bin/sh", "-c", shell.for_sh(command)], env, steady))
        self.rig.last_failure = None if done.ok else (self, command)
        return done

    def finish(self, step: str, child: Child) -> Finished:
        done = self.last_finished = child.wait()
        self.rig.transcript.finished(done)
        self.rig.seconds[step] = max(self.rig.seconds.get(step, 0), done.seconds)
        return done

    def sweep(self) -> None:
        """Leave nothing of one measurement for the next."""
        self.checkout.sweep()
        manifest.empty_folder(self.tmp)

    @contextlib.contextmanager
    def holding(self, revision: Revision) -> Iterator["Side"]:
        """Have the revision checked out and built; afterwards purge what running it left, and seal it."""
        if self._held:
            yield self
            return
        self._make_folders()
        manifest.empty_folder(self.tmp)
        built_by = self.path.with_suffix(".toolchain")
        # Otherwise a newer compiler's gain would count as the candidate's.
        made_with = self.rig.toolchain + " mounts" * bool(self.rig.sandboxed and self.rig.store.mounts)
        is_stale = made_with != (built_by.read_text() if built_by.exists() else "")
        if not self.checkout.holds(revision.tree) or is_stale:
            changed = self.checkout.update(revision.commit, revision.tree)
            self.rig.look_at(self.path)
            build.run(self, changed)
            self.checkout.remember()
            built_by.write_text(made_with)
        else:
            # A node that proves itself again has its checkouts already, and would otherwise be left with no list.
            self.rig.look_at(self.path)
        try:
            self._held = True
            yield self
            build.share_cache(self)
        finally:
            self._held = False
            manifest.remove_folder(self.tmp)
            self.checkout.seal(revision.tree)


class Rig:
    def __init__(self, folder: Path, source: git.Git, config: Config, facts: Facts, transcript: Transcript) -> None:
        self.source = source
        self.config = config
        self.facts = facts
        self.transcript = transcript
        self.sandboxed = sandbox.is_used(config)
        self.python = _interpreter(config, source.root)
        self.borrowed = self._borrow()
        self.shims = caches.shims(folder / "shims", source.root, os.environ)
        self._sandbox: Sandbox | None = None
        # The latest shell command and its side, if that command has failed.
        self.last_failure: tuple[Side, str] | None = None
        self.toolchains = toolchains.needed(config, source.root, env := self.environment(source.root))
        # Their versions.
        self.toolchain = "; ".join(toolchains.version(toolchain, source.root, env) for toolchain in self.toolchains)
        # The longest that each step has taken.
        self.seconds: dict[str, float] = {}
        self.store = Store(folder / "carried")
        keys.learn_files(str(source.root / path.lstrip("/")) for path in config.carry if keys.is_secret_file(path))
        # Names of one length: the length of a path moves the memory layout, and with it the timings.
        self.baseline = Side(self, "baseline commit", folder / "o")
        self.base = Side(self, "measure commit", folder / "a")
        self.candidate = Side(self, "candidate", folder / "b")

    def _borrow(self) -> list[Path]:
        if not (self.python and (wanted := self.config.measure.borrow)):
            return []
        if not (folder := tools.place(state_folder(self.source.root), self.python, wanted)).exists():
            self.transcript.step(f"fetching {some(wanted)}")
            with tools.filling(folder) as draft:
                tools.fetch(self.python, wanted, draft)
        self.python.has += wanted
        return [folder]

    @property
    def machine(self) -> str:
        """Changes with the machine, the interpreter or the toolchain."""
        interpreter: tuple[str, ...] = (self.python.executable, self.python.version) if self.python else ()
        interpreter += (self.toolchain,) * bool(self.toolchain)
        return hashlib.sha256(repr((tuple(os.uname()), os.cpu_count(), interpreter)).encode()).hexdigest()[:16]

    def probe(self, name: str, *args: str) -> list[str]:
        assert self.python
        return [self.python.executable, str(PROBES / "launch.py"), name, *args]

    def environment(self, checkout: Path) -> dict[str, str]:
        env = {name: value for name, value in git.environment().items() if name not in _DROPPED}
        env = {name: value for name, value in env.items() if name in self.config.pass_env or not keys.is_key(name)}
        env |= {"PWD": str(checkout), "PYTHONHASHSEED": "0", **caches.NO_SYNC}
        env |= {name: str(value) for name, value in self.config.measure.env.items()}
        if "CARGO_TARGET_DIR" in env or self.config.measure.kind == "criterion":
            env["CARGO_TARGET_DIR"] = str(checkout / "target")  # in one folder, both sides would run one build
        if self.config.measure.kind == "vitest":  # as in a package's scripts, whichever folder a command goes to
            env["PATH"] = f"node_modules/.bin:{checkout}/node_modules/.bin:{env.get('PATH', os.defpath)}"
        roots = [str(checkout / root) for root in self.facts.import_roots]
        if self.python and self.python.has_import_hook and self.facts.packages:
            roots.insert(0, str(PROBES / "start"))
            env["UPNOTCH_PACKAGES"] = "\n".join([f"{self.source.root}/", str(checkout), *self.facts.packages])
        if entries := [entry for entry in (*roots, env.get("PYTHONPATH"), *map(str, self.borrowed)) if entry]:
            env["PYTHONPATH"] = os.pathsep.join(entries)
        if self.python and self.config.measure.python != "python" and self.python.is_environment:
            env["PATH"] = os.pathsep.join([str(Path(self.python.executable).parent), env.get("PATH", os.defpath)])
            env.setdefault("UV_PROJECT_ENVIRONMENT", str(Path(self.python.executable).parent.parent))
        env["PATH"] = os.pathsep.join([*map(str, self.shims), env.get("PATH", os.defpath)])
        return env

    def look_at(self, checkout: Path) -> None:
        """Record what the baseline commit needs in the sandbox. No later commit can add to that."""
        if self.facts.readable is None and not self.facts.seconds:
            self.facts.readable = confinement.find_needs(self.config, self.python, self.source.root, checkout)

    def sandbox(self, checkout: Path) -> Sandbox:
        if not self._sandbox:
            root, needed = self.source.root, self.facts.readable
            self._sandbox = confinement.sandbox(self.config, self.python, root, checkout, needed)
        return self._sandbox

    def verify(self) -> None:
        """Refuse to judge where something has changed the stored files since the last experiment."""
        self.store.verify()
        for side, reason in ((self.baseline, "frozen_store_tampered"), (self.base, "baseline_tampered")):
            if side.checkout.sealed_tree and (changed := side.checkout.tampered()):
                raise Refusal(
                    reason,
                    f"upnotch's checkout of the {side.label} was changed: {some(changed)}. Run `upnotch repair`.",
                )


def _interpreter(config: Config, root: Path) -> python.Python | None:
    try:
        return python.describe(config.measure.python, root)
    except UsageError:
        if config.measure.is_live or config.measure.python != "python":
            raise
        return None
