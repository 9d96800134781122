import os
import shutil

import pytest

from tests.appliance import image
from tests.appliance.image import SOURCE
from tests.appliance.machine import boot, cgroup_tree
from tests.support import require
from tests.support.downloads import PROJECT


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    require(os.geteuid() == 0, "root")
    require(shutil.which("mmdebstrap"), "mmdebstrap")
    require(cgroup_tree(), "version 2 control groups")
    root = image.system_root()
    with boot(root, tmp_path_factory.mktemp("machine")) as machine:
        shutil.copytree(image.wheel_folder(root), machine.path("/wheels"))
        machine.path("/src").mkdir()
        for name in SOURCE:
            copy = shutil.copytree if (PROJECT / name).is_dir() else shutil.copy
            copy(PROJECT / name, machine.path(f"/src/{name}"))
        yield machine
