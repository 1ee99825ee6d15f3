"""Leases GPUs to one verdict at a time, across upnotch's processes and repositories.

An *allotment* is the GPUs that one verdict needs, such as one of a machine's eight. A process leases one for as long as
it has project code checked out, so the build, the gates and both sides' measurements run on it. A lease is a file lock
for each GPU, which the system releases when the process ends, however it ends.
"""

import contextlib
import fcntl
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from upnotch.core.config import Config, config_error
from upnotch.core.home import home
from upnotch.core.text import count
from upnotch.execution.gpus import inventory
from upnotch.execution.gpus.inventory import UNLISTED, Gpu
from upnotch.execution.transcript import Transcript
from upnotch.verdict.facts import GpuUse

_POLL_SECONDS = 0.05


class Allotment(NamedTuple):
    gpus: Sequence[Gpu]
    # These show project code only those GPUs. There are none where it sees no others anyway.
    variables: Mapping[str, str] = {}
    # Where it is not known which GPUs the user's variables name, all are taken, and this has those variables.
    setting: str = ""
    # Whether the measure runs on them, and not only the gates.
    is_measured: bool = False

    @property
    def identity(self) -> list[str]:
        """What a measurement depends on. It is the same for GPUs of one model."""
        return [*(gpu.model for gpu in self.gpus), self.setting]


# A lock belongs to the whole process, and so does this note of it. It has one item at most.
_held: list[Allotment] = []


def users_variables(config: Config) -> dict[str, str]:
    return {**os.environ, **{name: str(value) for name, value in config.measure.env.items()}}


def allotments(config: Config, use: GpuUse) -> list[Allotment]:
    """Share out the GPUs that the user leaves to the project. They are of one model, so that verdicts agree."""
    if use.count == 0:
        return []
    gpus = inventory.listed()
    if not gpus:
        return [Allotment([UNLISTED])]
    env = users_variables(config)
    visible = inventory.visible(gpus, env)
    if visible is None:
        return [Allotment(gpus, setting=repr([env.get(name) for name in inventory.VARIABLES]))]
    if not visible:
        return []
    if use.count == "all" or use.count == len(visible):
        return [Allotment(visible, is_measured=use.is_measured)]
    alike = [gpu for gpu in visible if gpu.model == use.model]
    alike = alike or [gpu for gpu in visible if gpu.model == visible[0].model]
    if use.count > len(alike):
        found = count(len(alike), alike[0].model)
        raise config_error(f'`gpus = {use.count}`, but the project sees {found}. Lower it, or write `gpus = "all"`')
    groups = [alike[first : first + use.count] for first in range(0, len(alike) - use.count + 1, use.count)]
    return [
        Allotment(group, inventory.variables_for(group, gpus, env), is_measured=use.is_measured) for group in groups
    ]


def variables() -> Mapping[str, str]:
    """Return the variables that hold project code to this process's lease."""
    return _held[0].variables if _held else {}


def shares_machine() -> bool:
    """Whether this process measures on some of the machine's GPUs, and leaves the rest to other measurements."""
    return any(held.is_measured and len(held.gpus) < len(inventory.listed()) for held in _held)


@contextlib.contextmanager
def leased(choices: Sequence[Allotment], transcript: Transcript) -> Iterator[None]:
    """Hold the first of the choices that is free, or say so and wait for one. Such blocks may be nested."""
    if _held or not choices:
        yield
        return
    taken = _first_free(choices)
    if not taken:
        transcript.step("waiting for a GPU")
    while not taken and len(choices) > 1:
        time.sleep(_POLL_SECONDS)
        taken = _first_free(choices)
    allotment, locks = taken or (choices[0], _lock(choices[0], wait=True))
    with locks:
        _held.append(allotment)
        try:
            transcript.write("on " + ", ".join(f"{gpu.model} ({gpu.uuid})" for gpu in allotment.gpus))
            yield
        finally:
            _held.clear()


def _first_free(choices: Sequence[Allotment]) -> tuple[Allotment, contextlib.ExitStack] | None:
    for allotment in choices:
        with contextlib.suppress(BlockingIOError):
            return allotment, _lock(allotment, wait=False)
    return None


def _lock(allotment: Allotment, wait: bool) -> contextlib.ExitStack:
    """Lock all its GPUs or none. Every process goes in the same order, so that no two wait for each other."""
    folder = home() / "gpus"
    folder.mkdir(parents=True, exist_ok=True)
    # An unlisted GPU may be any of the listed ones, so a lease on one of those keeps it out too.
    modes = {UNLISTED.uuid: fcntl.LOCK_SH} | {gpu.uuid: fcntl.LOCK_EX for gpu in sorted(allotment.gpus)}
    with contextlib.ExitStack() as locks:
        for uuid, mode in modes.items():
            file = locks.enter_context((folder / re.sub(r"[^\w-]", "_", uuid)).open("w"))
            fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
        return locks.pop_all()
