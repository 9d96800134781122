import pytest

from tests.client.scripted_kiosk import ScriptedKiosk


@pytest.fixture
def scripted(broker):
    with ScriptedKiosk(broker.url) as scripted:
        yield scripted
