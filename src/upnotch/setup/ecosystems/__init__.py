"""One module for each language whose own benchmark tool is a `kind`."""

from collections.abc import Callable, Collection

from upnotch.repo.git import Git
from upnotch.setup.ecosystems import criterion, gbench, go, jmh, vitest
from upnotch.setup.ecosystems.setup import Setup

# Gets all tracked files, and the folder where `init` was started, with a final slash or empty. It looks for benchmarks
# below that folder, runs none of the project, and returns None where there are none.
Detect = Callable[[Git, Collection[str], str], Setup | None]

KINDS: dict[str, Detect] = {
    "go": go.detect,
    "criterion": criterion.detect,
    "gbench": gbench.detect,
    "jmh": jmh.detect,
    "vitest": vitest.detect,
}
