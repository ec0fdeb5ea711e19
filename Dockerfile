# Builds for linux/amd64 and linux/arm64 from wheels alone, so it needs no compiler.
FROM python:3.13-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY zonecast zonecast
RUN python -m venv --without-pip /opt/zonecast \
    && pip --python /opt/zonecast install --no-cache-dir --only-binary :all: .

FROM python:3.13-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/zonecast --no-create-home --shell /usr/sbin/nologin zonecast \
    && install --directory --owner zonecast --mode 700 /var/lib/zonecast
COPY --from=build /opt/zonecast /opt/zonecast
ENV PATH=/opt/zonecast/bin:$PATH \
    ZONECAST_SITE__STATE_DIR=/var/lib/zonecast
USER 10001
WORKDIR /etc/zonecast
VOLUME /var/lib/zonecast
EXPOSE 9464
HEALTHCHECK --interval=60s --timeout=15s --start-period=120s \
    CMD ["python", "-c", "import http.client, sys; daemon = http.client.HTTPConnection('127.0.0.1', 9464); daemon.request('GET', '/healthz'); sys.exit(daemon.getresponse().status != 200)"]
ENTRYPOINT ["zonecast"]
CMD ["run"]
