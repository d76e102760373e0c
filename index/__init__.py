"""The cross-reference index. It knows nothing of LSP, editors or terminals, and returns plain data."""
