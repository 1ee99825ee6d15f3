"""Keeps count of a shop's stock."""

import os
import sys


def missing(stock, wanted):
    """Return the wanted items that are not in stock."""
    return [item for item in wanted if not item in stock]
