"""A module for each group of requests. A handler takes a Request and its params, and returns the result."""
