name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      # The lab fetches its pinned tools from conda-forge with this.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: sudo apt-get update && sudo apt-get install --yes debian-archive-keyring
      # The tests on real nodes need root.
      - run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" bash .ci/run
      - if: failure()
        run: sudo chmod -R a+rX target/lab-logs || true
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: lab-logs
          path: target/lab-logs
          if-no-files-found: ignore
