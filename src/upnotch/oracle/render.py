"""Shows an input and its answers as Python, so that an agent can repair its change."""

import datetime
from typing import Any

from upnotch.core.text import clip, count, quote
from upnotch.languages.python.probes import builder
from upnotch.oracle.compare import Difference
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

_BRACKETS = {"list": "[{}]", "tuple": "({})", "set": "{{{}}}", "dict": "{{{}}}", "iterator": "iter([{}])"}
_SHOWN_ITEMS = 20


def _listed(tag: str, items: list[str], length: int) -> str:
    inside = ", ".join(items) + (
        f", … {length} in all" if length > len(items) else "," * (tag == "tuple" and length == 1)
    )
    return _BRACKETS.get(tag, f"{tag}({{}})").format(inside) if items or tag != "set" else "set()"


def _spec(spec: Spec) -> str:
    if type(spec) is not list:
        return clip(ascii(spec) if type(spec) is str and not spec.isprintable() else repr(spec), 150)
    tag, children, detail = spec
    parts = [_spec(child) for child in children[:_SHOWN_ITEMS]]
    match tag:
        case "ref":
            return f"r{detail[0]}" + "".join(f".{key}" if dotted else f"[{key!r}]" for dotted, key in detail[1])
        case "global":
            return ".".join(filter(None, detail)).removeprefix("builtins.")
        case "attribute":
            return f"{parts[0]}.{detail}"
        case "name":
            return repr(detail)
        case "pair":
            return ": ".join(parts)
        case "record":
            return f"{parts[0]}({', '.join(f'{name}={part}' for name, part in zip(detail, parts[1:], strict=False))})"
        case "bytes":
            return clip(repr(builder.build(spec, {})), 150)
        case "timedelta" | "date" | "Path":
            return repr(builder.build(spec, {}))
        case "datetime":
            return repr(datetime.datetime.min + datetime.timedelta(microseconds=detail))
        case "function" | "pickle":
            return f"<the recorded {'function' if tag == 'function' else 'object'}>"
    return _listed(tag, parts, len(children))


def _call(step: Step) -> str:
    given = [*map(_spec, step["args"]), *(f"{name}={_spec(spec)}" for name, spec in step["kwargs"].items())]
    return f"{_spec(step['f'])}({', '.join(given)})"


def _view(view: Any) -> str:
    if type(view) is not list:
        return _spec(view)
    match view:
        case ["object", name, dict(shown)]:
            fields = ", ".join(f"{key}={_view(part)}" for key, part in list(shown.items())[:8])
            return str(shown.get("repr()") or f"{name or '<a private class>'}({fields})")
        case ["bytes" | "bytearray", str(text)]:
            return clip(f"b{text!a}", 150)
        case ["dict", list(pairs)]:
            return _listed(
                "dict", [": ".join(map(_view, p[1])) for p in pairs[:_SHOWN_ITEMS] if p[0] == "tuple"], len(pairs)
            )
        case ["array", dtype, shape, list(items)]:
            return f"array({_view(['list', items])}, dtype={dtype}, shape={shape})"
        case [str(tag), list(items)]:
            return _listed(tag, [_view(item) for item in items[:_SHOWN_ITEMS]], len(items))
    return f"<{' '.join(map(str, view))}>"


def _outcome(outcome: dict[str, Any]) -> str:
    return f"raises {outcome['raises'][0]}" if "raises" in outcome else _view(outcome.get("value"))


def calls(steps: list[Step], last: int) -> list[str]:
    used = {reference[2][0] for step in steps[: last + 1] for reference in schema.references(step)}
    lines = [f"r{n} = " * (n in used) + _call(step) for n, step in enumerate(steps[: last + 1]) if step["name"]]
    return lines if len(lines) <= 8 else [*lines[:3], f"… {len(lines) - 7} more calls", *lines[-4:]]


def mismatch(steps: list[Step], found: Difference, after: int = 0) -> str:
    if found.what == "overwrites":
        return "This call changes the result of the call before it:" + quote("\n".join(calls(steps, found.step)))
    if found.what == "hang":
        answers = ["baseline:  answers", "candidate: hangs, runs out of memory or ends the process"]
    elif found.what == "unbuilt":
        answers = [f"candidate: {found.got}"]
    else:
        show = _outcome if found.what == "raises" else _view
        answers = [f"baseline:  {show(found.expected)}", f"candidate: {show(found.got)}"]
    subject = {
        "arguments": "What the call leaves in its arguments differs",
        "printed": "What the call prints differs",
        "objects": "The state of the objects after these calls differs",
    }.get(found.what, "The answer differs")
    where = f", at {clip(found.path, 80)}" if found.path else ""
    context = f", once {after} other inputs have been through the same process" if after else ""
    return f"{subject} from the baseline commit's{where}{context}:" + quote(
        "\n".join([*calls(steps, found.step), *answers])
    )


def remark(steps: list[Step], found: Difference, inputs: int) -> str:
    """A difference that only warns."""
    what = (
        f"the baseline fails by accident, and the candidate answers. This one gave {found.expected}"
        if found.what == "mended"
        else "the result now shares a list, dict or array with the arguments, so changing one changes the other"
    )
    return f"On {count(inputs, 'input')} {what}:" + quote("\n".join(calls(steps, found.step)))
