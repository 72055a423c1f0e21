# From the repository's root: rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: separatrix
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  # The package and the program. C++ programs use the CMake package instead.
  script:
    - export CMAKE_GENERATOR=Ninja CMAKE_ARGS="$CMAKE_ARGS -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"
    - ${{ PYTHON }} -m pip install --verbose --no-deps --no-build-isolation .

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake
    - libgomp
    - ninja
    - pkg-config
  host:
    - python
    - pip
    - scikit-build-core
    - nanobind
    - dlpack
    - cli11
    - fmt
    - opencl-headers
    - hdf5 * nompi*
    - libgomp
    - libiconv
    - libsbml
    - libxml2-devel
    - cairo
    # pkg-config wants the headers of all that Cairo and libxml2 use.
    - expat
    - freetype
    - glib
    - liblzma-devel
    - xorg-xorgproto
    - zlib
  run:
    - python
    - numpy >=1.24
    # The cpu device compiles its kernels as it goes.
    - gcc
  ignore_run_exports:
    from_package: [expat, freetype, glib, liblzma-devel, zlib]

tests:
  - files:
      source:
        - models/dosing.xml
        - tests/consumer/sweep.py
    script:
      - python tests/consumer/sweep.py
      - separatrix run models/dosing.xml --to 24 --sweep dose=1:100:10 --device cpu --out dosing.h5 --plot dosing.png

about:
  summary: Solves large ODE problems and evaluates array expressions on CUDA, OpenCL and CPUs
  license: MIT AND BSD-3-Clause
  license_file: LICENSE
