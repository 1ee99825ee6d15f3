"""The ways to measure a parent and a candidate side by side, which the kinds of every language build on."""
