import re
import shutil

import pytest


@pytest.fixture
def prefix(user):
    """It has been moved since it was installed."""
    user.run("cmake", "--install", user.build, "--prefix", "first")
    return (user.folder / "first").rename(user.folder / "moved")


@pytest.mark.parametrize(("compiler", "kind"), [("g++", ""), ("clang++", "static")])
def test_cmake_finds_it(user, prefix, compiler, kind):
    user.build_with_cmake(compiler, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DSEPARATRIX_KIND={kind}")
    assert ("libseparatrix.so" in user.run("readelf", "-d", "out/sweep")) == (kind != "static")
    assert str(user.root) not in (user.folder / "out/build.ninja").read_text()


def test_pkg_config_finds_it_and_the_program_runs(user, prefix):
    libraries = next(prefix.rglob("libseparatrix.a")).parent
    flags = user.run(
        "pkg-config", "--cflags", "--libs", "separatrix", PKG_CONFIG_PATH=f"{libraries}/pkgconfig"
    )
    user.run("g++", "-std=c++20", "sweep.cpp", *flags.split(), "-o", "sweep")
    user.sweeps("./sweep", LD_LIBRARY_PATH=str(libraries))
    model = prefix / "share/separatrix/models/lorenz.ode"
    assert (
        user.run(prefix / "bin/separatrix", "run", model, "--save=end", "--device=reference").count(",ok,")
        == 1
    )


def test_the_shared_library_exports_the_public_names_alone(user):
    def names(*options):
        found = {}
        for line in user.run("nm", "--defined-only", *options).splitlines():
            match = re.search(r" ([TW]) (_ZNK?10separatrix(\d+)(\w+))", line)
            if match:
                found[match[2]] = match[4][: int(match[3])], match[1]
        return found

    headers = "".join(file.read_text() for file in (user.root / "include/separatrix").glob("*.hpp"))
    declared = re.findall(r"^(?:class|struct) (\w+) [{:]|^[\w\[][^(=\n]* (\w+)\(", headers, re.M)
    public = {"detail"} | {name for pair in declared for name in pair}
    exported = names("--dynamic", user.build / "lib/libseparatrix.so")
    assert {name for name, _ in exported.values()} <= public
    assert "ir" not in public

    # A template that the headers only declare is instantiated by hand, and its symbols are weak.
    by_hand = {"Table", "EnsembleSolver", "ModelProblem", "solve_ensemble", "explain_ensemble", "bicgstab"}
    defined = names(user.build / "lib/libseparatrix.a")
    wanted = {
        symbol for symbol, (name, kind) in defined.items() if name in (public if kind == "T" else by_hand)
    }
    assert wanted - exported.keys() == set()


def test_cpack_makes_a_debian_package(user):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("no dpkg-dev")
    user.run("cpack", "--config", user.build / "CPackConfig.cmake", "-B", user.folder)
    package = next(user.folder.glob("separatrix_*.deb"))
    assert "libgomp1" in user.run("dpkg-deb", "--field", package, "Depends")
    listed = user.run("dpkg-deb", "--contents", package)
    for name in "usr/bin/separatrix", "include/separatrix/solve.hpp", "libseparatrix.so.0", "separatrix.pc":
        assert name in listed
