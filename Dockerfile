# The harness with all its programs, for a machine without the internet.
#   docker build --tag gpu-conformance .
#   docker run --rm --volume "$PWD:/work" --user "$(id -u)" gpu-conformance run -m quick
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE} AS build
COPY . /source
RUN python3 -m venv /opt/build \
    && /opt/build/bin/pip install --quiet --require-hashes --requirement /source/requirements.lock \
    && /opt/build/bin/pip wheel --quiet --no-deps --no-build-isolation --wheel-dir /wheels /source \
    && /opt/build/bin/pip freeze >/wheels/versions.txt \
    && python3 -m venv /opt/harness \
    && /opt/harness/bin/pip install --quiet --constraint /wheels/versions.txt /wheels/*.whl
ARG KUBERNETES_VERSION=1.34
RUN GPU_CONFORMANCE_CACHE=/opt/cache /opt/harness/bin/gpu-conformance fetch \
        --kubernetes-version "$KUBERNETES_VERSION" \
    && chmod --recursive a+rwX /opt/cache

FROM ${BASE_IMAGE}
COPY --from=build /opt/harness /opt/harness
COPY --from=build /opt/cache /opt/cache
# Whichever user runs it unpacks images into the cache, and writes reports here.
RUN chmod a+rwx /opt/cache && install --directory --mode=777 /work
ENV GPU_CONFORMANCE_CACHE=/opt/cache HOME=/tmp PATH=/opt/harness/bin:$PATH
WORKDIR /work
USER 65534
ENTRYPOINT ["gpu-conformance"]
