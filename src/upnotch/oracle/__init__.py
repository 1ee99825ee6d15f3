"""Whether the answers are the same, and whether a gain holds on inputs that the candidate has not seen."""
