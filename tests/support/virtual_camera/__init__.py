"""A virtual Blackfly S and its LED banks: a GenTL producer that the real harvesters loads.

    camera = VirtualCamera(tmp_path / "camera", shape=(256, 320))
    config_file.write_text(camera.toml())      # or camera.camera_config(), camera.lights_config()
    camera.show_capture(capture)               # what lies on the platen
    camera.fault = Fault.UNPLUGGED

The folder is all that the producer needs, and may be copied or mounted elsewhere. Two banks hang on the
camera's own outputs. With `wiring=Wiring.GPIO` or `GPIO_STROBED` there may be eight; call `wire_gpio` then.
"""

import ctypes
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from deglare.config.camera import CameraConfig
from deglare.config.lights import LightsConfig
from deglare.sensor import SENSOR_SHAPE
from tests.support import require
from tests.support.virtual_camera import gpio, node_map, state
from tests.support.virtual_camera.state import Count, Fault, Knob, Register, Wiring

__all__ = ["Count", "Fault", "Knob", "Register", "VirtualCamera", "Wiring"]

_SOURCES = Path(__file__).parent


@cache
def _producer():
    require(shutil.which("cc"), "a C compiler")
    flags = [f"-D{name}={value}" for name, value in state.macros().items()]
    code = b"".join(path.read_bytes() for path in sorted(_SOURCES.glob("*.[ch]")))
    digest = hashlib.sha256(code + repr(flags).encode()).hexdigest()[:12]
    library = Path(tempfile.gettempdir(), f"deglare-virtual-camera-{os.getuid()}-{digest}.so")
    if not library.exists():
        draft = library.with_suffix(f".{os.getpid()}")
        compiler = ["cc", "-O3", "-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic", "-o", draft]
        subprocess.run([*compiler, *flags, *_SOURCES.glob("*.c"), "-lm"], check=True)
        draft.replace(library)
    return library


class VirtualCamera:
    def __init__(
        self, folder, shape=SENSOR_SHAPE, banks=2, wiring=Wiring.CAMERA, kind="polarized", without=()
    ):
        """`kind` is a key of `node_map.FORMATS`. `without` names nodes that this model lacks."""
        assert banks <= (2 if wiring is Wiring.CAMERA else 8)
        self.folder, self.shape, self.banks, self.wiring = Path(folder), shape, banks, wiring
        self.folder.mkdir(parents=True, exist_ok=True)
        self.producer = Path(shutil.copy(_producer(), self.folder / "virtual.cti"))
        (self.folder / "camera.xml").write_text(node_map.camera_xml(kind, without))
        (self.folder / "module.xml").write_text(node_map.module_xml())
        self._words = np.memmap(self.folder / "state", np.int64, "w+", shape=state.WORDS)
        self._leave_the_factory()
        self.show(0.01, [0.5 / max(banks, 1)] * banks) if banks else self.show(0.5)

    def __getitem__(self, word):
        """A Knob, Register or Count."""
        return self._view(word)[word].item()

    def __setitem__(self, word, value):
        self._view(word)[word] = value

    @property
    def fault(self):
        return Fault(self[Knob.FAULT])

    @fault.setter
    def fault(self, fault):
        self[Knob.FAULT] = fault
        if fault is Fault.UNPLUGGED:
            pages = self._words.reshape(-1, state.PAGE)
            pages[1] = pages[state.SAVED_PAGE if self[Knob.POWER_ON_SET] else state.FACTORY_PAGE]

    def lit(self, exposing=True):
        """The banks that shine during an exposure, or between two."""
        bits = ctypes.CDLL(_producer()).lit_banks(ctypes.c_void_p(self._words.ctypes.data), exposing)
        return tuple(bank for bank in range(self.banks) if bits >> bank & 1)

    def show(self, ambient, banks=()):
        """The room's light and each bank's, as mosaics or numbers: shares of full scale in 4000 µs."""
        draft = self.folder / "scene.new"
        with draft.open("wb") as file:
            for layer in [ambient, *banks, *[0] * (self.banks - len(banks))]:
                counts = np.clip(np.rint(np.float32(4096) * layer), 0, 65535).astype(np.uint16)
                file.write(np.broadcast_to(counts, self.shape).tobytes())
        draft.replace(self.folder / "scene")
        self[Knob.SCENE_VERSION] += 1

    def show_capture(self, capture):
        """Lay a capture's document down. If it has more banks than this rig, some shine together."""
        light = {
            frame.lights: frame.pixels.astype(np.float32)
            * (state.REFERENCE_US / (frame.exposure_us or state.REFERENCE_US))
            / (np.iinfo(frame.pixels.dtype).max + 1)
            for frame in capture.frames
        }
        ambient = light.pop((), 0)
        singles = [layer - ambient for lights, layer in light.items() if lights and len(lights) == 1]
        singles = singles or [next(iter(light.values())) - ambient]
        if self.banks:
            self.show(ambient, [sum(singles[bank :: self.banks]) for bank in range(self.banks)])
        else:
            self.show(ambient + sum(singles))

    def wire_gpio(self, monkeypatch):
        """Connect gpiod to the banks, in this process and in those that it starts."""
        assert gpio.LEVELS_WORD == Knob.GPIO_LEVELS
        shutil.copy(gpio.__file__, self.folder / "sitecustomize.py")
        monkeypatch.setenv("PYTHONPATH", str(self.folder), prepend=os.pathsep)
        monkeypatch.setattr("gpiod.request_lines", gpio.Request)

    def camera_config(self, **settings):
        return CameraConfig(**{"producer": self.producer} | settings)

    def lights_config(self, **settings):
        if self.wiring is Wiring.CAMERA:
            wired = {"driver": "camera", "banks": ["Line1", "Line2"][: self.banks]}
        else:
            wired = {"banks": gpio.NAMES[: self.banks], "chip": self.folder / "state"}
            wired |= {"strobe": "Line2"} if self.wiring is Wiring.GPIO_STROBED else {}
        return LightsConfig(**wired | settings)

    def toml(self, **camera_settings):
        """The [camera] and [lights] tables of a configuration file."""
        lines = []
        for name, table in {
            "camera": self.camera_config(**camera_settings),
            "lights": self.lights_config(),
        }.items():
            keys = table.model_dump(mode="json", exclude_unset=True)
            lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items()), ""]
        return "\n".join(lines)

    def _view(self, word):
        return self._words.view(np.float64) if word in state.FLOATS else self._words

    def _leave_the_factory(self):
        height, width = self.shape
        for word, value in {
            Knob.SENSOR_WIDTH: width,
            Knob.SENSOR_HEIGHT: height,
            Knob.BANKS: self.banks,
            Knob.WIRING: self.wiring,
            Knob.CAMERAS: 1,
            Knob.LINK_SPEED: 500_000_000,
            Register.WIDTH: width,
            Register.HEIGHT: height,
            Register.PIXEL_FORMAT: node_map.MONO["Mono8"],
            Register.ADC_DEPTH: 10,
            Register.EXPOSURE: 15_000,
            Register.EXPOSURE_AUTO: 2,
            Register.GAIN: 6,
            Register.GAIN_AUTO: 2,
            Register.GAMMA: 1,
            Register.BLACK_LEVEL: 2,
            Register.RATE: 30,
            Register.TRIGGER_SOURCE: 1,
            Register.LINE1_MODE: 1,
            Register.LINE1_SOURCE: 4,  # ExposureActive, so that it idles low
            Register.TEMPERATURE: 41.5,
        }.items():
            self[word] = value
        self._words[Register.BINNING_H : Register.DECIMATION_V + 1] = 1
        pages = self._words.reshape(-1, state.PAGE)
        pages[state.FACTORY_PAGE] = pages[state.SAVED_PAGE] = pages[1]
