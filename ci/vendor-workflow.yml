# Copy this to .github/workflows/ in your operator's repository, edit `env`, and replace OWNER.
# Then run it once by hand, and commit the known-failures.yaml of a report as BASELINE.
name: GPU operator conformance
on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  # `nvidia`, `amd`, or the path of your target file.
  TARGET: nvidia
  CHART: deployments/gpu-operator
  DOCKERFILE: docker/Dockerfile
  BASELINE: .github/known-failures.yaml
jobs:
  # Built once, since the shards of a run must judge the very same image.
  image:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: docker build --file "$DOCKERFILE" --tag operator:under-test .
      - run: docker save --output operator.tar operator:under-test
      - uses: actions/upload-artifact@v4
        with: {name: image, path: operator.tar, retention-days: 1}
  quick:
    if: github.event_name == 'pull_request'
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: image}
      - uses: OWNER/gpu-operator-conformance@main
        with:
          job: quick
          target: ${{ env.TARGET }}
          chart: ${{ env.CHART }}
          image: operator.tar
          known-failures: ${{ env.BASELINE }}
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: quick, path: reports/ci}
  catalogue:
    if: github.event_name != 'pull_request'
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.32", "1.33", "1.34"]
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: image}
      # The merged report gives the verdict. A shard that leaves no report makes that inconclusive.
      - uses: OWNER/gpu-operator-conformance@main
        continue-on-error: true
        with:
          job: catalogue
          target: ${{ env.TARGET }}
          chart: ${{ env.CHART }}
          image: operator.tar
          known-failures: ${{ env.BASELINE }}
          kubernetes-version: ${{ matrix.kubernetes }}
          shard: ${{ matrix.shard }}/3
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.kubernetes }}-${{ matrix.shard }}
          path: reports/ci
  report:
    if: always() && needs.catalogue.result != 'skipped'
    needs: catalogue
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.32", "1.33", "1.34"]
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-${{ matrix.kubernetes }}-*
          path: shards
      - uses: OWNER/gpu-operator-conformance@main
        with: {job: merge, shards: shards}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.kubernetes }}
          path: reports/ci
  explore:
    if: github.event_name != 'pull_request'
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.32", "1.33", "1.34"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: image}
      - uses: actions/cache@v4
        with:
          path: corpus
          key: corpus-${{ matrix.kubernetes }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.kubernetes }}-
      - uses: OWNER/gpu-operator-conformance@main
        with:
          job: explore
          target: ${{ env.TARGET }}
          chart: ${{ env.CHART }}
          image: operator.tar
          known-failures: ${{ env.BASELINE }}
          kubernetes-version: ${{ matrix.kubernetes }}
          arguments: |
            --minutes=30
            --corpus=corpus
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: explore-${{ matrix.kubernetes }}
          path: reports/ci
  gpu:
    # Set this repository variable if you have such a runner. Without one, the job would wait for a day.
    if: github.event_name != 'pull_request' && vars.GPU_RUNNER == 'true'
    needs: image
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: image}
      - uses: OWNER/gpu-operator-conformance@main
        with:
          job: gpu
          target: ${{ env.TARGET }}
          chart: ${{ env.CHART }}
          image: operator.tar
          known-failures: ${{ env.BASELINE }}
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: gpu, path: reports/ci}
