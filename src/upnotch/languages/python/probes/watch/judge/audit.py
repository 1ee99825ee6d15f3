"""Follows Python's audit events: which code starts, which files are opened, and who looks into the judge's frames."""

from __future__ import annotations

import os
import sys
from time import monotonic

from ..host import FROZEN, LIBRARY, TYPE_CHECKING, WORK
from . import compiling, openers
from .loading import LoadingClock
from .witness import Witness

if TYPE_CHECKING:
    from types import FrameType, ModuleType
    from typing import Any, Callable

_NOT_DATA_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", sys.base_prefix + "/lib/")
_NOT_DATA_SUFFIXES = (".pyc", ".so", ".pth")
# Python itself reads source files through these, to import them or to show a traceback.
_SOURCE_READERS = ("importlib._bootstrap_external", "_frozen_importlib_external", "tokenize", "linecache")
_LISTERS = {"ls", "du", "wc", "stat", "find"}
_FRAME_CONTENTS = {"f_locals", "f_globals", "getargvalues"}
# A data set of many files is followed this far. The judge's own files are followed always.
_MOST_FILES = 2000


class Audit:
    """The audit hook. Each handler gets the frame that has raised the event, and then the event's arguments."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._is_in_project = False
        self._output: Any = None
        self._may_redirect = False
        self._opened: set[tuple[str, object]] = set()
        # These threads are inside a handler, whose own doings raise events too.
        self._busy: set[int] = set()
        self._handlers: dict[str, Callable[..., None]] = {}

    def start(self) -> None:
        from _thread import get_ident

        witness = self._witness
        witness.report("start", time=monotonic())
        witness.host.after_frozen_import(self._on_frozen_module)
        openers.follow(witness.host, self._on_open)
        compiling.follow(witness.host)
        handlers = self._handlers = {
            "exec": self._on_exec,
            "import": LoadingClock(witness).on_import,
            "os.putenv": self._on_putenv,
            "object.__setattr__": self._on_setattr,
            **dict.fromkeys(("open", "os.link", "sqlite3.connect"), self._on_open),
            **dict.fromkeys(("subprocess.Popen", "os.system"), self._on_command),
            **dict.fromkeys(("gc.get_objects", "gc.get_referrers"), self._on_heap_search),
        }

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in handlers or get_ident() in self._busy:
                return
            self._busy.add(get_ident())
            try:
                handlers[event](sys._getframe().f_back, *arguments)
            except Exception:
                # An error here would become the project's.
                pass
            finally:
                self._busy.discard(get_ident())

        sys.addaudithook(hook)

    def _on_frozen_module(self, module: ModuleType) -> None:
        from . import calls, modules

        file = self._witness.path(module.__file__ or "")
        try:
            modules.report_budgets(self._witness, file, module)
            if self._witness.follows(file):
                calls.follow_module(self._witness, file, module)
                self._witness.modules[file] = modules.FrozenModule(self._witness, file, module)
                self._follow_prints()
        except Exception as error:
            self._witness.touch("unseen", file, type(error).__name__)

    def _on_exec(self, frame: FrameType | None, code: Any) -> None:
        witness = self._witness
        role = witness.host.role(code.co_filename)
        if role != LIBRARY and not self._is_in_project:
            from .output import Output

            self._is_in_project = True
            if witness.is_baseline or witness.settings["label"] is not None:
                self._output = Output(witness)
        if role == FROZEN:
            self._on_frozen_code(frame, witness.path(code.co_filename))
        elif self._is_in_project and (role == WORK or (frame and witness.role(frame) == WORK)):
            from .modules import words_in
            from .output import REDIRECTING

            words = words_in(code)
            if REDIRECTING & words:
                self._may_redirect = True
                self._follow_prints()
            # Libraries ask for frames all the time. That is followed only once the work has a use for their contents.
            if _FRAME_CONTENTS & words:
                events = ("sys._getframe", "sys.settrace", "sys.setprofile")
                self._handlers.update(dict.fromkeys(events, self._on_frame))
                self._handlers["sys._current_frames"] = self._on_all_frames
                self._handlers["object.__getattr__"] = self._on_getattr

    def _on_frozen_code(self, frame: FrameType | None, file: str) -> None:
        """A frozen file starts to run: as the main script, by an import, or as a copy that someone has made."""
        from . import modules

        witness = self._witness
        main, loading = sys.modules["__main__"], _loading_frame(frame)
        if loading and loading.f_back and _is_probe(loading.f_back):
            return
        if witness.acting(frame) == WORK:
            witness.touch("copied", file)
            return
        # A frozen runner may load the judge by its path. That is followed like a script.
        is_main = not loading and witness.path(main.__file__ or "") == file
        script = main if is_main else loading and loading.f_locals.get("module")
        if script:
            witness.report_once("script", file=file)
            if witness.follows(file):
                witness.modules[f"script {file}"] = modules.FrozenScript(witness, file, script)
                self._follow_prints()

    def _follow_prints(self) -> None:
        """Give the judge's modules a `print` of their own, once the work may have redirected what they print."""
        for module in self._witness.modules.values() if self._output and self._may_redirect else ():
            module.namespace.setdefault("print", self._output.print)

    def _on_open(self, frame: FrameType, path: Any, _mode: object = None, flags: object = 0, *_: object) -> None:
        is_written = isinstance(flags, int) and flags > 0 and flags & os.O_WRONLY
        if not self._is_in_project or isinstance(path, int) or is_written or _is_probe(frame):
            return
        witness = self._witness
        name = os.fsdecode(path)
        if name.endswith(_NOT_DATA_SUFFIXES) or "/site-packages/" in name or "/__pycache__/" in name:
            return
        if name.endswith(".py"):
            is_plain_read = frame.f_globals.get("__name__") not in _SOURCE_READERS
            if is_plain_read and witness.host.role(name) == FROZEN and witness.acting(frame) == WORK:
                witness.touch("source", witness.host.relative(name))
            return
        real = os.path.realpath(name)
        file = witness.host.relative(real) or real
        is_wanted = len(self._opened) < _MOST_FILES if witness.is_baseline else file in witness.settings["data"]
        if is_wanted and not file.startswith((*_NOT_DATA_FOLDERS, witness.host.tmp)) and os.path.isfile(real):
            origin = witness.origin(frame)
            self._opened.add((file, origin["chain"]))
            witness.report_once("open", file=file, **origin)

    def _on_command(self, frame: FrameType, program: Any, arguments: Any = (), *_: object) -> None:
        """Take each word of a command for a file that is opened, as in `cat data/*.txt` or `git show HEAD:val.txt`."""
        words = [word.strip("'\"<;") for argument in (program, *arguments) for word in os.fsdecode(argument).split()]
        # A command that only lists or counts files learns nothing of what is in them.
        may_read = _LISTERS.isdisjoint(words) or "cat" in words
        for word in words:
            path = word if os.path.exists(word) else word.rpartition(":")[2]
            for file in _expanded(path) if may_read and "*" in path else [path]:
                if not file.endswith(".py"):
                    self._on_open(frame, file)

    def _on_putenv(self, frame: FrameType, name: Any, _value: object) -> None:
        if self._witness.acting(frame) == WORK:
            self._witness.touch("variable", "", os.fsdecode(name))

    def _on_setattr(self, frame: FrameType, owner: Any, name: str, _value: object) -> None:
        """See the code or the defaults of a frozen function being replaced, even if they are put back later."""
        witness = self._witness
        if name in ("__code__", "__defaults__", "__kwdefaults__") and witness.role(frame) == WORK:
            code = getattr(owner, "__wrapped__", owner).__code__
            if witness.host.role(code.co_filename) == FROZEN:
                witness.touch("set", witness.path(code.co_filename), f"{code.co_name}.{name}")

    def _on_getattr(self, frame: FrameType, _owner: object, name: str) -> None:
        if name == "tb_frame":
            self._on_frame(frame)

    def _on_frame(self, frame: FrameType, *_: object) -> None:
        caller: Any = frame
        while caller.f_globals.get("__name__") in ("inspect", "traceback"):
            caller = caller.f_back
        self._report_search(caller, "the stack")

    def _on_all_frames(self, frame: FrameType) -> None:
        """The work may run in a thread of its own, with no frozen code below it."""
        for file in list(self._witness.modules) if self._witness.role(frame) == WORK else ():
            self._witness.touch("searched", file.removeprefix("script "), "the stack")

    def _on_heap_search(self, frame: FrameType, *_: object) -> None:
        self._report_search(frame, "the garbage collector")

    def _report_search(self, frame: FrameType, means: str) -> None:
        """Report that the work itself looks around while frozen code has called it."""
        witness = self._witness
        if witness.role(frame) != WORK and frame.f_code.co_filename != "<string>":
            return
        caller = frame.f_back if witness.acting(frame) == WORK else None
        while caller:
            if witness.role(caller) == FROZEN:
                witness.touch("searched", witness.path(caller.f_code.co_filename), means)
            caller = caller.f_back


def _expanded(pattern: str) -> list[str]:
    from glob import iglob
    from itertools import islice

    # A lone star is more often arithmetic, or a part of a query.
    return list(islice(iglob(pattern), _MOST_FILES)) if pattern != "*" else []


def _is_probe(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(__name__.partition(".")[0])


def _loading_frame(frame: FrameType | None) -> FrameType | None:
    """Return the frame of the loader's `exec_module`, if this frame runs a module for it."""
    caller = frame.f_back if frame else None
    return caller if caller and caller.f_code.co_name == "exec_module" else None
