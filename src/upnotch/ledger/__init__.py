"""The record of every run, and its views."""
