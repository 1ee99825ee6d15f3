"""Lanes are generators that take turns in the main thread, which alone writes the ledger and hears signals.

A lane yields the condition that it waits for, and goes on at once when that holds.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

Result = TypeVar("Result")
Condition = Callable[[], bool]
Steps = Generator[Condition, None, Result]
