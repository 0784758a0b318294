# What a developer runs. docs/internals/development.md describes each task.

.PHONY: demo test soak bench bench-report sandbox lint format sanitize test-assert dist deb \
  test-packages build-tools test-tools client-tools format-tools

demo: build-tools
	@scripts/sandbox psql -Xq <examples/demo.sql 2>&1

test sanitize test-assert: client-tools
test soak: test-tools
	@scripts/with-stage node test/lib/run.mjs $@

bench: test-tools
	@scripts/with-stage node test/bench/run.mjs

bench-report:
	@node test/bench/render.mjs

sandbox: build-tools
	@scripts/sandbox

lint: build-tools format-tools
	@scripts/need drivers clang-tidy:clang-tidy shellcheck:shellcheck mypy:mypy
	@scripts/lint

format: format-tools
	@scripts/lint --fix

sanitize: test-tools
	@scripts/sanitize scripts/with-stage node test/lib/run.mjs test

ASSERT_SERVER ?= $(CURDIR)/build/assert-server
$(ASSERT_SERVER)/bin/postgres:
	@scripts/build-assert-server $(ASSERT_SERVER)

test-assert: test-tools $(ASSERT_SERVER)/bin/postgres
	@PG_CONFIG=$(ASSERT_SERVER)/bin/pg_config scripts/with-stage node test/lib/run.mjs assert

dist:
	@scripts/dist $(EXTVERSION)

deb: dist
	@scripts/need build dh:debhelper dh_pgxs_test:postgresql-server-dev-all \
	  /usr/share/build-essential/list:build-essential
	@scripts/deb build/dist/journal-$(EXTVERSION).tar.gz

test-packages: test-tools deb
	@scripts/with-stage node test/lib/run.mjs packages

build-tools:
	@scripts/need build

test-tools:
	@scripts/need build test
	@scripts/npm-install test

client-tools: test-tools
	@scripts/need drivers orms clients neighbours monitoring
	@scripts/npm-install examples/typescript
	@scripts/npm-install test/clients/drizzle

format-tools:
	@scripts/need clang-format:clang-format black:black git:git node:nodejs npm:npm
	@scripts/npm-install scripts
