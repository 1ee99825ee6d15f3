"""The oracle on humanize: what it costs, and what it makes of the changes between releases 4.15.0 and 4.16.0."""

import ast
import shutil
import sys
from statistics import median

from common import hoist_import, humanize, install, sdist

REPEATS = 3
# Each is a file, and the definitions to take from the newer release.
SPEED_UPS = {
    "i18n lookups": ("i18n.py", "get_translation", "thousands_separator", "decimal_separator"),
    "ordinal": ("number.py", "_ORDINAL_SUFFIXES", "ordinal"),
    "apnumber": ("number.py", "_APNUMBER_WORDS", "apnumber"),
    "intcomma": ("number.py", "intcomma"),
    "scientific": ("number.py", "_SUPERSCRIPT_MAP", "_SUPERSCRIPT_TRANS", "scientific"),
}
BUG_FIXES = {
    "fractional": ("number.py", "fractional"),
    "metric": ("number.py", "metric"),
    "naturalsize": ("filesize.py", "_", "suffixes", "naturalsize"),
    "natural_list": ("lists.py", "natural_list"),
}


def cost(project):
    """The same two changes, with the oracle on and off by turns."""
    changes = {"DISCARD": lambda source: source + "# a comment\n", "KEEP": hoist_import("math")}
    times = {(status, enabled): [] for status in changes for enabled in ("true", "false")}
    config = (project.root / "upnotch.toml").read_text()
    for number in range(REPEATS):
        for enabled in ("true", "false"):
            project.git("switch", "--quiet", "main")
            (project.root / "upnotch.toml").write_text(f"{config}\n[oracle]\nenabled = {enabled}\n")
            project.upnotch("baseline", "--tag", f"{enabled}{number}")
            for status, change in changes.items():
                project.edit("src/humanize/number.py", change)
                verdict = project.upnotch("try", status)
                assert verdict["status"] == status, verdict
                times[status, enabled].append(verdict["wall"])
            if enabled == "true" and not number:
                print(f"answers checked: {verdict['oracle']}")
    for status in changes:
        on, off = (median(times[status, enabled]) for enabled in ("true", "false"))
        print(f"{status}: {on:.1f} s with the oracle, {off:.1f} s without: {on / off - 1:+.0%}")
    project.git("switch", "--quiet", "main")
    (project.root / "upnotch.toml").write_text(config)


def definitions(source, names):
    def name(node):
        return getattr(node, "name", None) or ast.unparse(node).partition(" = ")[0].rpartition(" as ")[2]

    return "".join(f"\n\n{ast.unparse(node)}\n" for node in ast.parse(source).body if name(node) in names)


def releases(project):
    """The code and tests of 4.15.0, with the benchmarks that came in 4.16.0."""
    old, package = sdist("4.15.0", "old"), project.root / "src/humanize"
    newer = {file.name: file.read_text() for file in package.glob("*.py")}
    for folder in ("src/humanize", "tests"):
        for file in (old / folder).glob("*.py"):
            shutil.copy(file, project.root / folder)
    # Some fixes are slower. Without the guards, it is the oracle that has to stop them.
    with (project.root / "upnotch.toml").open("a") as config:
        config.write("\n[decide]\nmax_regress_pct = 1000\nmax_total_regress_pct = 1000\n")
    project.commit()

    def judge(title, *changes):
        for file, *names in changes:
            project.edit(package / file, lambda source, f=file, n=names: source + definitions(newer[f], n))
        verdict = project.upnotch("try", title)
        print(f"{title}: {verdict['reason']}: {verdict['message']}", *verdict["warnings"], sep="\n    ")
        return verdict

    # A fix makes nothing faster, so each comes with a speed-up that would otherwise be kept.
    project.restart("releases")
    for title, fix in BUG_FIXES.items():
        if judge(f"fix of {title}", fix, SPEED_UPS["ordinal"], SPEED_UPS["apnumber"])["status"] == "KEEP":
            project.restart(f"after-{title}")
    project.git("switch", "--quiet", "main")
    project.edit("upnotch.toml", lambda config: config.partition("\n[decide]")[0])
    project.upnotch("baseline", "--tag", "speed-ups")
    for title, change in SPEED_UPS.items():
        judge(f"faster {title}", change)


def main(parts):
    project = humanize(install(), "humanize")
    project.upnotch("init")
    for part in (cost, releases):
        if not parts or part.__name__ in parts:
            part(project)
    print(f"upnotch's own process: at most {project.peak_mb:.0f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
