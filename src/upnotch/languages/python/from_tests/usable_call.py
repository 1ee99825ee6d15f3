"""A call from the tests that is fit for a benchmark, with the steps that lead up to it.

`init --from-tests` chooses its benchmarks among these. A step is one recorded call, and a spec describes one of its
arguments as JSON. Screening has tried each call in the project's interpreter. The scope is the code that experiments
may edit.
"""

import json
from dataclasses import dataclass
from typing import Any

from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

# A getter runs no more lines than this.
_GETTER_LINES = 2


@dataclass(frozen=True, eq=False)
class UsableCall:
    """One call, and what screening has seen of it. Two of these are equal only if they are the same object."""

    # The name of the function, such as "Cart.total".
    name: str
    # The last step is the call itself. Each also has what the probe observed of it, such as "lazy" and "kind".
    steps: list[Step]
    # How many steps come before the timing. That is all but the last if the call only reads its objects, and otherwise
    # 0.
    set_up_steps: int
    # A spec that can be written as source for each pickled argument and each lambda, by its recorded text.
    blobs: dict[str, Spec]
    # A short description of the result, as data that can be compared.
    view: Any
    # The different lines of the scope that the call reaches. For compiled code, the function's name stands in.
    lines: frozenset[int | str]
    # How many lines of the scope it runs, with every repeat counted.
    work: int
    seconds: float

    @property
    def is_asynchronous(self) -> bool:
        return self.steps[-1]["lazy"] in ("coroutine", "async generator")

    @property
    def is_trivial(self) -> bool:
        """Whether it is a getter, or runs nothing of the scope, like a generated `__init__` or a hit in a cache."""
        if not self.lines:
            return True
        return self.work <= _GETTER_LINES and self.has_no_data

    @property
    def makes_an_error(self) -> bool:
        """Whether it is the constructor of an exception, going by the usual names. Nobody waits for one of those."""
        return self.name.endswith(("Error.__init__", "Exception.__init__", "Warning.__init__"))

    @property
    def has_no_data(self) -> bool:
        """Whether it is given only objects from earlier steps, and perhaps the name of a field."""
        return all(schema.tag(spec) in ("ref", "name") for spec in schema.arguments(self.steps[-1]))

    @property
    def uses_private_module(self) -> bool:
        """Whether a step names something in a module such as `shop._cart`."""
        for step in self.steps:
            for spec in (step["f"], *schema.arguments(step)):
                modules = (schema.module_of(node) for node in schema.nodes(spec) if schema.tag(node) == "global")
                if any(part.startswith("_") for module in modules for part in module.split(".")):
                    return True
        return False


def steps_key(steps: list[Step]) -> str:
    """Return a text that is the same for steps which make the same calls with the same arguments."""
    return json.dumps([schema.call_of(step) for step in steps])
