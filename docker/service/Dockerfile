# The service. Build it from the project's folder: docker build -f docker/service/Dockerfile -t metaconductor .
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS build
# Add `,local` for the embedded model, or `,otel` for tracing.
ARG EXTRAS=serve,postgres,s3,kubernetes
# Where builds have no network, set this to 1 after: pip download -d docker/service/wheels ".[$EXTRAS]" hatchling
ARG PIP_NO_INDEX=0
ENV PIP_FIND_LINKS=/source/docker/service/wheels
COPY . /source
# The base's pip fills the environment, as Debian's Python can't give it one of its own.
RUN python3 -m venv --without-pip /opt/metaconductor \
    && python3 -m pip wheel --no-cache-dir --disable-pip-version-check --no-deps --wheel-dir /wheel /source \
    && python3 -m pip --python /opt/metaconductor/bin/python install --no-cache-dir --no-compile \
        --disable-pip-version-check "$(echo /wheel/*.whl)[${EXTRAS}]" \
    && { python3 -m compileall -qq -j 0 --invalidation-mode unchecked-hash /opt/metaconductor/lib || true; }

FROM ${BASE_IMAGE}
COPY --from=build /opt/metaconductor /opt/metaconductor
RUN useradd --uid 10001 --home-dir /data --no-create-home conductor && install -d -o conductor -m 700 /data /files
ENV PATH=/opt/metaconductor/bin:$PATH \
    CONDUCTOR_HOME=/data \
    CONDUCTOR_SANDBOX=docker \
    CONDUCTOR_SERVICE__HOST=0.0.0.0 \
    CONDUCTOR_SERVICE__PORT=8000
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The first start builds the sandbox image.
HEALTHCHECK --start-period=5m CMD ["python3", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CONDUCTOR_SERVICE__PORT']), timeout=5); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["conductor"]
CMD ["serve"]
