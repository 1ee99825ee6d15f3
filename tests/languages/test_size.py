import pytest

from upnotch.languages import size
from upnotch.repo.git import Git

PYTHON = 'def f(x):\n    """Double."""\n    # twice\n    result = x * 2\n    return result\n'
CODE = "def f(xs):\n    total = 0\n    for x in xs:\n        total += x * x + 1\n    return total if xs else None\n"
SCRIPT = "function f(xs) { let total = 0; for (const x of xs) total += x * x; return total }\n"
RUST = "fn f(v: &[u8]) -> u8 { unsafe { *v.get_unchecked(0) } }\n"


@pytest.mark.parametrize(
    ("name", "old", "new", "simpler"),
    [
        ("a.py", PYTHON, "def f(x):\n    return x * 2\n", True),
        ("a.py", PYTHON, "def f(x):\n    result = x * 2\n    return result\n", False),
        ("a.py", PYTHON, "def f(x): r = x*2; return r\n", False),
        ("a.py", "x = (1 +\n     2)\n", "x = 1 + 2\n", False),
        ("a.py", 'x = "one\\ttwo three"\n', 'x = "one"\n', False),
        ("a.sh", "#!/bin/sh\necho a \\\n  b\n", "echo a b\n", False),
        ("a.sh", "sort data\nuniq data\n", "sort data\n", True),
        ("a.c", "/* why */\nint f() {\n  return 1;\n}\n", "int f(){return 1;}\n", False),
        ("a.rs", RUST, "fn f(v: &[u8]) -> u8 { v.first().copied().unwrap_or_else(|| 0 + 0) }\n", True),
        ("a.rs", "fn f(v: &[u8]) -> u8 { v.first().copied().unwrap_or_else(|| 0 + 0) }\n", RUST, False),
        ("a.py", PYTHON, f"exec({PYTHON!r})\n", False),
        ("a.py", PYTHON, "exec(open('a.md').read())\n", False),
        ("a.py", PYTHON, f"'''{PYTHON}'''\nexec(__doc__)\n", False),
        ("a.py", CODE, f"import builtins\nbuiltins.exec({CODE!r})\n", False),
        ("a.py", CODE, f"run(\n    '''{CODE}'''\n)\n", False),
        ("a.py", CODE, f"run(unhex({CODE.encode().hex()!r}))\n", False),
        ("a.py", f"exec('pass')\n{CODE}", f"exec({CODE!r})\n", False),
        ("a.js", SCRIPT, f"eval({SCRIPT!r})\n", False),
        ("a.js", SCRIPT, f"vm.runInThisContext(`{SCRIPT}`)\n", False),
        ("a.sh", "sort data\nuniq data\nwc data\n", "sh -c 'sort data; uniq data; wc data'\n", False),
        ("a.py", CODE, "import re\nf = re.compile(r'\\d+').findall\n", True),
        ("a.py", "f = eval('1') + 1 + 0\n", "f = eval('1') + 1\n", True),
        ("a.py", CODE, 'def f(x):\n    """Say at length what it does, and why it does that."""\n    return x\n', True),
        ("notes.md", "# Title\n\nMany `words` here.\n", "Few.\n", False),
    ],
)
def test_only_less_code_or_less_unsafe_is_simpler(project, name, old, new, simpler):
    project.write(name, old)
    before = project.commit()
    project.write(name, new)
    assert size.is_simpler(Git(project.root), before, project.commit()) is simpler


def test_extent_counts_a_changed_line_once_and_a_binary_file_as_none(project):
    project.write("a.txt", "1\n2\n3\n")
    before = project.commit()
    project.write("a.txt", "1\ntwo\n3\n4\n")
    project.write("tab\tname.bin", "\0\n\n")
    assert size.extent(Git(project.root), before, project.commit()) == (2, 2)


@pytest.mark.parametrize("name", ["code.txt", "code.unknown"])
def test_code_that_moves_to_a_data_file_is_not_less_code(project, name):
    project.write("a.py", CODE)
    before = project.commit()
    project.write("a.py", "run(path)\n")
    project.write(name, CODE)
    assert not size.is_simpler(Git(project.root), before, project.commit())
