name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  QUICKWOOD_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, python: "3.10", stages: demo test test-least }
          - { runner: ubuntu-24.04, python: "3.13", stages: lint docs test-sanitizers }
          - { runner: ubuntu-24.04, python: "3.15", stages: demo test }
          - { runner: ubuntu-24.04-arm, python: "3.12", stages: test }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run ${{ matrix.stages }}

  # These take their tools from conda-forge.
  packages:
    strategy:
      fail-fast: false
      matrix:
        stages: [workflows, test-conda, test-r test-r-systems]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
      - run: dirname "$MAMBA_EXE" >> "$GITHUB_PATH"
      - run: .ci/run ${{ matrix.stages }}
      - if: startsWith(matrix.stages, 'test-r')
        uses: actions/upload-artifact@v6
        with:
          name: r-package
          path: dist/quickwood_*.tar.gz
          if-no-files-found: error

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - run: dirname "$MAMBA_EXE" >> "$GITHUB_PATH"
      - run: .ci/run test-wheels
      - name: Record models for the other systems to make again
        run: |
          .venv/bin/pip install --no-index --no-deps --find-links dist --only-binary :all: quickwood
          .venv/bin/python tests/packaging/records.py write build/records 300
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist/
          if-no-files-found: error
      - uses: actions/upload-artifact@v6
        with:
          name: records
          path: build/records/
          if-no-files-found: error

  # Each wheel on its own system.
  installed:
    needs: wheels
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-15-intel]
        python: ["3.10", "3.15"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          pattern: "{dist,records}"
      - name: LightGBM, which the tests compare with, needs OpenMP
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: tools/test_installed.sh dist records

  # Never for a pull request, whose code is not trusted with the machine.
  gpu:
    if: vars.HAS_GPU_RUNNER == 'true' && github.event_name != 'pull_request'
    needs: wheels
    runs-on: [gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist/
      - name: Install the libraries of GPU arrays, whose tests would skip without them
        run: |
          tools/set_up.sh tests/gpu-machine.txt
          .venv/bin/python -c "import cupy, jax, torch"
      - run: make test-wheel-gpu
