import os
import shutil

import pytest
from hypothesis import settings

from testbed.emulator.commands import PACKAGE_OF

settings.register_profile("railbed", deadline=None, database=None, max_examples=60)
settings.load_profile("railbed")


def pytest_runtest_setup(item):
    if not item.get_closest_marker("emulation"):
        return
    missing = [program for program in PACKAGE_OF if not shutil.which(program)]
    if os.geteuid() != 0 or missing:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {', '.join(missing) or 'root'}; run sudo scripts/test")
