"""Takes over what another tool has set up, for `init`.

A *layout* is that tool's files in one folder. `search` has the table of tools, each a module with the members of `Tool`
in `base.py`. `takeover` turns a layout into the flags of `init --verify`, and adds what no flag can say.
"""
