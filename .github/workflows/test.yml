name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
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
      - run: ./launch.sh test
        env:
          PIP_CONSTRAINT: ${{ matrix.constraints }}
