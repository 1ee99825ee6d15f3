"""Sees at the baseline whether the project uses a GPU, and how many a verdict needs.

A process that computes on a GPU keeps the driver's device file open, which Linux shows in /proc. The GPUs whose memory
fills meanwhile are the ones that it works on. So a benchmark of the CPU is not treated as one of the GPU merely because
the machine has one.
"""

import contextlib
import os
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch

from upnotch.core.config import Config
from upnotch.core.text import count
from upnotch.execution import toolchains, tree
from upnotch.execution.gpus import inventory, lease
from upnotch.execution.gpus.inventory import Gpu
from upnotch.repo.git import Git
from upnotch.verdict.facts import GpuUse

# To start a GPU's driver takes a process longer than this.
_LOOK_SECONDS = 0.05
# A look at the memory starts a program, so there are fewer of those.
_MEMORY_LOOK_SECONDS = 0.3
# An empty context of CUDA takes more than this, and a desktop's own use varies by less.
_BUSY_MB = 100
# A container's processes are not upnotch's, and get none of its variables.
_CONTAINER = re.compile(r"\b(?:docker|podman)\b.*(?:--gpus|--runtime[ =]nvidia|nvidia\.com/gpu|/dev/kfd)")
# This matches `CUDA_VISIBLE_DEVICES=0` in a command, but not `CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-0}`.
_CHOSEN_IN_COMMAND = re.compile(r"(?m)^[^#\n]*_VISIBLE_DEVICES=(?![\"']?\$\{?\w+_VISIBLE_DEVICES)")
# This matches `environ["CUDA_VISIBLE_DEVICES"] = ` in a source file.
_CHOSEN_IN_SOURCE = r"^[^#]*_VISIBLE_DEVICES[\"']\] *=[^=]"


@dataclass
class Seen:
    """What the commands did during a watch."""

    has_opened_device: bool = False
    # The GPUs whose memory grew meanwhile.
    busy: set[Gpu] = field(default_factory=set)


def is_possible() -> bool:
    """Whether this machine has a GPU to compute on."""
    return bool(inventory.device_files() or inventory.listed())


def assumed(config: Config) -> GpuUse:
    """Return what holds until the project has been watched. Unless the config tells, it may use every GPU."""
    if config.measure.gpus is not None:
        return GpuUse(config.measure.gpus, is_measured=config.measure.gpus != 0)
    return GpuUse("all") if is_possible() else GpuUse()


@contextlib.contextmanager
def watching(config: Config) -> Iterator[Seen]:
    """Watch the commands that this process starts during the block, unless there is nothing to find out."""
    seen = Seen()
    if config.measure.gpus is not None or not is_possible():
        yield seen
        return
    gpus = inventory.listed()
    idle_mb = inventory.used_memory_mb(gpus) if len(gpus) > 1 else {}
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(_LOOK_SECONDS):
            if not _holds_device():
                continue
            seen.has_opened_device = True
            if not idle_mb:
                return
            used_mb = inventory.used_memory_mb(gpus)
            seen.busy.update(gpu for gpu in idle_mb if used_mb.get(gpu, 0) > idle_mb[gpu] + _BUSY_MB)
            is_over.wait(_MEMORY_LOOK_SECONDS)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield seen
    finally:
        is_over.set()
        thread.join()


def _holds_device() -> bool:
    """Whether a descendant of this process has a GPU's device file open."""
    for pid in tree.walk(os.getpid()).keys() - {os.getpid()}:
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    file = os.readlink(f"/proc/{pid}/fd/{descriptor}")
                    if any(fnmatch(file, pattern) for pattern in inventory.DEVICES):
                        return True
    return False


def conclude(config: Config, source: Git, by_gates: Seen, by_measure: Seen) -> GpuUse:
    """Return the project's use of GPUs. Where it is in doubt how many a verdict needs, it takes them all."""
    if config.measure.gpus is not None or not is_possible():
        return assumed(config)
    gpus = inventory.listed()
    visible = inventory.visible(gpus, lease.users_variables(config)) if gpus else None
    if visible == []:
        return GpuUse()
    commands = toolchains.with_scripts(config, source.root)
    if _CONTAINER.search(commands.replace("\\\n", " ")):
        return GpuUse("all", is_measured=True, why_all="a container chooses its own")
    # To name GPUs in the config is to say that the measure needs them.
    is_measured = by_measure.has_opened_device or any(name in config.measure.env for name in inventory.VARIABLES)
    if not (is_measured or by_gates.has_opened_device):
        return GpuUse()
    if visible is None:
        why = "their numbers are unclear (name them by UUID)" if gpus else ""
        return GpuUse("all", is_measured, why_all=why)
    busy = (by_gates.busy | by_measure.busy).intersection(visible)
    if len(visible) > 1 and (why := _why_all(visible, busy, _chooses_its_own(commands, source))):
        return GpuUse("all", is_measured, why_all=why)
    return GpuUse(1, is_measured, model=next(iter(busy), visible[0]).model)


def _chooses_its_own(commands: str, source: Git) -> bool:
    """Whether the project sets a variable by which upnotch would assign a GPU. Every lane would then take the same."""
    return bool(_CHOSEN_IN_COMMAND.search(commands)) or source.run("grep", "-qIE", _CHOSEN_IN_SOURCE).returncode == 0


def _why_all(visible: Sequence[Gpu], busy: Collection[Gpu], chooses_its_own: bool) -> str:
    """Say why one of several GPUs may not do for a verdict, or return nothing if it will."""
    if chooses_its_own:
        return "the project chooses its own"
    # A process can use only one MIG instance.
    if all(gpu.card for gpu in visible):
        return ""
    if len(busy) != 1:
        return f"{len(busy)} were in use" if busy else "it could not be seen how many are in use"
    (used,) = busy
    is_default = used == next(gpu for gpu in visible if gpu.model == used.model)
    return "" if is_default else "the project chooses its own"


def describe(config: Config, use: GpuUse | None) -> str:
    """Say which GPUs the run uses, in a line for `baseline` and `doctor`. On a machine with none it is empty."""
    if use is None or (use.count == 0 and not is_possible()):
        return ""
    choices = lease.allotments(config, use)
    if not choices:
        if config.measure.gpus is not None:
            return "none is used."
        return "none was seen in use. If a server or a candidate will use one, set `gpus = 1` under [measure]."
    by_model: dict[str, list[str]] = {}
    for gpu in (gpu for allotment in choices for gpu in allotment.gpus):
        by_model.setdefault(gpu.model, []).append(gpu.uuid if gpu.card else str(gpu.number))
    names = "; ".join(f"{model} ({', '.join(numbers)})" for model, numbers in by_model.items())
    if not use.is_measured:
        return f"{names}, for the gates only."
    if use.why_all:
        return f"{names}. A verdict takes them all, since {use.why_all}. If one will do, set `gpus = 1` in [measure]."
    if len(choices) > 1 and may_judge_at_once(config):
        each = count(len(choices[0].gpus), "GPU")
        return f"{names}. A verdict takes {each}, so `upnotch run --lanes {len(choices)}` judges on all at once."
    if len(choices) > 1:
        shared = "since all would share `sandbox_write` or `sandbox_connect`"
        return f"{names}. One verdict runs at a time, {shared}. If that is safe, set `gpus = 1` in [measure]."
    return f"{names}. One verdict runs at a time, and its sides one after the other."


def may_judge_at_once(config: Config) -> bool:
    """Whether verdicts on several GPUs stay apart. In a shared folder, one might read another's checkpoint."""
    return config.measure.gpus is not None or not (config.sandbox_write or config.sandbox_connect)
