"""Git, the checkouts that upnotch owns, the user's own files, and the policy on what an experiment may touch.

Nothing here runs or parses a language. Where a module names `node_modules`, a cache or an environment, it is only to
know how files of that name are stored, copied or left out.
"""
