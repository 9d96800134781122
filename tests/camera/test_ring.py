import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from deglare.camera.ring import Ring
from deglare.frames import Frame
from tests.support.mosquitto import wait_for

WRITE_FOR_EVER = """
import itertools, sys
import numpy as np
from deglare.camera.ring import Frame, Ring
ring = Ring(tuple(map(int, sys.argv[1:])))
for count in itertools.count(1):
    ring.write(Frame(np.full((1000, 1000), count % 256, np.uint8), exposure_us=count))
"""

frames = st.builds(
    Frame,
    arrays(st.sampled_from([np.uint8, np.uint16]), array_shapes(min_dims=2, max_dims=2)),
    lights=st.none() | st.sets(st.integers(0, 7)).map(sorted).map(tuple),
    exposure_us=st.none() | st.floats(1, 1e6),
    gain_db=st.floats(0, 48),
    exposed_at=st.floats(0, 1e9),
)


@given(st.lists(st.lists(frames, min_size=1, max_size=5), max_size=3))
def test_the_newest_frame_comes_out_as_it_went_in(bursts):
    with closing(Ring()) as ring:
        for burst in bursts:
            for frame in burst:
                ring.write(frame)
            read = ring.read(0)
            assert read.pixels.dtype == frame.pixels.dtype and np.array_equal(read.pixels, frame.pixels)
            assert replace(read, pixels=None, frame_id=0) == replace(frame, pixels=None)
            assert ring.read(0) is None
        assert ring.unread == sum(len(burst) - 1 for burst in bursts)


def test_no_frame_is_torn_by_a_racing_or_dying_writer():
    descriptors = psutil.Process().num_fds()
    with closing(Ring()) as ring:
        command = [sys.executable, "-c", WRITE_FOR_EVER, *map(str, ring.descriptors)]
        with subprocess.Popen(command, pass_fds=ring.descriptors) as writer:
            seen = [wait_for(lambda: ring.read(1)) for _ in range(60)]
            writer.kill()
        seen += filter(None, [ring.read(0)])
    assert all((frame.pixels == frame.exposure_us % 256).all() for frame in seen)
    assert psutil.Process().num_fds() == descriptors
