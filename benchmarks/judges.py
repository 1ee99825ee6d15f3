"""The three tools of the race. Each judges an edit to its own copy of a project, and is then put back as it was."""

import json
import shutil
import time
from typing import NamedTuple

from common import WORK, environment, sh


class Judged(NamedTuple):
    is_kept: bool
    reason: str
    seconds: float


class Judge:
    def __init__(self, project, python):
        self.project, self.python = project, python
        self._saved = {}
        for number, folder in enumerate([project.root / ".git", *self.set_up()]):
            self._saved[folder] = shutil.copytree(folder, f"{project.root}.saved{number}", symlinks=True)

    def __call__(self, path, change):
        self.project.edit(path, change)
        started = time.perf_counter()
        is_kept, reason = self.decide()
        seconds = time.perf_counter() - started
        for folder, saved in self._saved.items() if is_kept or self.always_restores else ():
            shutil.rmtree(folder)
            shutil.copytree(saved, folder, symlinks=True)
        self.project.git("reset", "--quiet", "--hard")
        return Judged(is_kept, reason, seconds)


class Upnotch(Judge):
    name, always_restores = "upnotch", False

    def set_up(self):
        self.project.upnotch("init", "--python", self.python)
        return [(WORK / self.project.upnotch("baseline")["run"]["worktree"]).parents[2]]

    def decide(self):
        self.verdict = self.project.upnotch("try", "an edit")
        return self.verdict["status"] == "KEEP", self.verdict["reason"]


class Autor3search(Judge):
    name, always_restores = "autor3search", True

    def set_up(self):
        """It needs the interpreter's absolute path."""
        project = self.project
        self._program = environment(WORK / "peer", "autor3search==0.4.5") / "autor3search-python"
        sh(self._program, "init", cwd=project.root)
        config = project.root / ".autor3search/config.toml"
        lines = config.read_text().splitlines()
        config.write_text("\n".join(f'python = "{self.python}"' if s.startswith("python =") else s for s in lines))
        project.commit()
        sh(self._program, "baseline", "-tag", "race", cwd=project.root)
        return [WORK / "peer-state"]

    def decide(self):
        self.project.git("commit", "--quiet", "--all", "-m", "an edit")
        verdict = json.loads(sh(self._program, "eval", "--json", cwd=self.project.root, check=False))
        return verdict["status"] == "KEEP", verdict["reason"]


class PytestBenchmark(Judge):
    """Its compare can only fail a slower run. So the candidate is saved first, and the old code compared with it."""

    name, always_restores = "pytest-benchmark", False

    def set_up(self):
        return []

    def decide(self):
        shutil.rmtree(storage := WORK / "saved-benchmarks", ignore_errors=True)
        pytest = [self.python, "-m", "pytest", "--benchmark-enable", f"--benchmark-storage={storage}"]
        sh(*pytest, "--benchmark-save=candidate", cwd=self.project.root)
        self.project.git("restore", ".")
        flags = ["--benchmark-only", "--benchmark-compare", "--benchmark-compare-fail=median:1%"]
        said = sh("sh", "-c", '"$@" 2>&1', "sh", *pytest, *flags, cwd=self.project.root, check=False)
        is_faster = "Performance has regressed" in said
        return is_faster, "a median is 1% lower" if is_faster else "no median is 1% lower"


JUDGES = (Upnotch, Autor3search, PytestBenchmark)
