"""Judges candidates on the nodes of a Ray cluster.

A request passes through these modules in order. `pool` chooses a node, and `link` sends the request to `relay`, a
process that alone imports Ray. On the node, `task` starts a process in which a function of `node` does the work.
"""
