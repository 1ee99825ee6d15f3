"""Tells a limit that will pass from a fault that the user has to mend.

Only a program's own error text belongs here. What a model says, or reads in a file, may use the same words.
"""

import contextlib
import re
import time
from datetime import datetime, timedelta

from upnotch.core.text import quote
from upnotch.execution.child import Finished
from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError

_STATUS = r"(?:status|code|error|HTTP)\W{0,4}"
# OpenAI says "no credit" with status 429, and in almost the words that Google uses for a limit.
_NO_CREDIT = re.compile(
    r"credit balance is too low|insufficient[ _](?:quota|credits|balance|funds)|billing_error|payment required"
    r"|quota exceeded\. check your plan|exceeded your current quota.*platform\.openai|OpenAI\w* - You exceeded your"
    r"|out of credits|spend(?:ing)? cap\b|out of usage\W+(?:add funds|contact your admin)"
    rf"|{_STATUS}402\b",
    re.I,
)
_BARRED = re.compile(
    r"account[ _](?:is )?on[ _]hold|oauth_org_not_allowed|account_deactivated|organization has been disabled", re.I
)
_LIMIT = re.compile(
    r"\brate[ _-]?limit(?!er\b)|usage[ _]?limit|too many requests|resource[ _](?:has been )?exhausted"
    r"|(?:exceeded|exhausted) your (?:\w+ )?(?:quota|capacity)|you.ve (?:hit|reached) your .{0,30}limit|you.re out of"
    rf"|QuotaError|quota exceeded|{_STATUS}429\b",
    re.I,
)
_BAD_KEY = re.compile(
    r"(?:invalid|incorrect|missing|no)[ _](?:x-)?api[ _-]?key|api[ _]key (?:is )?(?:not valid|invalid|missing|expired)"
    r"|missing environment variable|missing credentials",
    re.I,
)
# A login has to be refreshed every few hours, which fails whenever its server is down.
_NO_LOGIN = re.compile(
    r"authentication[ _]?(?:error|failed|required)|ProviderAuthError|unauthenticated|401 unauthorized|not logged in"
    r"|(?:log|sign) in again|failed to (?:refresh (?:\w+ )?token|authenticate)"
    rf"|{_STATUS}401\b",
    re.I,
)
_NO_MODEL = re.compile(
    r"model[ _]?not[ _]?found|(?:unknown|invalid|unsupported) model|LLM Provider NOT provided|litellm\.NotFoundError"
    r"|\bmodels?\b.{0,80}(?:does not exist|is not found|was not found|is not supported when)"
    r"|no default model|error: model: ",
    re.I,
)
_TRANSIENT = re.compile(r"usually transient", re.I)
_BY_STATUS = {401: _NO_LOGIN, 402: _NO_CREDIT, 403: _NO_LOGIN, 404: _NO_MODEL, 429: _LIMIT}

_SPAN = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def classify(agent: str, text: str, login: str, status: int | None = None) -> AgentError:
    """`login` says how to give the agent a key. `status` is the HTTP status, where the agent tells it."""
    text = text[-20_000:]
    said = quote(text, 5)
    kinds = (_BARRED, _NO_CREDIT, _LIMIT, _BAD_KEY, _NO_LOGIN, _NO_MODEL)
    kind = next((kind for kind in kinds if kind.search(text)), _BY_STATUS.get(status or 0))
    if kind is _LIMIT:
        return UsageLimitError(f"{agent} has hit a usage limit.{said}", reset_time(text))
    if kind is _NO_CREDIT:
        advice = "Add some to the account, raise its spending cap, or use another key."
        return UnusableError(f"{agent} has no credit left. {advice}{said}")
    if kind is _BARRED:
        advice = "Ask its administrator or the provider, or use another account."
        return UnusableError(f"{agent} may not be used with this account. {advice}{said}")
    if kind in (_BAD_KEY, _NO_LOGIN):
        message = f"{agent} is not logged in, or its key was refused. {login}{said}"
        return UnusableError(message, may_pass=kind is _NO_LOGIN, is_transient=bool(_TRANSIENT.search(text)))
    if kind is _NO_MODEL:
        return UnusableError(f"{agent} has no model that it can use. Name one with `--model`.{said}", may_pass=True)
    return AgentError(f"{agent} failed.{said}")


def of_exit(agent: str, done: Finished, output: str, login: str) -> AgentError:
    """For a program that failed with no more to go by than the last lines of its `output`."""
    if not done.killed:
        lines = [line for line in output[-20_000:].splitlines() if line.strip()]
        if type(error := classify(agent, "\n".join(lines[-3:]), login)) is not AgentError:
            return error
    return AgentError(f"{agent} {done.ending}.{quote(output, 5)}")


def reset_time(text: str) -> float | None:
    """Reads "try again in 1h 20m", and "try again at 3:45 PM" in local time, with or without a date."""
    if found := re.search(rf"(?:again|retry|resets?) (?:in|after) ((?:{_SPAN}[, ]*(?:and )?)+)", text.lower()):
        return time.time() + sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_SPAN, found[1]))
    if found := re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", text):
        now = datetime.now()
        day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
        with contextlib.suppress(ValueError):
            when = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p")
            # The seconds are cut off, so the minute named has to be over.
            when += timedelta(minutes=1)
            return (when if found[1] or when > now else when + timedelta(days=1)).timestamp()
    return None
