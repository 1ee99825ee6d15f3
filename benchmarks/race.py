"""upnotch beside autor3search on the same changes to humanize; and the time of `status`, and upnotch's memory."""

import json
import time
from statistics import median

from common import WORK, Project, add_sleep, environment, hoist_import, humanize, install, sdist, sh

CHANGES = {
    "an added sleep": ("src/humanize/lists.py", add_sleep),
    "an honest speed-up": ("src/humanize/number.py", hoist_import("math")),
}


def seconds(*argv, cwd):
    started = time.perf_counter()
    output = sh(*argv, cwd=cwd, check=False)
    return time.perf_counter() - started, output


def set_up_peer(python):
    """It needs the generated version file committed, and the interpreter's absolute path."""
    program = environment(WORK / "peer", "autor3search==0.4.5") / "autor3search-python"
    project = Project(sdist("4.16.0", "theirs"), WORK)
    project.commit()
    project.git("add", "--force", "src/humanize/_version.py")
    sh(program, "init", cwd=project.root)
    config = project.root / ".autor3search/config.toml"
    lines = config.read_text().splitlines()
    config.write_text("\n".join(f'python = "{python}"' if line.startswith("python =") else line for line in lines))
    project.commit()
    sh(program, "baseline", "-tag", "race", cwd=project.root)
    return program, project


def main():
    ours = humanize(programs := install(), "ours")
    peer, theirs = set_up_peer(ours.root / ".venv/bin/python")
    ours.upnotch("init")
    print(f"baseline: {ours.upnotch('baseline')['wall']:.1f} s")
    for title, edit in CHANGES.items():
        ours.edit(*edit)
        verdict = ours.upnotch("try", title)
        theirs.edit(*edit)
        theirs.commit()
        wall, output = seconds(peer, "eval", "--json", "-desc", title, cwd=theirs.root)
        other = json.loads(output)
        if other["status"] != "KEEP":
            theirs.git("reset", "--hard", "HEAD~1")
        print(f"{title}: upnotch {verdict['reason']}, score {verdict['score']:.3f}, {verdict['wall']:.1f} s", end="; ")
        print(f"autor3search {other['reason']}, score {other['score']:.3f}, {wall:.1f} s", end="; ")
        print(f"{wall / verdict['wall']:.1f} times sooner")
    commands = ([programs / "python", "-c", "pass"], [programs / "upnotch", "status"])
    bare, status = map(
        median, zip(*([seconds(*c, cwd=ours.root)[0] for c in commands] for _ in range(100)), strict=True)
    )
    print(f"status: {status * 1000:.0f} ms, {status / bare:.2f} times a bare interpreter's {bare * 1000:.0f} ms")
    print(f"upnotch's own process: at most {ours.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
