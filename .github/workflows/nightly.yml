name: Nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.30", "1.31", "1.32", "1.33", "1.34"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Allow six nodes their inotify instances
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      - run: ci/kind --kubernetes-version=${{ matrix.kubernetes }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: kind-${{ matrix.kubernetes }}
          path: reports/
  selftest:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: ci/selftest
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: selftest
          path: reports/
  explore:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/cache@v4
        with:
          path: corpus/
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - run: ci/explore --minutes=30 --corpus=corpus
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: explore
          path: reports/
  gpu:
    # Without such a runner, the job would wait for a day.
    if: vars.GPU_RUNNER == 'true'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: ci/gpu
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gpu
          path: reports/
