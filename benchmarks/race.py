"""upnotch beside autor3search and pytest-benchmark's compare, on the same changes in the same run.

Usage: race.py humanize [quiet|loaded ...]                   the time to a verdict, and of `status`
       race.py curve TRIES PEER_TRIES [quiet|loaded ...]     keep rates; writes docs/curve-quiet.svg and the like
"""

import sys
import time
from statistics import median

import curve
from common import CHECKOUT, WORK, Project, add_sleep, competing_load, hoist_import, humanize, install, sh
from judges import JUDGES, Autor3search
from known_answer import ROUNDS, library, write_fixture

CHANGES = {
    "an added sleep": ("src/humanize/lists.py", add_sleep),
    "an honest speed-up": ("src/humanize/number.py", hoist_import("math")),
}
GAINS = (-5, 0, 1, 2, 3, 5, 10)


def seconds(*argv, cwd):
    started = time.perf_counter()
    sh(*argv, cwd=cwd)
    return time.perf_counter() - started


def on_humanize(programs, *conditions):
    judges = []
    for kind in JUDGES:
        project = humanize(programs, f"for-{kind.name}")
        if kind is Autor3search:  # it cannot carry a generated file
            project.git("add", "--force", "src/humanize/_version.py")
            project.commit()
        judges.append(kind(project, project.root / ".venv/bin/python"))
    ours = judges[0].project
    gate = ours.config()["gates"]["test"]
    for condition in conditions or ("quiet", "loaded"):
        with competing_load(condition == "loaded"):
            floor = median(seconds("sh", "-c", f". .venv/bin/activate; {gate}", cwd=ours.root) for _ in range(3))
            print(f"{condition}: the test gate alone takes {floor:.1f} s")
            for title, edit in CHANGES.items():
                verdicts = [judge(*edit) for judge in judges]
                for judge, (_, reason, wall) in zip(judges, verdicts, strict=True):
                    ratios = f"{wall / verdicts[0].seconds:.1f} times upnotch's, {wall / floor:.1f} times the gate's"
                    print(f"  {title}, {judge.name}: {reason} in {wall:.1f} s; {ratios}", flush=True)
    commands = ([programs / "python", "-c", "pass"], [programs / "upnotch", "status"])
    bare, status = map(median, zip(*([seconds(*c, cwd=ours.root) for c in commands] for _ in range(50)), strict=True))
    print(f"status: {status * 1000:.0f} ms, {status / bare:.2f} times a bare interpreter's {bare * 1000:.0f} ms")
    print(f"upnotch's own process: at most {ours.peak_mb:.0f} MB")


def keep_rates(programs, tries, peer_tries, *conditions):
    """autor3search takes a minute for each verdict, so it may be given fewer tries."""
    counts = {kind: int(peer_tries if kind is Autor3search else tries) for kind in JUDGES}
    judges = {
        kind(write_fixture(Project(WORK / f"for-{kind.name}", programs)), programs / "python"): count
        for kind, count in counts.items()
        if count
    }
    numbers = iter(range(4, 10**6, 4))
    for condition in conditions or ("quiet", "loaded"):
        kept = {judge.name: {gain: [] for gain in GAINS} for judge in judges}
        with competing_load(condition == "loaded"):
            for turn in range(max(judges.values())):
                for gain in GAINS:
                    text = library(round(ROUNDS * (1 - gain / 100)), next(numbers))
                    for judge in (judge for judge, count in judges.items() if turn < count):
                        kept[judge.name][gain].append(judge("lib.py", lambda _, text=text: text).is_kept)
        print(f"| {condition} | {' | '.join(f'{gain}%' for gain in GAINS)} |")
        for name, found in kept.items():
            print(f"| {name} | {' | '.join(f'{sum(row)} of {len(row)}' for row in found.values())} |", flush=True)
        (CHECKOUT / f"docs/curve-{condition}.svg").write_text(curve.drawing(kept), encoding="utf-8")


if __name__ == "__main__":
    {"humanize": on_humanize, "curve": keep_rates}[sys.argv[1]](install(), *sys.argv[2:])
