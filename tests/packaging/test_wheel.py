import os
import sys

import pytest


def test_a_fresh_environment_runs_the_wheel(user):
    pytest.importorskip("scikit_build_core")
    if os.environ.get("SEPARATRIX_OFFLINE"):
        pytest.skip("pip can fetch nothing")
    # With this build's options, in a folder beside it, ccache has every object already.
    names = [
        "CMAKE_CXX_COMPILER",
        "CMAKE_CXX_FLAGS_RELEASE",
        "SEPARATRIX_UNIT_BY_MODULE",
        "SEPARATRIX_WERROR",
        "CMAKE_CXX_COMPILER_LAUNCHER",
    ]
    settings = [
        f"--config-settings=cmake.define.{name}={user.setting(name)}" for name in names if user.setting(name)
    ]
    settings.append(f"--config-settings=build-dir={user.build}-wheel")
    user.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", *settings, user.root)
    user.use_in_a_fresh_environment(next(user.folder.glob("separatrix-*.whl")))
    package = next(user.folder.glob("fresh/lib/*/site-packages/separatrix"))
    assert {"py.typed", "_core.pyi"} <= {file.name for file in package.iterdir()}
