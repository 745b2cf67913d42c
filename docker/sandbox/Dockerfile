# The image that code runs in. metaconductor builds it on first use, and once more on top of itself for extra packages.
# The worker is not in it: each container is sent the worker's code, so any image with python3 can serve.
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

# The context holds requirements.txt and, where builds have no network, the wheels for it.
ARG PIP_NO_INDEX=0
COPY . /opt/packages/

# The root is read-only at run time, so missing or stale bytecode would be compiled anew by every job.
# Some packages ship files that are not meant to compile, so compileall's status is ignored.
RUN PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore python3 -m pip install \
        --no-cache-dir --no-compile --disable-pip-version-check \
        --find-links /opt/packages --requirement /opt/packages/requirements.txt \
    && { python3 -m compileall -qq -j 0 -x '/tests?/' \
        $(python3 -c 'import sys; print(*filter(None, sys.path))') || true; }

CMD ["python3"]
