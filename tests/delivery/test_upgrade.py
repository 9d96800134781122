"""`released/` holds an outbox and a count that release 0.1 wrote. The captures are dated 1970."""

import json
import shutil
from pathlib import Path

from tests.support.command import deglare

RELEASED = Path(__file__).parent / "released"


def test_the_captures_and_the_count_of_the_last_release_survive(kiosk, broker, listener, tmp_path):
    upgraded = kiosk()
    shutil.copytree(RELEASED / "outbox", upgraded.outbox)
    (upgraded.state / "ledgers").mkdir(parents=True)
    shutil.copy(RELEASED / "count.json", upgraded.state / "ledgers/k1.json")
    with upgraded:
        listener.wait_json("status", state="running", sequence=43, held=[40, 41, 42])
        done = deglare("watch", "--broker", broker.url, "-o", tmp_path / "in", "--name", "a", "--count", 3)
        assert done.returncode == 0, done.stderr
        assert listener.command("capture")["sequence"] == 44
    for held in (RELEASED / "outbox").iterdir():
        line, _, image = held.read_bytes().partition(b"\n")
        (saved,) = tmp_path.glob(f"in/*_{int(held.stem)}.json")
        assert json.loads(line).items() <= json.loads(saved.read_text()).items()
        assert saved.with_suffix(".ocr.png").read_bytes() == image
