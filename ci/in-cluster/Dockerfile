# pip wheel --wheel-dir wheels .
# docker build --file ci/in-cluster/Dockerfile --tag gpu-conformance/harness:0.3.0 wheels
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}
COPY . /wheels
RUN python3 -m venv /opt/harness \
    && /opt/harness/bin/pip install --no-index --find-links /wheels gpu-operator-conformance
USER 65534
ENTRYPOINT ["/opt/harness/bin/gpu-conformance"]
