"""Builds a file of benchmarks from the hot calls that one run of the user's job makes into the scope.

This leads `init --from-script`. The scope is the code that experiments may edit, and a side is the checkout in which
the job runs. The function with the most time is tried first, which as a rule is the outermost. That leaves experiments
free to change all below it. Where its calls are unfit, the functions that it calls have their turn.
"""

from collections import defaultdict
from collections.abc import Mapping

from upnotch.core.config import FROM_SCRIPT, SCRIPT_DATA
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, duration, quote, some
from upnotch.execution.side import Side
from upnotch.languages.detection import Draft
from upnotch.languages.python.calls import capture
from upnotch.languages.python.from_script import benchmark_file, job, screen
from upnotch.languages.python.from_script.benchmark_file import Benchmark
from upnotch.languages.python.from_script.job import Job, KeptCall
from upnotch.languages.python.from_tests.drafting import list_reasons, those_that_run
from upnotch.languages.python.from_tests.names import UnwritableError, numbered, snake_case
from upnotch.languages.python.from_tests.reach import Function, ScopeFunctions

# The job is stopped after this long, unless --timeout says otherwise.
JOB_SECONDS = 120
_MOST_BENCHMARKS = 8
_MOST_FUNCTIONS_TRIED = 30
# A function has to have this share of the job's time, outside those that are chosen already.
_LEAST_SHARE = 0.03
# A benchmark pins the name and the parameters of what it calls. So a private function's time counts for less.
_PRIVATE_WEIGHT = 0.6
# Calls that take longer than this make verdicts slow. They are taken only for time that nothing quicker covers.
_SLOW_SECONDS = 0.5
_LEAST_SLOW_SHARE = 0.25
# Below this share of the job's time, the user is told what else there is.
_GOOD_SHARE = 0.5


class _Profile:
    """The job's time by function, and how much of it is not yet in a benchmark."""

    def __init__(self, side: Side, done: Job, functions: ScopeFunctions) -> None:
        kept: defaultdict[Function, list[KeptCall]] = defaultdict(list)
        for call in done.kept:
            for function in functions.at([call.place]):
                # A function inside another has no name that a benchmark could call it by.
                if call.place[1] == function.first_line and not function.is_local:
                    kept[function].append(call)
        self.kept = {function: calls for function, calls in kept.items() if screen.is_importable(side, function, calls)}
        self._total = sum(seconds for _, seconds in done.stacks) or 1
        self._uncovered: list[tuple[list[Function], float]] = []
        for places, seconds in done.stacks:
            stack = dict.fromkeys(function for place in places for function in functions.at([place]))
            self._uncovered.append(([function for function in stack if function in self.kept], seconds))
        self.scope_share = sum(seconds for stack, seconds in self._uncovered if stack) / self._total

    def share(self, function: Function) -> float:
        return sum(seconds for stack, seconds in self._uncovered if function in stack) / self._total

    def hottest(self, untried: set[Function]) -> Function | None:
        """Return the function with the most time. Of two with the same, that is the one which calls the other."""
        seconds_in: dict[Function, float] = {}
        for stack, seconds in self._uncovered:
            for function in filter(untried.__contains__, stack):
                seconds_in[function] = seconds_in.get(function, 0) + seconds
        hot = [function for function, seconds in seconds_in.items() if seconds >= _LEAST_SHARE * self._total]
        return max(hot, key=lambda function: seconds_in[function] * _weight(function), default=None)

    def cover(self, function: Function) -> None:
        self._uncovered = [(stack, seconds) for stack, seconds in self._uncovered if function not in stack]


def _weight(function: Function) -> float:
    is_private = any(part.startswith("_") and not part.endswith("__") for part in function.name.split("."))
    return _PRIVATE_WEIGHT if is_private else 1


def draft(command: str, seconds: float, side: Side) -> Draft:
    """Run the job in the built checkout `side`, for at most `seconds`. The files are written there too."""
    scope = capture.scope_files(side)
    functions = ScopeFunctions(side.path, scope)
    done = job.run(side, command, scope, seconds)
    profile = _Profile(side, done, functions)
    _check(side, done, profile)
    # The benchmarks will not find what the job has written.
    side.checkout.sweep()
    benchmarks, unfit = _choose(side, done, profile, scope)
    side.sweep()
    if benchmarks:
        replace_file(side.path / SCRIPT_DATA, benchmark_file.data_file(benchmarks))
        working = those_that_run(side, FROM_SCRIPT, benchmark_file.render(benchmarks, side.facts.import_roots))
        for name in [name for name in benchmarks if name not in working]:
            unfit[benchmarks.pop(name).hot.function.name] = "it fails as a benchmark"
    if not benchmarks:
        why = list_reasons(unfit) or f"no function has {_LEAST_SHARE:.0%} of its time"
        raise UsageError(f"None of the job's hot calls is fit for a benchmark: {why}. {_time_it_whole(done)}")

    entered = (place for benchmark in benchmarks.values() for place in benchmark.hot.screened.entered)
    reached = functions.at(entered) | {benchmark.hot.function for benchmark in benchmarks.values()}
    text = benchmark_file.render(benchmarks, side.facts.import_roots, functions.comment_on_missed(reached))
    replace_file(side.path / FROM_SCRIPT, text.encode())
    data = benchmark_file.data_file(benchmarks)
    notes = [*_notes(done, benchmarks, unfit, bool(data)), *functions.note_on_missed(reached)]
    return Draft(text, notes, {SCRIPT_DATA: data} if data else {})


def _check(side: Side, done: Job, profile: _Profile) -> None:
    """Raise unless the job has done real work in the scope."""
    finished, scope = done.finished, some(side.config.scope)
    # A linter ends with an error code when it has found something, and has still done its work.
    has_crashed = finished.code < 0 or bool(finished.killed) or "Traceback (most recent call last)" in finished.stderr
    has_worked = profile.scope_share >= _GOOD_SHARE and not has_crashed
    if not (finished.ok or finished.timed_out or has_worked):
        raise job.failure(side, done)
    if profile.scope_share >= _LEAST_SHARE:
        return
    if finished.timed_out:
        raise UsageError(
            f"The job had not ended after {duration(finished.seconds)}, and had spent next to none of that in {scope}."
            f"{quote(finished.output, 4)}\nIf it waits, as a server does, give a command that does the slow work and "
            "ends. If it is only slow to start, allow more with `--timeout 10m`."
        )
    if not done.has_started_python:
        raise UsageError(
            "The job started no Python that could be watched. Start that without -I, -E or -S, and leave PYTHONPATH "
            f"as it is. {_time_it_whole(done)}"
        )
    if not profile.kept:
        raise UsageError(
            f"The job never called a function in {scope} that a benchmark could import. If the slow code is elsewhere, "
            "commit it and name it with `--scope`. If it is in the script itself, move it into a function of a module. "
            + _time_it_whole(done)
        )
    raise UsageError(
        f"The job spent {profile.scope_share:.0%} of its {duration(finished.seconds)} in {scope}, and the rest in its "
        "own main code, in libraries or in starting. Move the slow part into a function of the project, or give the "
        f"job a larger input. {_time_it_whole(done)}"
    )


def _time_it_whole(done: Job) -> str:
    return f"Or have the whole job timed: `upnotch init --time {done.finished.command!r}`."


def _choose(side: Side, done: Job, profile: _Profile, scope: list[str]) -> tuple[dict[str, Benchmark], dict[str, str]]:
    """Return the benchmarks by name, and why each of the other hot functions is unfit."""
    benchmarks: dict[str, Benchmark] = {}
    unfit: dict[str, str] = {}
    slow: list[screen.HotCalls] = []

    def add(hot: screen.HotCalls) -> None:
        function = hot.function
        name = numbered(f"test_{snake_case(function.name.removesuffix('.__init__')) or 'calls'}", benchmarks)
        calls_in_job = done.call_counts[function.path, function.first_line]
        benchmark = Benchmark(hot, profile.share(function), calls_in_job)
        try:
            compile(benchmark_file.render({name: benchmark}, ()), "", "exec")
        except (UnwritableError, SyntaxError, ValueError, LookupError):
            unfit[function.name] = "its call cannot be written as source"
        else:
            benchmarks[name] = benchmark
            profile.cover(function)

    untried = set(profile.kept)
    for _ in range(_MOST_FUNCTIONS_TRIED):
        function = profile.hottest(untried)
        if function is None or len(benchmarks) == _MOST_BENCHMARKS:
            break
        untried.remove(function)
        side.transcript.step(f"trying the calls of {function.name}")
        hot = screen.screen(side, done, function, profile.kept[function], scope)
        if isinstance(hot, str):
            unfit[function.name] = hot
        elif hot.screened.seconds > _SLOW_SECONDS:
            slow.append(hot)
        else:
            add(hot)
    for hot in sorted(slow, key=lambda hot: hot.screened.seconds):
        if profile.share(hot.function) >= _LEAST_SLOW_SHARE or not benchmarks:
            add(hot)
    return benchmarks, unfit


def _notes(done: Job, benchmarks: Mapping[str, Benchmark], unfit: Mapping[str, str], has_data: bool) -> list[str]:
    finished = done.finished
    shares = [f"{benchmark.hot.function.name} ({benchmark.share:.0%})" for benchmark in benchmarks.values()]
    share = sum(benchmark.share for benchmark in benchmarks.values())
    notes = [
        f"The job ran for {duration(finished.seconds)} while it was watched. {share:.0%} of that went to the "
        f"{count(len(benchmarks), 'function')} that the benchmarks call: {some(shares, _MOST_BENCHMARKS)}. "
        f"Read {FROM_SCRIPT}, and edit it if you like, before `baseline` freezes it."
    ]
    if has_data:
        notes.append(f"{SCRIPT_DATA} holds data of the job's. `baseline` commits it, and `export` leaves it out.")
    if finished.timed_out:
        notes.append(
            "The job had not ended by then, and was stopped, so any later work of it is missing. If it does end, run "
            "this `init` again with `--force --timeout 30m`."
        )
    elif not finished.ok:
        notes.append(f"The job {finished.ending}, with no traceback. Check that it has done its usual work.")
    if unfit:
        notes.append(f"Not fit for a benchmark: {list_reasons(unfit)}.")
    if share < _GOOD_SHARE:
        notes.append(f"So a gain in the benchmarks speeds up only a part of the job. {_time_it_whole(done)}")
    return notes
