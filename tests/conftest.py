import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.kiosk import Kiosk, write_documents
from tests.support.mosquitto import Listener, Mosquitto

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture(scope="session")
def outside_data():
    """The folder of real images and rendered captures that may not be redistributed."""
    folder = Path(os.environ.get("DEGLARE_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the outside evaluation data is absent (set DEGLARE_TEST_DATA)")
    return folder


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
