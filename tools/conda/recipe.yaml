# `make test-conda` builds and tests it.
context:
  version: "0.2.0"

package:
  name: quickwood
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux
  python:
    version_independent: true # the library is loaded through ctypes
    entry_points:
      - quickwood = _quickwood_launcher:main
  script:
    env:
      QUICKWOOD_CUDA_ARCHS: all
      XDG_CACHE_HOME: ${{ env.get("XDG_CACHE_HOME", default="") }} # where compiled kernels are kept
    content:
      - export QUICKWOOD_NVRTC="$BUILD_PREFIX/lib"
      - python -m pip install . --no-deps --no-build-isolation

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - cmake >=3.20
    - cuda-nvrtc 12.9.*
    - ninja
  host:
    - pip
    - python 3.10.*
    - scikit-build-core >=0.12
    - zlib
  run:
    - narwhals >=2.0
    - numpy >=1.23
    - python >=3.10
  ignore_run_exports:
    by_name: [cuda-nvrtc, python_abi] # the kernels' compiler is not needed to run them

tests:
  - script:
      - python -m quickwood info | grep "Quickwood ${{ version }}"
      - python -m quickwood info | grep "sm_90"
      - quickwood --help
      - seq 200 | awk '{ print $1 % 100 "," $1 }' | gzip > rows.csv.gz
      - quickwood train rows.csv.gz -o model.txt
      - python -c "import quickwood; assert quickwood.Booster(model_file='model.txt').predict([[90]])[0] > 70"

about:
  summary: Gradient-boosted trees on GPUs and CPUs, with LightGBM's interface and model files
  license: MIT
  license_file: LICENSE
