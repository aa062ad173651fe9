import pytest

from tersely import Session


@pytest.fixture
def session():
    """Fails the test if a fault made any output pass through."""
    with Session("fix the build") as session:
        yield session
    assert session.fault is None
