import time
from contextlib import closing
from itertools import groupby

import cv2
import numpy as np
import pytest

from deglare.camera.replay import EXTRA_FRAMES, ReplayCamera
from deglare.config.daemon import ReplayConfig
from deglare.errors import InputError
from deglare.files.capture_folder import write_sequence
from deglare.frames import Frame, FrameSequence

QUICK = ReplayConfig(fps=500, hold_s=0.001, gap_s=0.001)


def flat(level):
    return np.full((32, 48), level, np.uint8)


def test_documents_take_turns_with_an_empty_platen_and_a_bad_file_is_named(tmp_path, caplog):
    frames = Frame(flat(2), ()), Frame(flat(50), (0,)), Frame(flat(100), (0, 1))
    write_sequence(tmp_path / "a", FrameSequence(frames))
    (tmp_path / "b.png").write_text("not an image")
    cv2.imwrite(str(tmp_path / "c.png"), flat(200))
    with closing(ReplayCamera(tmp_path, QUICK)) as camera:
        assert len(camera.sequence().frames) == 3
        runs = groupby(iter(lambda: camera.latest(10).pixels[0, 0], None))
        assert [next(runs)[0] for _ in range(7)] == [100, 8, 200, 8, 100, 8, 200]
    assert caplog.text.count("b.png") == 1


def test_a_folder_of_photos_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "photo.JPG"), flat(200))
    with pytest.raises(InputError, match="a photo is not a raw frame"):
        ReplayCamera(tmp_path, QUICK)


def test_a_sequence_of_the_empty_platen_shows_no_document(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), flat(200))
    with closing(ReplayCamera(tmp_path, QUICK)) as camera:
        for level in (200, 8, 200):
            while camera.latest(10).pixels[0, 0] != level:
                pass
            assert camera.sequence().reference.pixels[0, 0] == level


def test_a_document_is_still_there_after_the_daemon_has_stalled(tmp_path):
    for name, level in {"a": 100, "b": 200}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), flat(level))
    with closing(ReplayCamera(tmp_path, ReplayConfig(fps=200, hold_s=0.4, gap_s=0))) as camera:
        camera.latest(10)
        time.sleep(0.5)
        assert {camera.latest(10).pixels[0, 0] for _ in range(EXTRA_FRAMES + 1)} == {100}


def test_documents_take_their_turns_on_a_machine_that_is_always_slow(tmp_path):
    for name, level in {"a": 100, "b": 200}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), flat(level))
    with closing(ReplayCamera(tmp_path, ReplayConfig(fps=200, hold_s=0.4, gap_s=0))) as camera:
        for _ in range(EXTRA_FRAMES + 3):
            camera.latest(10)
            time.sleep(0.3)
        assert camera.latest(10).pixels[0, 0] == 200
