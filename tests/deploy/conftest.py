from tests.live.conftest import topics  # noqa: F401
