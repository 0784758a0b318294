# What a developer runs. docs/development.md describes each task.

.PHONY: test soak bench bench-report sandbox test-tools

test soak: test-tools
	@scripts/with-stage node test/lib/run.mjs $@

bench: test-tools
	@scripts/with-stage node test/bench/run.mjs

bench-report:
	@node test/bench/render.mjs

sandbox:
	@scripts/need build
	@scripts/sandbox

test-tools:
	@scripts/need build test
	@scripts/npm-install test
