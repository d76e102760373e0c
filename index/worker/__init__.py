"""The processes that run libclang. Only `jobs` is imported from outside."""
