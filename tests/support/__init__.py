"""What the tests share: a project on disk, and the real `xrefd` run on it."""
