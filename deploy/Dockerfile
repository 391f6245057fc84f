# From the repository's root: docker build -f deploy/Dockerfile -t torc .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE* ./
COPY torc torc
COPY workers workers
RUN python -m venv /opt/torc && /opt/torc/bin/pip install --no-cache-dir ".[workers]"

FROM python:3.12-slim
RUN groupadd --gid 10001 torc \
    && useradd --uid 10001 --gid torc --create-home torc \
    && install -d -o torc -g torc /work
COPY --from=build /opt/torc /opt/torc
ENV PATH=/opt/torc/bin:$PATH
USER 10001:10001
WORKDIR /work
HEALTHCHECK --interval=15s --timeout=10s CMD ["torc", "ping"]
CMD ["torc", "run", "--persistent", "--workdir", "."]
