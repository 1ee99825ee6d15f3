"""Pairs of measurements."""
