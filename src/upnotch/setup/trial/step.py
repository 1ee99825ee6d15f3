"""What one step of the trial returns. A step changes nothing; the next one runs on a side with the new config."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from upnotch.core.config import Config
from upnotch.core.errors import ReasonError
from upnotch.execution.side import Side
from upnotch.setup.costs import Costs

_LONG_TIMEOUT = "2h"


@dataclasses.dataclass(frozen=True)
class StepResult:
    """The config and the costs as they stand after a step, and what the step has to report."""

    config: Config
    costs: Costs
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    # This is what the project's commands have printed. It may show what the checkout lacks.
    outputs: Sequence[str] = ()
    # With this, the attempt ends. The rest of the result still counts.
    error: ReasonError | None = None


def with_config(side: Side, config: Config) -> Side:
    """Return a side with the same checkout, whose commands run under this config."""
    if config == side.config:
        return side
    return dataclasses.replace(side, context=dataclasses.replace(side.context, config=config))


def allowing_longer(config: Config) -> Config:
    """Raise the default timeout, for a command that `init` has not seen the end of.

    After `baseline`, a multiple of the command's time there bounds it.
    """
    return replace(config, timeout=_LONG_TIMEOUT) if config.timeout == Config().timeout else config
