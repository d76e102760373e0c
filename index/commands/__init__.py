"""Finds out which files a project compiles, and with which flags."""
