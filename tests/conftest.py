from contextlib import closing

import pytest

pytest.register_assert_rewrite("support")

from support.project import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty project. Servers started on it are stopped afterwards."""
    with closing(Project(tmp_path)) as made:
        yield made
