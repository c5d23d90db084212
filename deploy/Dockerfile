# From the top of the repository: docker build -f deploy/Dockerfile -t flyball .
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make deb

FROM debian:12-slim
COPY --from=build /src/build/flyball_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /tmp/flyball_*.deb \
    && rm -rf /tmp/flyball_*.deb /var/lib/apt/lists/* \
    && useradd --system flyball \
    && install -d -m 700 -o flyball /var/lib/flyball
USER flyball
WORKDIR /var/lib/flyball
VOLUME /var/lib/flyball
EXPOSE 8080
# It listens beyond loopback, so it starts only with FLYBALL_TOKEN or --token-file.
ENTRYPOINT ["flyballd"]
CMD ["--listen", "0.0.0.0:8080"]
