"""The watchers of a measured command's Python processes. `table` lists them, and says how to add one."""
