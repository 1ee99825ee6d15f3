"""Reads shell lines, as far as that can be done without running them.

The config's commands are shell lines. upnotch splits them into steps, which are simple commands such as `make` in `make
&& ./bench`, to see which programs they run and whether a build can be moved out of the timed part.
"""

import re
import shlex
import shutil

from msgspec import Struct

# This matches a text in single or double quotes, or a character behind a backslash.
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
# This matches syntax that only bash has, such as `&>`, `<(…)` and `[[`.
# dash refuses most of it. It takes `cmd &> file` for `cmd &`, and so neither waits nor sees a failure.
_BASH_ONLY = re.compile(r"&>|\|&|[<>]\(|<<<|(?:^|[\s;&|(])(?:\[\[|source|set -\w*o pipefail)(?=[\s;]|$)")
# A token is a comment, an operator that ends a command, or a word with its quotes and `$(…)` substitutions.
_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|(?P<end>&&|\|\||\|&?|&(?!>)|[;\n()])"
    rf"|(?P<word>(?:{_QUOTED}|\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`|[<>]&|&>|[^\s;&|()])+)",
    re.DOTALL,
)
# This matches a subshell, a group, a here-document, `||`, a condition or a loop.
_COMPOUND = re.compile(r"[(){}`]|<<|\|\||(?:^|[;&|\n])\s*(?:if|for|while|until|case)\s")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_REDIRECTION = re.compile(r"[\d&]?[<>]+&?")
# These words only lead up to the program. Their own options and numbers are skipped with them.
_LEADING = ("if", "then", "else", "elif", "do", "!", "{", "exec", "env", "time", "nice", "timeout", "taskset", "npx")


def for_sh(line: str) -> str:
    """Return what to give /bin/sh. People try their commands in bash, so a line with bash's own syntax goes there."""
    if not _BASH_ONLY.search(_without_quotes(line)):
        return line
    bash = shutil.which("bash")
    return f"exec {shlex.join([bash, '-c', line])}" if bash else line


def _without_quotes(line: str) -> str:
    """Put a plain word in the place of all that is quoted, so that it is not taken for syntax."""
    return re.sub(_QUOTED, "_", line)


class Step(Struct):
    """One simple command. Words are as they were written, with their quotes."""

    # These words stand before the program: assignments, and words such as `exec` or `time`.
    leading: list[str]
    # These are the program and its arguments.
    words: list[str]
    redirections: list[str]
    # This is the operator that follows, such as `&&`. It is empty at the end of the text.
    ending: str

    @property
    def program(self) -> str:
        """The program's name, without its folder."""
        return unquoted(self.words[0]).rpartition("/")[2] if self.words else ""

    @property
    def assignments(self) -> list[str]:
        return [word for word in self.leading if _ASSIGNMENT.match(word)]

    def __str__(self) -> str:
        return " ".join([*self.leading, *self.words, *self.redirections])


def unquoted(word: str) -> str:
    """Return a word as the shell would pass it on. One whose quotes do not match stays as it is."""
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def steps(text: str) -> list[Step]:
    """Split a line or a script into its simple commands."""
    parsed: list[Step] = []
    words: list[str] = []
    for token in _TOKEN.finditer(text.replace("\\\n", " ")):
        if token["word"]:
            words.append(token["word"])
        elif token["end"] and words:
            parsed.append(_step(words, token["end"]))
            words = []
    if words:
        parsed.append(_step(words, ""))
    return parsed


def joints(line: str) -> list[int]:
    """Return the index in `line` right after each `&&`, `;` and new line. The line can be cut in two there."""
    return [token.end() for token in _TOKEN.finditer(line) if token["end"] in ("&&", ";", "\n")]


def is_sequence(line: str) -> bool:
    """Whether the line is only simple commands and pipes, one after the other, so that its steps can be moved."""
    is_compound = _COMPOUND.search(_without_quotes(line))
    return not is_compound and all(step.ending != "&" for step in steps(line))


def _step(words: list[str], ending: str) -> Step:
    """Sort the words of one simple command into those that lead up to it, its own, and its redirections."""
    step = Step([], [], [], ending)
    needs_target = False
    for word in words:
        leads = _ASSIGNMENT.match(word) or word in _LEADING or word == "/usr/bin/time"
        is_leaders_option = step.leading and re.match(r"[-\d]", word)
        if needs_target or _REDIRECTION.match(word):
            step.redirections.append(word)
            # In `> file`, the target is the next word.
            needs_target = bool(_REDIRECTION.fullmatch(word))
        elif not step.words and (leads or is_leaders_option):
            step.leading.append(word)
        else:
            step.words.append(word)
    return step
