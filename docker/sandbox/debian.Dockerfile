# A layer of Debian's packages: git and make, or a language's toolchain.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}

# Of a|b, the first is taken if this release has it.
ARG PACKAGES
ARG AFTERWARDS=true
# Slim images lack the folder for manual pages, without which Java's packages don't install.
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(for each in ${PACKAGES}; do \
        apt-cache show "${each%%|*}" 2>/dev/null | grep -q . && echo "${each%%|*}" || echo "${each##*|}"; done) \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && sh -c "${AFTERWARDS}"
