"""Finds the functions that may touch files, programs or the network, which must not be given made-up arguments.

Calls are followed by name, so a harmless function may be taken for such a one. It is then listed as unchecked.
"""

import re

from upnotch.languages.rust.calls.modules import Crate
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item

# These match in a function's words, joined by spaces.
_OUTSIDE = re.compile(
    r"\b(?:fs|tempfile|reqwest|ureq|nix) ::|\b(?:File|OpenOptions|DirBuilder|Tcp\w+|UdpSocket|Unix[A-Z]\w+) ::"
    r"|\bCommand :: new\b.*\. (?:spawn|output|status) \(|\bprocess :: exit\b|\b(?:set_var|set_current_dir|stdin) \("
)
# The first group is the `.` of a method's call, or the last name of the path before the function's own.
_CALL = re.compile(r"(?:(\.|\w+(?= ::))(?: ::)? )?(\w+) (?=\(|:: <)")


def reaching_outside(crate: Crate) -> set[Item]:
    functions = [each.item for each in crate.functions()]
    code = {item: " ".join(word for word in item.words if '"' not in word) for item in functions}
    calls = {item: set(_CALL.findall(code[item].partition(" { ")[2])) for item in functions}
    found = {item for item in functions if _OUTSIDE.search(code[item])}
    unfollowed = list(found)
    while unfollowed:
        callee = unfollowed.pop()
        callers = [item for item in functions if item not in found and _calls(calls[item], callee)]
        found.update(callers)
        unfollowed += callers
    return found


def _calls(calls: set[tuple[str, str]], callee: Item) -> bool:
    before_name = {before for before, name in calls if name == callee.name}
    if callee.parent and callee.parent.type is not ItemType.MODULE:
        return bool(before_name & {".", "Self", *callee.parent.name.split(" for ")})
    return any(not before or before.islower() for before in before_name)
