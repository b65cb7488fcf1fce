# From the repository's root: docker build -f deploy/Dockerfile -t fourfold:0.2.0 .
FROM python:3.11-slim-trixie AS build
ENV HF_HOME=/opt/models PATH=/opt/fourfold/bin:$PATH
WORKDIR /source
COPY . .
RUN python -m venv /opt/fourfold \
    && pip install --no-cache-dir --constraint constraints.txt . \
    && fourfold fetch \
    && chmod -R a+rX /opt/models

FROM python:3.11-slim-trixie
COPY --from=build /opt/fourfold /opt/fourfold
COPY --from=build /opt/models /opt/models
RUN useradd --uid 10001 --no-create-home --home-dir /data fourfold && install -d -o fourfold /data
# The gateway refuses this host unless FOURFOLD_API_KEYS is set.
ENV PATH=/opt/fourfold/bin:$PATH \
    HF_HOME=/opt/models \
    HF_HUB_OFFLINE=1 \
    FOURFOLD_DATA=/data \
    FOURFOLD_HOST=0.0.0.0
USER 10001
WORKDIR /data
EXPOSE 8400
ENTRYPOINT ["fourfold"]
CMD ["--help"]
