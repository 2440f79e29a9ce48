name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # the Mesa, Wine and Chromium that the tests are known to pass on
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*'
      - run: .ci/run

  # Their runners have no real GPU: Direct3D 12 runs on WARP, and Metal on a virtual one.
  other:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, device: metal }
          - { os: windows-latest, device: d3d12 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      PYWGSL_DEVICE: ${{ matrix.device }}
      PYTHONUTF8: "1"
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -e ".[test]"
      - run: python -m pywgsl selftest --seconds 600
      # Without `CI`, the tests that need Tint, Chromium or Xvfb skip.
      - run: env -u CI python -m pytest -n auto -m "not slow"
        if: ${{ !cancelled() }}
