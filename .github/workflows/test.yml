name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      PYTHON: python${{ matrix.python }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      # The tests fetch their pinned tools with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow user namespaces, which Ubuntu restricts
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # A short folder, since sockets and crontab lines have little room for paths.
      - name: Test
        run: scripts/test --basetemp /tmp/t
      - name: Test the life cycle on the Mac's own disk
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: scripts/test --full --basetemp /tmp/t tests/macos
      - name: Test what needs root
        if: ${{ !cancelled() && runner.os == 'Linux' }}
        run: sudo --preserve-env env "PATH=$PATH" scripts/test --basetemp /tmp/r -m "root and not full and not clients"
