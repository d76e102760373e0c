"""Keeps the store up to date. It is the only writer."""
