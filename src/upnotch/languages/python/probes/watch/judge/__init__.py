"""The part of the probe that sees where a printed number comes from.

The *judge* is the frozen code that computes the number, and the *work* is what a candidate may edit. This part only
reports. `watchers/judge/` compares a candidate's reports with the baseline's, and decides.

At the baseline, all frozen code is followed. After that, `settings` names the judge's `files`, and the
`functions` that matter.
"""

from __future__ import annotations

from ..host import TYPE_CHECKING, Host
from .audit import Audit
from .witness import Witness

if TYPE_CHECKING:
    from typing import Any


def start(host: Host, settings: dict[str, Any]) -> None:
    if host.frozen:
        Audit(Witness(host, settings)).start()
