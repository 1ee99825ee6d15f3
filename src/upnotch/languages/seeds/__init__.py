"""Reads from source text, in any language, where random generators get their seeds. Nothing here runs any code."""
