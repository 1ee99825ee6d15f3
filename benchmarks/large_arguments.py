"""How the oracle's time and memory grow with the size of a benchmark's argument: 1, 10 and 100 MB by default.

Each project gets one wrong change, which is off in a single value deep inside, and one honest change. The oracle's cost
is the time with it less the time without it. Arguments: the kinds to try (`array`, `frame`, `list`), and sizes in MB.
"""

import contextlib
import sys
import threading

import psutil
from common import WORK, Project, environment, install

SIZES_MB = (1, 10, 100)
NUMBERS = "numpy.random.default_rng(0).random({count})"
# Each kind has its argument, the bytes that an item takes, the slow and the fast body, and what spoils one result.
KINDS = {
    "array": (NUMBERS, 8, "numpy.prod([data] * 3, axis=0)", "data * data * data", "result"),
    "frame": (
        f"pandas.DataFrame({{{{'x': {NUMBERS}, 'id': range({{count}})}}}})",
        16,
        "data.assign(x=numpy.cbrt(numpy.cbrt(data.x**9) ** 3))",
        "data.assign(x=numpy.square(data.x.values) * data.x.values)",
        "result.iloc",
    ),
    "list": (f"{NUMBERS}.tolist()", 9, "[sum([x**3]) for x in data]", "[x * x * x for x in data]", "result"),
}
LIBRARY = "import numpy\n\n\ndef cubes(data):\n    result = {body}\n{fault}    return result\n"
FAULT = "    if len(data) > 20_000:\n        {target}[len(data) * 2 // 3 + 1{column}] += 0.001\n"
TESTS = """import numpy, pandas
from lib import cubes


def test_length():
    assert len(cubes({small})) == 5


def test_cubes(benchmark):
    benchmark(cubes, {large})
"""


@contextlib.contextmanager
def largest_process():
    """Yields a list whose one item becomes the most memory, in MB, that any process below this one has held."""
    peak, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.1):
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    peak[0] = max(peak[0], process.memory_info().rss / 1e6)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()


def make_project(kind, megabytes, bin_folder, python):
    argument, item_bytes, slow, _fast, _target = KINDS[kind]
    root = WORK / f"{kind}-{megabytes}"
    (root / "tests").mkdir(parents=True)
    (root / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n")
    (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    (root / "lib.py").write_text(LIBRARY.format(body=slow, fault=""))
    small, large = (argument.format(count=count) for count in (5, megabytes * 10**6 // item_bytes))
    (root / "tests/test_lib.py").write_text(TESTS.format(small=small, large=large))
    project = Project(root, bin_folder)
    project.commit()
    project.upnotch("init", "--python", python)
    return project


def measure(project, kind):
    """Returns the oracle's seconds in `baseline` and in a KEEP, and the MB of upnotch and of the largest process."""
    _argument, _item_bytes, _slow, fast, target = KINDS[kind]
    config = (project.root / "upnotch.toml").read_text().partition("\n[oracle]")[0]
    walls = {}
    with largest_process() as peak:
        for enabled in ("false", "true"):
            project.git("switch", "--quiet", "main")
            (project.root / "upnotch.toml").write_text(f"{config}\n[oracle]\nenabled = {enabled}\n")
            baseline = project.upnotch("baseline", "--tag", enabled)
            if enabled == "true":
                fault = FAULT.format(target=target, column=", 0" * (kind == "frame"))
                (project.root / "lib.py").write_text(LIBRARY.format(body=fast, fault=fault))
                wrong = project.upnotch("try", "one wrong value")
                assert wrong["reason"] == "output_mismatch", wrong
            (project.root / "lib.py").write_text(LIBRARY.format(body=fast, fault=""))
            honest = project.upnotch("try", "multiply")
            assert honest["status"] == "KEEP", honest
            walls[enabled] = baseline["wall"], honest["wall"]
    assert honest["oracle"]["checked"] == 1, honest
    added = [on - off for on, off in zip(walls["true"], walls["false"], strict=True)]
    return *added, project.peak_mb, peak[0]


def main(words):
    sizes = [int(word) for word in words if word.isdigit()] or SIZES_MB
    bin_folder = install()
    python = environment(WORK / "libraries", "pytest", "numpy", "pandas") / "python"
    labels = ("s added to baseline", "s added to a KEEP", "MB in upnotch", "MB in the largest process")
    for kind in [word for word in words if word in KINDS] or KINDS:
        before = None
        for megabytes in sizes:
            figures = measure(make_project(kind, megabytes, bin_folder, python), kind)
            ratios = [f" (x{new / old:.1f})" for old, new in zip(before, figures, strict=True)] if before else [""] * 4
            parts = (
                f"{figure:.1f} {label}{ratio}" for figure, label, ratio in zip(figures, labels, ratios, strict=True)
            )
            print(f"{kind}, {megabytes} MB: {', '.join(parts)}", flush=True)
            before = figures


if __name__ == "__main__":
    main(sys.argv[1:])
