"""`init`'s trial: runs a config in a scratch checkout, mends what it can, and finds what a verdict will cost."""
