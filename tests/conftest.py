import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.mosquitto import Mosquitto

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
