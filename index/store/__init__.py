"""The record format, and the LMDB store that holds records."""
