"""Questions about the index. Each has one implementation, which both front ends use."""
