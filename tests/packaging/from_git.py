"""Each of these compiles the committed sources afresh, so only `make test-packages` runs them."""

import pytest


@pytest.mark.parametrize(("compiler", "shared"), [("g++", "OFF"), ("clang++", "ON")])
def test_cmake_fetches_it(user, compiler, shared):
    commit = user.run("git", "-C", user.root, "rev-parse", "HEAD").strip()
    source = [f"-DSEPARATRIX_URL={user.root.as_uri()}", f"-DSEPARATRIX_TAG={commit}"]
    user.build_with_cmake(compiler, *source, f"-DBUILD_SHARED_LIBS={shared}", "-DSEPARATRIX_WERROR=ON")


def test_pip_installs_it_with_nvrtc(user):
    # Older versions of pip refuse a named requirement whose URL has no host.
    url = user.root.as_uri().replace("file://", "file://localhost")
    user.use_in_a_fresh_environment(f"separatrix[cuda] @ git+{url}")
    assert any(user.folder.glob("fresh/lib/*/site-packages/nvidia/cu13/lib/libnvrtc.so.13"))
