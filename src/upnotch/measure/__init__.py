"""The ways to measure a candidate change and its parent commit side by side, for any language.

Each *kind* of measurement that a language offers, such as one benchmark tool, builds on these modules.
"""
