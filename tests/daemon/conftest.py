import pytest

from tests.daemon.kiosk import Kiosk, write_documents
from tests.support.mosquitto import Listener


@pytest.fixture(scope="session")
def documents(tmp_path_factory):
    return write_documents(tmp_path_factory.mktemp("documents"))


@pytest.fixture
def listener(broker):
    with Listener(broker.url) as listener:
        yield listener


@pytest.fixture
def kiosk(tmp_path, broker, documents):
    """Not yet started: `with kiosk(frames={"max_fps": 5}) as running`."""
    return lambda **tables: Kiosk(tmp_path, broker.url, documents, **tables)
