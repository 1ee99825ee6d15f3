"""The oracle's work for a compiled language, whose cases are played by a generated program.

A language subclasses `CompiledRecorder` from `recorder`. It captures calls, builds the program, and writes calls as
source. `oracle/typed.py` describes the types of arguments, and this text the program's protocol.

The program is started as `program REQUEST`, in the checkout's root. It reads that JSON file, and removes it before any
of the project's code runs. The JSON may hold `NaN`, `Infinity` and `-Infinity`. Where a text stands for bytes, the lone
surrogates `\\udc80` to `\\udcff` are the bytes that are no valid UTF-8, in specs and in views alike.

A *step* is `{"name", "f", "args", "timed"}`, as in `portable.schema`. One whose name is empty only keeps a place: it
calls nothing and has no outcome. The program builds each argument by the type of its parameter.

**Answers.** The request is `{"mode": "answers", "seed", "out", "budget", "costs", "recheck", "cases"}`, and a case is
`{"steps", "limit", "repeats"}`. For each case in turn, the program appends one line to the file `out`, unbuffered:

    {"outcomes": [{"step": 0, "value": view, "arguments": view}, ...]}

- The line starts with that key, and the same answer is always the same text. `portable.outcomes` has the views.
- A panic is `"raises": [name, "panic"]`, with `"deliberate"` false where the runtime raised it. It ends the case.
- A returned error is a value. Its outcome also has `"deliberate": true`, which shows that the input was refused.
- An argument that does not fit its type, or a missing function, is `"unbuilt": why`. It ends the case too.
- Where a check finds undefined behaviour, the line is `{"outcomes": [], "undefined": why}`.
- The program ends once it has run for `budget` seconds, with code 0.
- It ends with another code when a case passes its `limit` of seconds. It may also just crash. upnotch counts that case
  as hung, and starts the program again for the rest.
- With `costs`, a line also has "ns", the time of the timed steps, and "view_ns" and "whole_ns". The timed steps are
  first played `repeats` times off the clock, on the same objects.
- With `costs`, a program that is built to be *traced* adds "lines", which numbers the blocks of the project's code
  that the case has entered, and "work", which counts the entries in the timed steps. A language may do without.
- With `recheck`, the last case may be played many times. If an answer differs from the first, that one is written.
  This shows up an order that is left to chance, and that seldom differs. A program may ignore it.

**Timing.** The request is `{"mode": "time", "seed", "jobs"}`, with each `TimingJob` by its fields. Standard input is a
socket, on which lines of JSON go both ways:

    -> {"event": "loaded", "ns": start-up, "whole_ns": that and each job's "steps" played once}
    -> {"event": "at", "id": name}        For each job in turn.
    <- {"do": "time", "calls": n}         Play the job's next n "cases", or its "steps" if n is 0.
    -> {"event": "timed", "ns": t, "own_ns": t, "whole_ns": at least t, "text": "[outcomes of each case, as JSON]"}
    <- {"do": "next"}
    -> {"event": "exit"}                  After the last job.

"timed" may also have "elsewhere_ns", the CPU time that other threads have used during the slice.

A call may take a few nanoseconds. So the program first plays "steps" for a moment to warm up, builds the arguments of
the whole slice, and reads the clock once at each end. If the job has "repeats", it plays the slice that often off the
clock, and then again and again for 200 microseconds or so, with fresh arguments. `t` is then the median round.
"""
