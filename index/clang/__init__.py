"""The libclang binding and everything that reads a parsed unit. Only workers import it."""
