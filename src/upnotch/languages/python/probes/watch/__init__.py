"""The probe that watches a measured command from inside each of its Python processes.

`host` starts the parts, which are modules in this folder. They load before `site` has run and before there is a
`sys.stdout`, and every process pays for them. So at the top they import little more than `os` and `sys`.
"""
