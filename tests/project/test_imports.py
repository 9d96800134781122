"""Every module of the kiosk loads, also those that the tests of the oldest and newest Python do not run."""

import importlib
import pkgutil

import deglare

NOT_FOR_IMPORT = {"deglare.__main__"}
OPTIONAL = {"amqtt", "pycuda", "tensorrt"}


def test_every_module_loads():
    names = {module.name for module in pkgutil.walk_packages(deglare.__path__, "deglare.")}
    missing = set()
    for name in sorted(names - NOT_FOR_IMPORT):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            missing.add(error.name.partition(".")[0])
    assert "deglare.camera.worker.process" in names and missing <= OPTIONAL
