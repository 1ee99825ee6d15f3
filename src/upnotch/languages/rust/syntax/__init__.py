"""Reads Rust source with tree-sitter, as far as its items. It takes any text without an error, and does no I/O.

tree-sitter's grammar lags behind the language, and its recovery from an error can swallow the items that follow. So a
file is first parsed as token trees, which all valid Rust is, and then each item's header is parsed on its own.
"""
