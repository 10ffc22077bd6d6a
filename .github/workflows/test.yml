name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  GRAPHCERT_TEST_CHROMIUM: /usr/bin/google-chrome

jobs:
  make:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-install, test-lowest]
        python: ["3.11"]
        include:
          - {target: test-core, python: "3.x"}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make ${{ matrix.target }}
