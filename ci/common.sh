# Sourced by the scripts here, which pass their arguments on to the harness.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
report_dir=${REPORT_DIR:-reports/ci}
harness=$root/.venv/bin/gpu-conformance

summarize() {
    if [ -n "${GITHUB_STEP_SUMMARY:-}" ]; then cat >>"$GITHUB_STEP_SUMMARY"; else cat >/dev/null; fi
}

# conform COMMAND [ARGUMENT...]: the exit status is the harness's, and there is always a summary.
conform() {
    # An earlier run's summary must not stand for one that could not start.
    rm -f "$report_dir/summary.md"
    status=0
    { make --silent -C "$root" setup && "$harness" "$@" "--report-dir=$report_dir"; } || status=$?
    if [ -f "$report_dir/summary.md" ]; then
        summarize <"$report_dir/summary.md"
    else
        echo "The run ended with status $status and left no report. The job's log has the cause." |
            summarize
    fi
    return "$status"
}
