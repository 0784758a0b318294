# What a developer runs. docs/development.md describes each task.

.PHONY: demo test soak bench bench-report sandbox lint format sanitize test-assert dist deb \
  test-packages build-tools test-tools format-tools

demo: build-tools
	@scripts/sandbox psql -Xq <examples/demo.sql 2>&1

test soak: test-tools
	@scripts/with-stage node test/lib/run.mjs $@

bench: test-tools
	@scripts/with-stage node test/bench/run.mjs

bench-report:
	@node test/bench/render.mjs

sandbox: build-tools
	@scripts/sandbox

lint: build-tools format-tools
	@scripts/need clang-tidy:clang-tidy shellcheck:shellcheck
	@scripts/lint

format: format-tools
	@scripts/lint --fix

build-tools:
	@scripts/need build

test-tools:
	@scripts/need build test
	@scripts/npm-install test

format-tools:
	@scripts/need clang-format:clang-format git:git node:nodejs npm:npm
	@scripts/npm-install scripts
