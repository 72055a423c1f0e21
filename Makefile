# Shortcuts for the CMake presets. Each installs the Debian or Ubuntu packages that it is missing, and says so.
JOBS ?= $(shell nproc)
TEST_PRESET ?= test

.PHONY: all demo test bench clean

all:
	@scripts/install-packages build
	cmake --preset release
	cmake --build build -j $(JOBS) --target separatrix_program

demo: all
	build/bin/separatrix devices
	build/bin/separatrix run models/lorenz.ode --sweep r=0.1:50:262144 --out build/lorenz.csv
	@head -n 3 build/lorenz.csv; echo ...; tail -n 2 build/lorenz.csv

test:
	@scripts/install-packages build test
	cmake --preset $(TEST_PRESET)
	cmake --build build -j $(JOBS)
	OMP_WAIT_POLICY=passive ctest --test-dir build -j $(JOBS) --output-on-failure

bench:
	@scripts/install-packages build bench peers
	cmake --preset bench
	cmake --build build -j $(JOBS)
	bench/run

clean:
	rm -rf build build-sanitize
