"""Watches a frozen module: what the work reads from it, what it sets there, and what has changed since it loaded."""

from __future__ import annotations

import sys
from types import CodeType, FunctionType, ModuleType

from ..host import TYPE_CHECKING, WORK
from . import calls
from .fingerprints import borrowed_names, describe, fingerprints
from .witness import Witness

if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_TIME_WORDS = ("BUDGET", "TIME", "SEC", "MINUTE")
# A shorter text is a setting, such as a file's name.
_SHORTEST_DATA_TEXT = 200
_MOST_WORDS = 1000
_STAR_IMPORT = ("IMPORT_STAR", "CALL_INTRINSIC_1")
_own_attribute = ModuleType.__getattribute__
_own_namespace = vars(ModuleType)["__dict__"].__get__


def report_budgets(witness: Witness, file: str, module: ModuleType) -> None:
    """Report the module's numbers whose names speak of time. upnotch picks the time budget from them."""
    for name, value in list(_own_namespace(module).items()) if witness.is_baseline else ():
        if type(value) in (int, float) and name.isupper() and any(word in name for word in _TIME_WORDS):
            witness.report_once("constant", file=file, name=name, value=value)


def words_in(code: CodeType) -> set[str]:
    """Return the names and the texts in a code object, with those of the functions inside it."""
    return {word for inner in _code_objects(code) for word in (*inner.co_names, *inner.co_consts) if type(word) is str}


def _code_objects(code: CodeType) -> list[CodeType]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [code, *(found for constant in inner for found in _code_objects(constant))]


class FrozenModule:
    """An imported frozen module. It gets a class of its own, whose properties see the work read its data."""

    def __init__(self, witness: Witness, file: str, module: ModuleType) -> None:
        self._witness = witness
        self._file = file
        self._module = module
        self.namespace: dict[str, Any] = _own_namespace(module)
        self._fingerprints = self._take_fingerprints()
        self._borrowed: list[str] | None = None
        if type(module) is ModuleType:
            module.__class__ = type("module", (ModuleType,), self._members())

    def inspect(self) -> None:
        """Report what has changed in the module, and what the names stand for that it has from libraries."""
        try:
            now = self._take_fingerprints()
            for name, before in self._fingerprints.items():
                if now.get(name) != before:
                    self._witness.touch("changed", self._file, name)
            if self._borrowed is None:
                self._borrowed = borrowed_names(f"{self._witness.host.checkout}/{self._file}")
            for name in self._borrowed:
                if meaning := describe(self._witness.host, self.namespace, name):
                    self._witness.report_once("meaning", file=self._file, name=name, meaning=meaning)
        except Exception as error:
            self._witness.touch("unseen", self._file, type(error).__name__)

    def _take_fingerprints(self) -> dict[str, object]:
        return fingerprints(self._witness.host, self.namespace)

    def _members(self) -> dict[str, Any]:
        names = [name for name, value in self.namespace.items() if _may_be_data(name, value)]
        return {**{name: self._property(name) for name in names}, **self._common_members()}

    def _common_members(self) -> dict[str, Any]:
        def set_attribute(module: ModuleType, name: str, value: object) -> None:
            self._on_set(sys._getframe(1), name, value)
            if name == "__class__":
                ModuleType.__setattr__(module, name, value)
            else:
                self.namespace[name] = value

        def delete_attribute(_: ModuleType, name: str) -> None:
            self._on_set(sys._getframe(1), name, None)
            self._get(name)
            del self.namespace[name]

        def namespace(_: ModuleType) -> dict[str, Any]:
            frame = sys._getframe().f_back
            if frame and self._witness.role(frame) == WORK and not _is_star_import(frame):
                for name in self.namespace.keys() & set(filter(_is_text, frame.f_code.co_consts)):
                    self._on_read(frame, name)
            return self.namespace

        return {
            "__setattr__": set_attribute,
            "__delattr__": delete_attribute,
            "__dict__": property(namespace),
            # cloudpickle knows a module by its exact type.
            "__reduce__": lambda module: (__import__, (module.__name__, None, None, ["__name__"])),
            "__module__": "builtins",
        }

    def _property(self, name: str) -> property:
        def read(_: ModuleType) -> object:
            if not calls.is_compiling():
                self._on_read(sys._getframe().f_back, name)
            return self._get(name)

        return property(read)

    def _get(self, name: str) -> object:
        if name not in self.namespace:
            raise AttributeError(name)
        return self.namespace[name]

    def _on_read(self, frame: FrameType | None, name: str) -> None:
        value = self.namespace.get(name)
        if not frame or self._witness.role(frame) != WORK or not _may_be_data(name, value):
            return
        # `from module import *` reads every name, so there only those count that the code goes on to use.
        if not _is_star_import(frame) or _uses_global(frame.f_code, name):
            self._witness.touch("read", self._file, name, **_contents(value))
            # One read is enough to know, and the work may make millions.
            if isinstance(vars(type(self._module)).get(name), property) and value is not None:
                delattr(type(self._module), name)

    def _on_set(self, frame: FrameType, name: str, value: object) -> None:
        # The import system sets special names and submodules, and the probe takes its wrappers off.
        is_routine = name.startswith("__") or frame.f_globals is vars(calls)
        is_new_submodule = calls.is_a(value, ModuleType) and name not in self.namespace
        if not (is_routine or is_new_submodule) and self._witness.acting(frame) == WORK:
            self._witness.touch("set", self._file, name)


class FrozenScript(FrozenModule):
    """A frozen main script. Its names come and go as it runs, so each that the work asks for is looked at then."""

    def inspect(self) -> None:
        report_budgets(self._witness, self._file, self._module)
        super().inspect()

    def _take_fingerprints(self) -> dict[str, object]:
        return {}

    def _members(self) -> dict[str, Any]:
        # Pickle asks for a function again, and needs the same one.
        wrappers: dict[str, Any] = {}

        def get_attribute(module: ModuleType, name: str) -> object:
            frame = sys._getframe().f_back
            is_works = frame is not None and self._witness.role(frame) == WORK
            if name == "__dict__" and is_works:
                self._witness.touch("searched", self._file, "`__main__`")
            value = _own_attribute(module, name)
            if not is_works:
                return value
            self._on_read(frame, name)
            if getattr(wrappers.get(name), "__wrapped__", None) is not value:
                wrappers[name] = calls.wrap(self._witness, self._file, value)
            return wrappers[name] or value

        return {**self._common_members(), "__getattribute__": get_attribute}


def _may_be_data(name: str, value: object) -> bool:
    if type(value) is str:
        return len(value) >= _SHORTEST_DATA_TEXT and not name.startswith("__")
    return not (name.startswith("__") or calls.is_a(value, (int, float, type, ModuleType, FunctionType)))


def _contents(value: Any) -> dict[str, object]:
    """Return how many items a container has, with those directly inside them, and whether they are different words."""
    size = calls.size_of(value)
    if size > _MOST_WORDS or not calls.is_a(value, (dict, list, tuple, set, frozenset)):
        return {"size": size}
    items = list(value.values() if calls.is_a(value, dict) else value)
    words = {item for item in items if calls.is_a(item, str) and " " not in item}
    is_words = len(words) == size and not calls.is_a(value, dict)
    inside = sum(calls.size_of(item) for item in items if not calls.is_a(item, str))
    return {"size": max(size, inside), "is_words": is_words}


def _is_text(constant: object) -> bool:
    return type(constant) is str


def _is_star_import(frame: FrameType) -> bool:
    from opcode import opname

    return opname[frame.f_code.co_code[frame.f_lasti]] in _STAR_IMPORT


def _uses_global(code: CodeType, name: str) -> bool:
    """Whether a module's code reads this global name, and never gives it a value of its own."""
    import dis

    mentioning = [inner for inner in _code_objects(code) if name in inner.co_names]
    uses = {step.opname for inner in mentioning for step in dis.get_instructions(inner) if step.argval == name}
    return bool(uses & {"LOAD_NAME", "LOAD_GLOBAL"}) and not uses & {"STORE_NAME", "STORE_GLOBAL"}
