"""The one place that hides the user's secrets. All text that is stored, shown or sent to an agent passes `hide`."""

from upnotch.core.secrets.finding import parse_dotenv
from upnotch.core.secrets.hiding import HIDDEN
from upnotch.core.secrets.known import hide, learn, learn_files, learn_repository, values
from upnotch.core.secrets.names import is_key, is_secret_file

__all__ = [
    "HIDDEN",
    "hide",
    "is_key",
    "is_secret_file",
    "learn",
    "learn_files",
    "learn_repository",
    "parse_dotenv",
    "values",
]
