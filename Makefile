# The race detector needs cgo and a C compiler. Without them the tests run plain, except in CI.
RACE ?= $(if $(CI),-race,$(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race))
FUZZTIME ?= 30s
DOCKER ?= docker
COMPARE ?=
RUN ?= .
ROUNDS ?= 10
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION ?=

.PHONY: build dist schema test test-cluster cluster-faults lint fuzz bench compare image

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/pontoon

# An archive for each of PLATFORMS, and SHA256SUMS, in dist/. VERSION replaces the commit's tag.
dist:
	CGO_ENABLED=0 go run -trimpath ./internal/dist -version '$(VERSION)' $(PLATFORMS)

schema:
	go run ./cmd/pontoon schema > configs/pontoon.schema.json

test:
	go test -count=1 -timeout 20m $(RACE) ./...

# The end-to-end tests, with three gateways on three NATS servers in place of each lone gateway. RUN picks some.
test-cluster:
	go test -count=1 -timeout 60m $(RACE) ./e2e -run '$(RUN)' -cluster -cluster.lease 5s -parallel 4

# Every fault of a cluster, ROUNDS times, under load and with the default lease. The partitions need root and nftables.
cluster-faults:
	go test -count=1 -timeout 0 -v ./e2e -run '^TestClusterFaults' -faults.rounds $(ROUNDS) -cluster.lease 5s

# The Node client of the tests is checked once `npm ci` has been run in e2e/js, and always in CI.
lint:
	go vet ./...
	golangci-lint run
	$(if $(CI)$(wildcard e2e/js/node_modules),cd e2e/js && node_modules/.bin/tsc --noEmit)

# Go fuzzes one target at a time.
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$file); do \
			echo "$$target in $$file"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$(dirname $$file); \
		done; \
	done

bench:
	go test -run '^$$' -bench . -benchmem ./...

# Measures against other servers, and rewrites the figures in docs/performance.md. COMPARE holds further flags.
compare:
	go run ./e2e/compare -write $(COMPARE)

image:
	$(DOCKER) build -t pontoon .
