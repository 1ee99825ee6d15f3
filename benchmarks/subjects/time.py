"""One loop in awk, timed as a whole command. Its length sets the true gain."""

_PROGRAM = """\
{comment}{before}BEGIN {{
    for (i = 0; i < {rounds} * 1000; i++) {name} = ({name} * 31 + 7) % 1009
    print "done"
}}
{after}"""


def create(root):
    (root / "loop.awk").write_text(source(2000, 0)[1])
    return ["--time", "awk -f loop.awk"]


def source(rounds, number):
    unused = f"function spare(value) {{ return value * {number} }}\n"
    edits = ({"comment": f"# {number}\n"}, {"name": f"state{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "state", "before": "", "after": ""}
    return "loop.awk", _PROGRAM.format(rounds=rounds, **plain | edits[number % 4])
