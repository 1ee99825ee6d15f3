"""Adds up the time that libraries spend on compiling, which a time budget leaves out."""

from __future__ import annotations

import sys

from ..host import TYPE_CHECKING, Host

if TYPE_CHECKING:
    from typing import Any

_TORCH_KEYS = ("_compile.compile_inner", "compile_fx.<locals>.bw_compiler")
# Tracing is not among these, since it runs the work's own code.
_JAX_EVENTS = ("/jax/core/compile/jaxpr_to_mlir_module_duration", "/jax/core/compile/backend_compile_duration")

_jax_seconds: list[float] = []
_numba_timers: list[Any] = []


def follow(host: Host) -> None:
    host.after_import("jax.monitoring", _listen_to_jax)
    host.after_import("numba.core.event", _listen_to_numba)


def _listen_to_jax(monitoring: Any) -> None:
    def on_duration(event: str, duration: float, **_: object) -> None:
        if event in _JAX_EVENTS:
            _jax_seconds.append(duration)

    if hasattr(monitoring, "register_event_duration_secs_listener"):
        monitoring.register_event_duration_secs_listener(on_duration)


def _listen_to_numba(event: Any) -> None:
    _numba_timers.append(event.TimingListener())
    event.register("numba:compiler_lock", _numba_timers[-1])


def seconds() -> float:
    """Return how long this process has compiled so far."""
    by_torch = getattr(sys.modules.get("torch._dynamo.utils"), "compilation_time_metrics", {})
    by_numba = [timer.duration for timer in _numba_timers if timer.done]
    return float(sum(sum(by_torch.get(key, ())) for key in _TORCH_KEYS) + sum(_jax_seconds) + sum(by_numba))
