name: Pull request
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  embedded:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: ci/embedded
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: embedded
          path: reports/
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Allow the sandbox its user namespace
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ci/lint-workflows
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: checks
          path: reports/
