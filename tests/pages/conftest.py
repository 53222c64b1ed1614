import pytest
from starlette.testclient import TestClient

from prognosa.web.app import create_app
from prognosa.web.settings import Settings
from tests.pages.support import write_hospital_bundles


@pytest.fixture(scope="session")
def hospital_folder(tmp_path_factory):
    return write_hospital_bundles(tmp_path_factory.mktemp("hospital"))


@pytest.fixture(scope="session")
def client(hospital_folder):
    with TestClient(create_app(Settings(models=[hospital_folder], access_log=False))) as client:
        yield client
