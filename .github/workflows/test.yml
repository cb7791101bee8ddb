# Hosted runners have no shared data folder, so the tests that need it are skipped.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12 # whose Mesa and Chromium the tests are written for
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  # The installed package, on the system's own back end. A fall-back at first use fails these tests.
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, adapter: metal }
          - { os: windows-latest, adapter: d3d12 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      SPLATVIEW_ADAPTER: ${{ matrix.adapter }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: .ci/installed
        shell: bash
