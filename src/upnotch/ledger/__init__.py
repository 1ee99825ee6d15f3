"""The record of every run: one SQLite file for each repository. No other package writes SQL."""
