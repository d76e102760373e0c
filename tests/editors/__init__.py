"""Drives the real server through real editors."""
