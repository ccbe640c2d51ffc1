# From the repository's root:
#   docker build -f deploy/Dockerfile --target server -t agentconsole .
#   docker build -f deploy/Dockerfile --target daemon -t agentconsole-daemon .

FROM node:24-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS python
ENV PATH=/opt/agentconsole/bin:$PATH \
    PYTHONUNBUFFERED=1

FROM python AS python-and-node
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx

FROM python-and-node AS build
WORKDIR /source
COPY . .
# Building fetches the screen viewer with npm, and only warns if it cannot.
RUN python -m venv /opt/agentconsole \
    && /opt/agentconsole/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && test -f static/novnc/core/rfb.js

FROM python-and-node AS daemon
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates curl git openssh-client procps ripgrep tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home agentconsole \
    && install -d -o agentconsole -g agentconsole -m 700 /data
COPY --from=build /opt/agentconsole /opt/agentconsole
# Which runtimes to install, separated by spaces. With none named, all are.
ARG RUNTIMES=""
RUN python -m daemon.install /opt/runtimes $RUNTIMES \
    && chmod -R a+rX /opt/runtimes \
    && rm -rf /root/.npm
ENV PATH=/opt/runtimes/node_modules/.bin:$PATH \
    AGENTCONSOLE_DATA=/data
USER 10001:10001
WORKDIR /home/agentconsole
VOLUME /data
# Agents leave orphans behind, and tini reaps them.
ENTRYPOINT ["tini", "--", "agentconsole"]
CMD ["daemon"]

# Last, so that it is what a build with no target gives. The worker runs from it too.
FROM python AS server
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data --no-create-home agentconsole \
    && install -d -o agentconsole -g agentconsole -m 700 /data /files
COPY --from=build /opt/agentconsole /opt/agentconsole
ENV AGENTCONSOLE_DATA=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, 4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "agentconsole"]
CMD ["serve", "--host", "0.0.0.0", "--no-daemon"]
