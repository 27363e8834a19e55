# Copy this to .github/workflows/ in your operator's repository, and edit `env`.
name: GPU operator conformance
on: [pull_request, workflow_dispatch]
permissions:
  contents: read
env:
  # Where you get the harness from, and its release or commit.
  HARNESS_REPOSITORY: OWNER/gpu-operator-conformance
  HARNESS_REF: main
  # `nvidia`, or the path of your target file.
  TARGET: nvidia
  CHART: deployments/gpu-operator
  DOCKERFILE: docker/Dockerfile
jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: docker build --file "$DOCKERFILE" --tag operator:under-test .
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.HARNESS_REPOSITORY }}
          ref: ${{ env.HARNESS_REF }}
          path: .conformance
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: .conformance/ci/kind --target "$TARGET" --chart "$CHART" --operator-image operator:under-test
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: conformance
          path: reports/ci
