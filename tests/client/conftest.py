import pytest

from tests.client.scripted_kiosk import ScriptedKiosk
from tests.support.mosquitto import Mosquitto


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def scripted(broker):
    with ScriptedKiosk(broker.url) as scripted:
        yield scripted
