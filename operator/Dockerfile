# The reference operator and its agents. From the root of a checkout:
#   docker build -f operator/Dockerfile -t gpu-conformance/reference-operator:0.2.0 .
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

ENV PYTHONPATH=/app PYTHONUNBUFFERED=1
COPY conformance/gpu_conformance /app/gpu_conformance
# The harness supplies `libraries`, so that its build needs no network. A checkout has none.
COPY operator librarie[s] /app/
# Importing also compiles what is used of the standard library, which slim images ship bare.
RUN (python3 -c "import aiohttp, pynvml, yaml" || python3 -m pip install --target /app aiohttp nvidia-ml-py pyyaml) \
    && python3 -m compileall -q /app \
    && python3 -c "import gpu_conformance.node.in_pod, gpu_conformance.node.launch, reference_operator.main"

# Only the cluster's own authority is trusted; parsing the public ones would slow every start.
ENV SSL_CERT_FILE=/dev/null
USER 65532
ENTRYPOINT ["python3", "-m", "gpu_conformance.node.launch", "reference_operator.main:main"]
