# A layer of Debian's packages: git and make, or a language's toolchain.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

ARG PACKAGES
ARG AFTERWARDS=true
# Slim images lack the folder for manual pages, without which Java's packages don't install.
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && sh -c "${AFTERWARDS}"
