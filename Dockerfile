# The builder needs Go, a shell and CA roots.
ARG BUILDER=golang:1.26

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# imageConfig gives the binary the image's defaults: it binds 0.0.0.0, and reads that file if it exists.
RUN mkdir -p /out/data && CGO_ENABLED=0 go build -trimpath \
    -ldflags "-s -w -X main.imageConfig=/etc/pontoon/pontoon.yaml" -o /out/pontoon ./cmd/pontoon

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/pontoon /usr/local/bin/pontoon
COPY --from=build --chown=65532:65532 /out/data /data
ENV PATH=/usr/local/bin
USER 65532:65532
# The default data directory, ./data, is then the volume.
WORKDIR /
VOLUME /data
# MQTT, STOMP and the admin port.
EXPOSE 1883 61613 8161
HEALTHCHECK --interval=10s --timeout=6s --start-period=10s CMD ["/usr/local/bin/pontoon", "health"]
ENTRYPOINT ["/usr/local/bin/pontoon"]
CMD ["serve"]
