import pytest


@pytest.fixture(scope="session")
def config_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("config")


@pytest.fixture(autouse=True)
def _own_certificate_is_the_tests(config_folder, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(config_folder))
