"""Reads the checks in a verdict's JSON."""


def passed(verdict):
    return [check["name"] for check in verdict["checks"] if check["outcome"] == "passed"]


def unchecked(verdict):
    """The reason of each, by its name."""
    return {check["name"]: check["why"] for check in verdict["checks"] if check["outcome"] == "unchecked"}
