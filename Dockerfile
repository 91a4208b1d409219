# Any image with python3 (3.11 or later) and its venv module will do.
ARG BASE=docker.io/library/python:3.11-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/podtailor
COPY . /source
# pip also compiles the bytecode, which a read-only root could not cache later.
RUN /opt/podtailor/bin/pip install --only-binary :all: --constraint /source/constraints.txt /source \
    && /opt/podtailor/bin/pip uninstall --yes pip setuptools
# The client library's asyncio twin is a third of all that was installed, and nothing imports it.
RUN rm -r /opt/podtailor/lib/python3*/site-packages/kubernetes/aio \
    && /opt/podtailor/bin/python -c "import kubernetes.config, kubernetes.client.rest"

FROM ${BASE}
LABEL org.opencontainers.image.title="Podtailor" \
      org.opencontainers.image.description="Keeps Kubernetes pods the right size" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/podtailor /opt/podtailor
ENV PATH=/opt/podtailor/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
# Python runs one thread at a time, so glibc's heap for each thread would only hold freed memory.
ENV MALLOC_ARENA_MAX=1
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["podtailor"]
CMD ["--help"]
