name: GPU operator conformance
description: Judges a GPU operator's chart and image on a cluster of simulated GPU nodes.
inputs:
  job:
    description: One of quick, catalogue, explore, merge and gpu
    default: quick
  target:
    description: nvidia, amd, reference, or the path of a target file
    default: reference
  chart:
    description: The chart's folder, archive or reference
  image:
    description: The operator's built image, as an archive of `docker save` or a local image's name
  values:
    description: A file of chart values
  known-failures:
    description: The committed baseline. Only what it does not list fails the job
  kubernetes-version:
    description: Such as "1.34"
  shard:
    description: Such as 1/4. The job `merge` makes one report of all the shards
  shards:
    description: For `merge`, a folder with a report folder for each shard
  arguments:
    description: Further options of the harness, one on each line
  report-dir:
    description: Where the report goes
    default: reports/ci
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with: {python-version: "3.11"}
    - id: pins
      shell: bash
      run: echo "digest=$(sha256sum <"$GITHUB_ACTION_PATH/conformance/gpu_conformance/tools/pins.toml" | cut -c1-16)" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/gpu-conformance/tools
        key: gpu-conformance-${{ runner.arch }}-${{ inputs.kubernetes-version }}-${{ steps.pins.outputs.digest }}
    - name: Allow the sandbox its user namespace
      if: runner.environment == 'github-hosted'
      shell: bash
      run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
    # Through the environment, so that an input is never read as shell code.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/action"'
      env:
        GPU_CONFORMANCE_CACHE: ${{ runner.temp }}/gpu-conformance
        JOB: ${{ inputs.job }}
        TARGET: ${{ inputs.target }}
        CHART: ${{ inputs.chart }}
        IMAGE: ${{ inputs.image }}
        VALUES: ${{ inputs.values }}
        KNOWN_FAILURES: ${{ inputs.known-failures }}
        KUBERNETES_VERSION: ${{ inputs.kubernetes-version }}
        SHARD: ${{ inputs.shard }}
        SHARDS: ${{ inputs.shards }}
        ARGUMENTS: ${{ inputs.arguments }}
        REPORT_DIR: ${{ inputs.report-dir }}
