name: Certification
on:
  workflow_dispatch:
    inputs:
      target:
        description: A built-in target, or a target file of this repository
        default: reference
      chart:
        description: The chart, if not the target's own
      operator-image:
        description: The operator's image, if not the chart's own
      backend:
        type: choice
        options: [kind, embedded]
permissions:
  contents: read
jobs:
  certify:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Allow kind its inotify instances, and the sandbox its user namespace
        run: >-
          sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
          kernel.apparmor_restrict_unprivileged_userns=0
      # Through the environment, so that an input is never read as shell code.
      - run: >-
          ci/certify "--backend=$BACKEND" "--target=$TARGET"
          ${CHART:+"--chart=$CHART"} ${IMAGE:+"--operator-image=$IMAGE"}
        env:
          BACKEND: ${{ inputs.backend }}
          TARGET: ${{ inputs.target }}
          CHART: ${{ inputs.chart }}
          IMAGE: ${{ inputs.operator-image }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: certification
          path: reports/
