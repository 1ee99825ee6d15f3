"""Installs upnotch in every way that the README allows, and runs the demo; then judges a project on other Pythons.

Usage, with uv on the PATH: promises.py HOST_PYTHON,... PROJECT_PYTHON,...
"""

import itertools
import sys

from common import CHECKOUT, WORK, Project, sh
from known_answer import ROUNDS, library, write_fixture


def version(python):
    return sh(python, "--version").strip()


def install(python, installer, source, folder):
    sh(python, "-m", "venv", folder)
    pip = [folder / "bin/pip", "install"] if installer == "pip" else ["uv", "pip", "install", "--python", folder]
    sh(*pip, "--quiet", *source)
    return folder / "bin"


def main(hosts, interpreters):
    WORK.mkdir()
    sh("uv", "build", "--quiet", "--out-dir", WORK / "dist", CHECKOUT)
    sources = {"wheel": next(WORK.glob("dist/*.whl")), "sdist": next(WORK.glob("dist/*.tar.gz"))}
    sources["git URL"] = f"git+file://{CHECKOUT}"
    for number, (python, installer, name) in enumerate(itertools.product(hosts.split(","), ("pip", "uv"), sources)):
        programs = install(python, installer, [sources[name]], WORK / f"host{number}")
        demo = Project(WORK, programs).upnotch("demo", f"demo{number}", "--iterations", "1")
        print(f"{version(python)}, {installer}, {name}: the demo's first verdict is {demo['experiments'][0]['reason']}")
    for number, python in enumerate(interpreters.split(",")):
        project = write_fixture(Project(WORK / f"project{number}", programs))
        theirs = install(python, "uv", ["pytest", "pytest-benchmark"], WORK / f"environment{number}")
        project.upnotch("init", "--python", theirs / "python")
        project.upnotch("baseline")
        (project.root / "lib.py").write_text(library(ROUNDS // 2, 0))
        print(f"A project on {version(python)}: half the work is {project.upnotch('try', 'half')['message']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
