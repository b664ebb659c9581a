name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ./launch.sh test

  # These run the tests alone, since what mypy finds depends on the version of NumPy's annotations.
  versions:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: oldest, python: "3.12", constraints: .github/oldest.txt }
          - { name: newest, python: "3.13", constraints: /dev/null }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install --constraint ${{ matrix.constraints }} --editable '.[dev,docs]'
      - run: pytest --numprocesses=2 --dist=loadfile
