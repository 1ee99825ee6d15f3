"""Reads the error text of an agent's program, to tell a limit that will pass from a fault that the user has to mend.

Only a program's own error text belongs here. What a model says, or reads in a file, may use the same words.
"""

import re
import time
from datetime import datetime, timedelta
from http import HTTPStatus

from upnotch.core.text import quote
from upnotch.execution.child import Finished
from upnotch.loop.agents.base import QUOTED_LINES, TAIL_CHARACTERS, AgentError, UnusableError, UsageLimitError

# A shell exits with this code when it cannot find the program.
EXIT_NOT_FOUND = 127
# A program that has failed is classified by this many of its last lines.
_CLASSIFIED_LINES = 3

# This matches what stands before an HTTP status, as in "status 429" or "Error code: 401".
_STATUS_LABEL = r"(?:status|code|error|HTTP)\W{0,4}"
# The account is empty: "Your credit balance is too low", "insufficient_quota".
# OpenAI says "no credit" with status 429, and in almost the words that Google uses for a limit.
_NO_CREDIT = re.compile(
    r"credit balance is too low|insufficient[ _](?:quota|credits|balance|funds)|billing_error|payment required"
    r"|quota exceeded\. check your plan|exceeded your current quota.*platform\.openai|OpenAI\w* - You exceeded your"
    r"|out of credits|spend(?:ing)? cap\b|out of usage\W+(?:add funds|contact your admin)"
    rf"|{_STATUS_LABEL}402\b",
    re.I,
)
# The account exists, and may not be used: "This organization has been disabled".
_BARRED = re.compile(
    r"account[ _](?:is )?on[ _]hold|oauth_org_not_allowed|account_deactivated|organization has been disabled", re.I
)
# A wait will mend these: "Rate limit reached", "You've hit your usage limit".
_LIMIT = re.compile(
    r"\brate[ _-]?limit(?!er\b)|usage[ _]?limit|too many requests|resource[ _](?:has been )?exhausted"
    r"|(?:exceeded|exhausted) your (?:\w+ )?(?:quota|capacity)|you.ve (?:hit|reached) your .{0,30}limit|you.re out of"
    rf"|QuotaError|quota exceeded|{_STATUS_LABEL}429\b",
    re.I,
)
# The key is wrong or absent: "Invalid API key", "Missing environment variable".
_BAD_KEY = re.compile(
    r"(?:invalid|incorrect|missing|no)[ _](?:x-)?api[ _-]?key|api[ _]key (?:is )?(?:not valid|invalid|missing|expired)"
    r"|missing environment variable|missing credentials",
    re.I,
)
# The login is absent or has run out: "Not logged in", "Failed to refresh token".
# A login has to be refreshed every few hours, which fails whenever its server is down.
_NO_LOGIN = re.compile(
    r"authentication[ _]?(?:error|failed|required)|ProviderAuthError|unauthenticated|401 unauthorized|not logged in"
    r"|(?:log|sign) in again|failed to (?:refresh (?:\w+ )?token|authenticate)"
    rf"|{_STATUS_LABEL}401\b",
    re.I,
)
# The provider does not know the model: "Unknown model", "The model `x` does not exist".
_NO_MODEL = re.compile(
    r"model[ _]?not[ _]?found|(?:unknown|invalid|unsupported) model|LLM Provider NOT provided|litellm\.NotFoundError"
    r"|\bmodels?\b.{0,80}(?:does not exist|is not found|was not found|is not supported when)"
    r"|no default model|error: model: ",
    re.I,
)
_TRANSIENT = re.compile(r"usually transient", re.I)

# Each cause of a failure is known by its pattern. The first that matches wins, and the HTTP status counts if none does.
_CAUSES = (_BARRED, _NO_CREDIT, _LIMIT, _BAD_KEY, _NO_LOGIN, _NO_MODEL)
_CAUSE_OF_STATUS: dict[int | None, re.Pattern[str]] = {
    HTTPStatus.UNAUTHORIZED: _NO_LOGIN,
    HTTPStatus.PAYMENT_REQUIRED: _NO_CREDIT,
    HTTPStatus.FORBIDDEN: _NO_LOGIN,
    HTTPStatus.NOT_FOUND: _NO_MODEL,
    HTTPStatus.TOO_MANY_REQUESTS: _LIMIT,
}

# This matches a number and its unit, as in "1.5s" or "20 minutes".
_AMOUNT_OF_TIME = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*"
_SECONDS_OF_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
# This matches "try again in 1h 20m" or "resets after 2 days and 3 hours".
_RETRY_AFTER = re.compile(rf"(?:again|retry|resets?) (?:in|after) (?P<wait>(?:{_AMOUNT_OF_TIME}[, ]*(?:and )?)+)")
# This matches "try again at 3:45 PM" or "try again at Jan 2nd, 2031 3:45 PM".
_RETRY_AT = re.compile(r"again at (?:(?P<day>\w{3} \d+)\w\w, (?P<year>\d{4}) )?(?P<time>\d+:\d\d [AP]M)")


def classify(agent: str, text: str, login_advice: str, status: int | None = None) -> AgentError:
    """Return the error that this text stands for. It is a plain AgentError where the cause is not recognised.

    `agent` is the agent's name in messages, and `login_advice` says how to give it a key. `status` is the HTTP status,
    where the agent tells it.
    """
    text = text[-TAIL_CHARACTERS:]
    quoted = quote(text, QUOTED_LINES)
    cause = _cause(text, status)
    if cause is _LIMIT:
        return UsageLimitError(f"{agent} has hit a usage limit.{quoted}", reset_time(text))
    if cause is _NO_CREDIT:
        advice = "Add some to the account, raise its spending cap, or use another key."
        return UnusableError(f"{agent} has no credit left. {advice}{quoted}")
    if cause is _BARRED:
        advice = "Ask its administrator or the provider, or use another account."
        return UnusableError(f"{agent} may not be used with this account. {advice}{quoted}")
    if cause in (_BAD_KEY, _NO_LOGIN):
        message = f"{agent} is not logged in, or its key was refused. {login_advice}{quoted}"
        # `may_pass` marks an error that a service also gives in an outage, and `is_transient` one that the program
        # itself calls temporary. The caller may then wait and try again.
        return UnusableError(message, may_pass=cause is _NO_LOGIN, is_transient=bool(_TRANSIENT.search(text)))
    if cause is _NO_MODEL:
        return UnusableError(f"{agent} has no model that it can use. Name one with `--model`.{quoted}", may_pass=True)
    return AgentError(f"{agent} failed.{quoted}")


def _cause(text: str, status: int | None) -> re.Pattern[str] | None:
    for cause in _CAUSES:
        if cause.search(text):
            return cause
    return _CAUSE_OF_STATUS.get(status)


def has_known_cause(error: AgentError) -> bool:
    """Whether this is one of the specific errors, such as a usage limit, and not just any failure."""
    return type(error) is not AgentError


def of_exit(agent: str, finished: Finished, output: str, login_advice: str) -> AgentError:
    """Return the error for a program that has failed with no more to go by than the last lines of its `output`."""
    if not finished.killed:
        lines = [line for line in output[-TAIL_CHARACTERS:].splitlines() if line.strip()]
        error = classify(agent, "\n".join(lines[-_CLASSIFIED_LINES:]), login_advice)
        if has_known_cause(error):
            return error
    return AgentError(f"{agent} {finished.ending}.{quote(output, QUOTED_LINES)}")


def reset_time(text: str) -> float | None:
    """Return the Unix time at which a usage limit ends, if the text gives a wait or a local time of day."""
    if retry_after := _RETRY_AFTER.search(text.lower()):
        amounts = re.findall(_AMOUNT_OF_TIME, retry_after["wait"])
        return time.time() + sum(float(number) * _SECONDS_OF_UNIT[unit] for number, unit in amounts)
    if retry_at := _RETRY_AT.search(text):
        try:
            return _next_occurrence(retry_at).timestamp()
        except ValueError:
            return None
    return None


def _next_occurrence(retry_at: re.Match[str]) -> datetime:
    """Return the moment that a match of `_RETRY_AT` names. Without a date, that is today or tomorrow."""
    now = datetime.now()
    has_date = bool(retry_at["day"])
    date = f"{retry_at['day']} {retry_at['year']}" if has_date else f"{now:%b %d %Y}"
    moment = datetime.strptime(f"{date} {retry_at['time']}", "%b %d %Y %I:%M %p")
    # The seconds are cut off, so the minute named has to be over.
    moment += timedelta(minutes=1)
    if has_date or moment > now:
        return moment
    return moment + timedelta(days=1)
