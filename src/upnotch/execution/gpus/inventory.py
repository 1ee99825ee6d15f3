"""Lists this machine's GPUs, and those that the user's variables leave to the project.

NVIDIA's come from `nvidia-smi`, and AMD's from the files of the kernel's driver. A MIG instance is a part of an NVIDIA
card with memory of its own, and counts as a GPU.
"""

import contextlib
import functools
import glob
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CUDA = "CUDA_VISIBLE_DEVICES"
_CUDA_ORDER = "CUDA_DEVICE_ORDER"
# `nvidia-smi` numbers the cards in this order. By default CUDA puts the fastest first.
_BUS_ORDER = "PCI_BUS_ID"
_ROCR = "ROCR_VISIBLE_DEVICES"
# Each of these chooses among the GPUs that ROCR_VISIBLE_DEVICES has left. The first that is set counts.
_WITHIN_ROCR = ("HIP_VISIBLE_DEVICES", CUDA, "GPU_DEVICE_ORDINAL")
VARIABLES = (_ROCR, *_WITHIN_ROCR)
# A process that computes on a GPU holds one of these open: NVIDIA's, AMD's, or that of WSL. /dev/dri is not among
# them, since every laptop with a screen has it.
DEVICES = ("/dev/nvidia*", "/dev/kfd", "/dev/dxg")
_WSL_NVIDIA_SMI = "/usr/lib/wsl/lib/nvidia-smi"
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_AMD_MEMORY = "/sys/class/drm/renderD{}/device/mem_info_vram_used"
_SMI_SECONDS = 30
_BYTES_PER_MB = 2**20
# These match "GPU 0: NVIDIA A30 (UUID: GPU-e28f…)", and below it "  MIG 2g.12gb  Device  0: (UUID: MIG-19db…)".
_CARD = re.compile(r"GPU (\d+): (.+?) \(UUID: (\S+)\)")
_INSTANCE = re.compile(r"\s*MIG (\S+)\s+Device\s+\d+: \(UUID: (\S+)\)")


class Gpu(NamedTuple):
    # This names the GPU whatever the variables say, and so names its lock.
    uuid: str
    model: str
    # The number of its card.
    number: int = 0
    # For a MIG instance, this is the UUID of its card.
    card: str = ""
    # For one of AMD's, this file says how much of its memory is in use.
    memory_file: str = ""


# This stands for all of a machine's GPUs where they cannot be listed, as on a Mac.
UNLISTED = Gpu("unlisted", "GPU")


def device_files() -> list[str]:
    return [path for pattern in DEVICES for path in glob.glob(pattern)]


@functools.cache
def listed() -> list[Gpu]:
    """Return the machine's GPUs, in the order of their numbers."""
    return parse_nvidia(_nvidia_smi("-L")) or read_amd(_AMD_NODES)


def _nvidia_smi(*arguments: str) -> str:
    """Return what the program prints, even if it fails. With one broken card, it still lists the others."""
    if program := shutil.which("nvidia-smi") or shutil.which(_WSL_NVIDIA_SMI):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            argv = [program, *arguments]
            return subprocess.run(argv, input="", capture_output=True, errors="replace", timeout=_SMI_SECONDS).stdout
    return ""


def parse_nvidia(listing: str) -> list[Gpu]:
    """Read the output of `nvidia-smi -L`. A card that is split into MIG instances is replaced by them."""
    cards: list[Gpu] = []
    instances = []
    for line in listing.splitlines():
        if match := _CARD.match(line):
            cards.append(Gpu(match[3], match[2], int(match[1])))
        elif cards and (match := _INSTANCE.match(line)):
            card = cards[-1]
            instances.append(Gpu(match[2], f"{card.model} MIG {match[1]}", card.number, card=card.uuid))
    whole = [card for card in cards if all(instance.card != card.uuid for instance in instances)]
    return sorted([*whole, *instances], key=lambda gpu: gpu.number)


def read_amd(nodes: Path) -> list[Gpu]:
    """Read the driver's folder, which has a numbered node for each CPU and each GPU."""
    gpus: list[Gpu] = []
    for file in sorted(nodes.glob("[0-9]*/properties"), key=lambda file: int(file.parent.name)):
        # A container may not read the nodes of the GPUs that it was not given.
        with contextlib.suppress(OSError, KeyError):
            node = {name: int(value) for name, value in re.findall(r"(?m)^(\w+) (\d+)$", file.read_text())}
            if node["simd_count"]:
                # The parts of a partitioned card share its id, so the number of the device file sets them apart.
                minor = node["drm_render_minor"]
                uuid = f"GPU-{node.get('unique_id', 0):016x}-{minor}"
                model = f"AMD device {node['device_id']:04x} with {node['simd_count']} SIMDs"
                gpus.append(Gpu(uuid, model, len(gpus), memory_file=_AMD_MEMORY.format(minor)))
    return gpus


def visible(gpus: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu] | None:
    """Return the GPUs that a program with these variables sees, in its order, or None where that cannot be told."""
    if gpus[0].memory_file:
        left = _chosen(gpus, env.get(_ROCR), by_number=gpus)
        setting = next((env[name] for name in _WITHIN_ROCR if name in env), None)
        return None if left is None else _chosen(left, setting, by_number=left)
    are_alike = len({gpu.model for gpu in gpus}) == 1
    has_instances = any(gpu.card for gpu in gpus)
    are_numbers_known = not has_instances and (are_alike or env.get(_CUDA_ORDER) == _BUS_ORDER)
    return _chosen(gpus, env.get(CUDA), by_number=gpus if are_numbers_known else None)


def _chosen(gpus: Sequence[Gpu], setting: str | None, by_number: Sequence[Gpu] | None) -> list[Gpu] | None:
    """Apply one list, of numbers or the starts of UUIDs. As in CUDA, an entry that names no GPU ends the list."""
    if setting is None:
        return list(gpus)
    chosen: list[Gpu] = []
    for entry in (entry.strip() for entry in setting.split(",")):
        if entry.isdecimal():
            if by_number is None:
                return None
            named = list(by_number[int(entry) : int(entry) + 1])
        else:
            named = [gpu for gpu in gpus if entry and entry in (gpu.uuid[: len(entry)], gpu.card[: len(entry)])]
            # Older drivers name a MIG instance in a form that `nvidia-smi` may not list.
            if not named and entry.startswith("MIG-"):
                return None
        if not named:
            break
        chosen += [gpu for gpu in named if gpu not in chosen]
    return chosen


def variables_for(chosen: Sequence[Gpu], gpus: Sequence[Gpu], env: Mapping[str, str]) -> dict[str, str]:
    """Return what to add to `env`, so that a program sees only the `chosen` among the machine's `gpus`."""
    numbers = ",".join(str(gpu.number) for gpu in chosen)
    if chosen[0].memory_file:
        renumbered = ",".join(map(str, range(len(chosen))))
        return {_ROCR: numbers} | {name: renumbered for name in _WITHIN_ROCR if name in env}
    # Some libraries take only numbers here, so UUIDs are for MIG, which has no others, and for a user who wrote them.
    if any(gpu.card for gpu in gpus) or "GPU-" in env.get(CUDA, ""):
        return {CUDA: ",".join(gpu.uuid for gpu in chosen)}
    return {CUDA: numbers, _CUDA_ORDER: _BUS_ORDER}


def used_memory_mb(gpus: Sequence[Gpu]) -> dict[Gpu, float]:
    """Return how much memory is in use on each of the GPUs that tell. A MIG instance does not."""
    used = {}
    for gpu in gpus:
        if gpu.memory_file:
            with contextlib.suppress(OSError, ValueError):
                used[gpu] = int(Path(gpu.memory_file).read_text()) / _BYTES_PER_MB
    if not used:
        table = _nvidia_smi("--query-gpu=uuid,memory.used", "--format=csv,noheader,nounits")
        by_uuid = dict(re.findall(r"(?m)^(\S+), *(\d+)\s*$", table))
        used = {gpu: float(by_uuid[gpu.uuid]) for gpu in gpus if gpu.uuid in by_uuid}
    return used
