"""What the drivers share to find out who pays for an agent's turns."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from upnotch.core import secrets
from upnotch.core.text import some
from upnotch.execution.child import Child, Finished
from upnotch.loop.agents.base import Account, AccountQuery

_STATUS_SECONDS = 20
# Each starts the names of a provider's variables, as in OPENAI_API_KEY and OPENAI_API_BASE.
PROVIDERS = (
    *("ANTHROPIC", "AZURE", "COHERE", "DEEPSEEK", "GEMINI", "GROQ", "LM_STUDIO", "MISTRAL", "OLLAMA", "OPENAI"),
    *("OPENROUTER", "VERTEXAI", "XAI"),
)
_CLOUDS = {"BEDROCK": "AWS", "VERTEX_AI": "VERTEXAI"}
# The providers of the models that are commonly named without one.
_MAKERS = {"ANTHROPIC": "claude|sonnet|opus|haiku", "OPENAI": r"gpt|o\d|4o", "GEMINI": "gemini", "DEEPSEEK": "deepseek"}


def read(path: Path) -> str:
    """Return the text of a settings file. One that cannot be read is for the agent's own program to complain of."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def from_dotenv(path: Path, prefixes: Sequence[str]) -> dict[str, str]:
    """Return the agent's own variables from a dotenv file. The project's passwords are none of its business."""
    wanted = tuple(f"{prefix}_" for prefix in prefixes)
    found = {name: value for name, value in secrets.parse_dotenv(read(path)) if name.startswith(wanted) and value}
    secrets.learn(found)
    return found


def ask(argv: Sequence[str], env: Mapping[str, str]) -> Finished:
    """Have an agent's program report on its login. That is for logins in a keychain, which only it can read."""
    with tempfile.TemporaryDirectory() as folder:
        return Child(argv, Path(folder), env, _STATUS_SECONDS).wait()


def login_over_key(login: str, variable: str, setup: AccountQuery) -> Account:
    """Choose between a subscription and a key in `variable`, which the agent's program would prefer."""
    if not setup.env.get(variable):
        return Account(login, is_login=True)
    if setup.use_api_key:
        return by_key(variable)
    payer = f"{login}. {variable} is set and is not used; pass `--use-api-key` to be billed for that key instead"
    return Account(payer, is_login=True, withheld=[variable])


def by_key(source: str) -> Account:
    return Account(f"the API key in {source}, by the token", is_metered=True)


def provider_of(model: str | None) -> str | None:
    """Return the start of the names of the variables that this model needs, if its name tells."""
    if model and "/" in model:
        provider = model.partition("/")[0].upper().replace("-", "_")
        return _CLOUDS.get(provider, provider)
    return next((maker for maker, names in _MAKERS.items() if re.match(names, model or "")), None)


def by_provider_key(model: str | None, sources: Mapping[str, Mapping[str, str]]) -> Account:
    """Name the key of the model's provider. `sources` has the variables by where they are from, and the last wins."""
    provider = provider_of(model)
    names = [f"{name}_API_KEY" for name in ([provider] if provider else PROVIDERS)]
    found = {name: where for where, variables in sources.items() for name in names if variables.get(name)}
    if not found:
        return Account("the account that it is set up with at the model's provider")
    places = [f"{name} (from {where})" for name, where in found.items()]
    return by_key(places[0] if len(places) == 1 else f"one of {some(places)}, as the model requires")


def unknown(setup: AccountQuery) -> Account:
    """This is for a program that upnotch has no driver for."""
    names = [name for provider in PROVIDERS if setup.env.get(name := f"{provider}_API_KEY")]
    risk = f". It gets {some(names)}, and may prefer a key to its login" if names else ""
    return Account(f"whichever account its own program uses{risk}")
