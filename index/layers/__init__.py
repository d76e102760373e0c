"""Shared precompiled headers: which units may use which, and the proof that doing so changed nothing."""
