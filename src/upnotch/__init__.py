"""The interface is the command line, its JSON, the config and the files. Every Python module is private."""

__version__ = "0.1.0"
