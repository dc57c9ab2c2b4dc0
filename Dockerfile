FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN pip install --no-cache-dir --constraint requirements.txt uv
COPY . .
RUN uv venv /opt/bobbin \
    && uv pip install --no-cache --compile-bytecode --python /opt/bobbin \
        --constraint requirements.txt .

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 bobbin && install -d -o bobbin /data
COPY --from=build /opt/bobbin /opt/bobbin
ENV PATH=/opt/bobbin/bin:$PATH BOBBIN_HOME=/data PORT=3000
USER 10001
WORKDIR /home/bobbin
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=5); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
# A container's disk is thrown away, and an embedded Postgres would go with it.
CMD ["bobbin", "serve", "--no-embedded"]
