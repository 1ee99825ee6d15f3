"""What one step of the trial returns, and how the next step gets its config.

The trial is `init`'s run of a detected config in a scratch checkout. A side is that checkout together with a config. A
step, such as timing the tests, never alters the config in place. It returns a new one, and the next step runs on a side
that has it.
"""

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
    # An error ends this attempt of the trial. The rest of the result still counts.
    error: ReasonError | None = None


def with_config(side: Side, config: Config) -> Side:
    """Return a side with the same checkout, whose commands run under this config."""
    if config == side.config:
        return side
    return dataclasses.replace(side, context=dataclasses.replace(side.context, config=config))


def allowing_longer(config: Config) -> Config:
    """Raise the timeout, if it is still the default, for a command that `init` has not seen the end of.

    The long timeout matters only to `baseline`. Later runs are bounded by a multiple of the command's time there.
    """
    return replace(config, timeout=_LONG_TIMEOUT) if config.timeout == Config().timeout else config
