"""JavaScript's recorder for the oracle, which checks that a candidate's answers are the baseline commit's.

`capture` runs benchmarks and tests with `probes/calls/record.cjs` loaded, and `tape` makes cases of what that writes.
`replayer` plays cases in plain Node, and `chance` finds the random ones. `derived` adds the inputs on which JavaScript
in particular goes wrong, with the `clues` in the source, and `source` writes a case as code.

Cases are in the format of `oracle.portable.schema`, with these specs:

    ["global", [], [file, keys]]     What the keys lead to from `await import(file)`. CommonJS starts with "default".
    ["ref", [], [step, keys]]        What they lead to from an earlier step's result, once that is awaited.
    ["undefined", [], None]
    ["number", [], "NaN"]            So too "-0", "Infinity" and "-Infinity".
    ["BigInt", [number], None]       A larger one has no child, and its digits for a detail.
    ["Symbol", [], description]      It is replayed as `Symbol.for(description)`.
    ["list", items, type]            The type is None for an array, or else such as "Float64Array" or "Buffer".
    ["bytes", [text], type]          The text's UTF-8, as a "Buffer" or a "Uint8Array".
    ["dict", pairs, sort]            The sort is "" for an object, "bare" for one without a prototype, or "Map".
    ["set", items, None]
    ["datetime", [], microseconds]   A Date, counted from 1970.
    ["RegExp", [], [source, flags]]
    ["made", [text], name]           `new URL(text)`, `new TypeError(text)` and the like.
    ["instance", [fields], source]   An object of the class with this source.
    ["function", [], {"source": ..., "id": ...}]
    ["code", parts, expression]      What an expression gives, in which `$0`, `$1` and so on stand for the parts.
    ["labelled", [value], number]    An array or a plain object that comes again in the same call, or within itself.
    ["again", [], number]            That very object.

A step may have these keys besides the usual ones:

    "new"      The function is called with `new`.
    "assign"   The one argument is assigned to the property that "f" names.
    "awaited"  The result is a promise, and what counts is how that settles.
    "handle"   The result is plain data that other functions of the project's work on, so its form is private.
    "reads"    For each sort of object whose methods are called, the fields that outside code reads. Others are private.
    "random"   The result differs from call to call, so only its type and length are compared.
    "draws"    In a benchmark's step whose result is a random text: how often it is called, to see what they share.
    "answers"  The function returns a value at times, so `undefined` is an answer too.
    "pace"     In a benchmark's last step: the seconds of all its timed calls, once V8 has optimised them.
"""
