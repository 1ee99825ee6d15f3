"""Lists the parts of the probe that watches a measured command's Python processes.

To add a part called NAME:

1. Write `probes/watch/NAME.py`, with a function `start(host, settings)`. It runs as each Python process starts. `host`
   is the `Host` of `probes/watch/host.py`, with which it hooks imports and reports events.
2. Write `NAME.py` in this folder, with a subclass of `Watcher` from `measure/watching.py` whose `name` is NAME. It
   gives the part its settings, and reads its events with `watching.events` and its facts with `watching.facts_of`.
3. Add the watcher to the list below.

A part for a run of its own needs no watcher. Start that command with `install.run_with`.
"""

from upnotch.languages.python.watchers import failure, install
from upnotch.languages.python.watchers.judge.watcher import JudgeWatcher
from upnotch.languages.python.watchers.seeds import Seeds
from upnotch.measure.watching import Watcher, Watching

# The parts start in this order, and their watchers check a run in it.
_WATCHERS: list[Watcher] = [failure.Failures(), Seeds(), JudgeWatcher()]

WATCHING = Watching(install.variables, _WATCHERS, failure.AUDITING)
