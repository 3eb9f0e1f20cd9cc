# Short cuts around CMake. Each target installs what it needs; see scripts/setup.

JOBS ?= $(shell nproc)
export WHYLATE_TOOLS ?= $(CURDIR)/.tools
export WHYLATE_TRACE_PROCESSOR ?= $(WHYLATE_TOOLS)/trace-processor
export PATH := $(WHYLATE_TOOLS)/python/bin:$(PATH)

# $(call build,DIRECTORY,OPTIONS,TARGETS)
build = cmake -S . -B $(1) $(2) >/dev/null && cmake --build $(1) -j $(JOBS) $(3) >$(1)/build.log \
        || { tail -n 60 $(1)/build.log; exit 1; }
CHECKED = -G Ninja -DWHYLATE_TESTS=ON -DWHYLATE_WERROR=ON
CLANG = -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
SANITIZERS = address,undefined
SANITIZED = $(CHECKED) $(CLANG) -DWHYLATE_SANITIZE=$(SANITIZERS) -DWHYLATE_FUZZ=ON
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir

.PHONY: all setup demo test lint unit packages sanitized threaded aarch64 fuzz bench clean
.NOTPARALLEL:

all: setup
	@echo "Building in build/ ..."
	@$(call build,build,)

setup:
	@scripts/setup build

demo: all
	build/bin/whylate record --force -o build/demo -- \
	    build/examples/slot_pipeline --seconds 2 --stall send:1501:20
	build/bin/whylate explain build/demo

# The linters run in the time that the tests leave idle.
test:
	@scripts/setup test
	@nice -n 19 $(MAKE) --no-print-directory lint & linting=$$!; \
	$(MAKE) --no-print-directory unit packages sanitized threaded aarch64; status=$$?; \
	wait $$linting && exit $$status

unit:
	@scripts/setup test
	$(call build,build-test,$(CHECKED))
	$(CTEST) build-test
	WHYLATE_BUILD=build-test pytest -q -n $(JOBS)

packages:
	@scripts/setup test
	$(call build,build-test,$(CHECKED))
	scripts/test-packages build-test

lint:
	@scripts/setup test
	scripts/lint $(JOBS)

sanitized:
	@scripts/setup test
	$(call build,build-asan,$(SANITIZED) -DWHYLATE_FUZZ_SECONDS=1)
	$(CTEST) build-asan
	WHYLATE_BUILD=build-asan pytest -q -n $(JOBS) -m 'sanitized and not large'

threaded:
	@scripts/setup test
	$(call build,build-tsan,$(CHECKED) $(CLANG) -DWHYLATE_SANITIZE=thread,--target unit-tests)
	$(CTEST) build-tsan

aarch64:
	@scripts/setup test
	scripts/test-aarch64 $(JOBS)

# Every fuzz target for ten minutes. What they find is left in build-asan/parts/tests/.
FUZZ_SECONDS ?= 600
fuzz:
	@scripts/setup test
	$(call build,build-asan,$(SANITIZED) -DWHYLATE_FUZZ_SECONDS=$(FUZZ_SECONDS))
	$(CTEST) build-asan -R '^fuzz'

# `make bench ONLY=record`, or ONLY='nr sim', runs those directories of bench/. What each prints is
# kept in build-bench/results/, and one that fails does not stop the others.
ONLY ?= $(patsubst bench/%/run.py,%,$(wildcard bench/*/run.py))
bench: SHELL = /bin/bash
bench:
	@scripts/setup bench
	$(call build,build-bench,-G Ninja -DWHYLATE_BENCH=ON)
	@mkdir -p build-bench/results; set -o pipefail; failed=; for name in $(ONLY); do \
	    printf '\n== %s\n' $$name; SECONDS=0; \
	    python -u bench/$$name/run.py build-bench | tee build-bench/results/$$name.txt \
	        || failed+=" $$name"; \
	    echo "($$SECONDS s)"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

clean:
	rm -rf build build-test build-asan build-tsan build-aarch64 build-bench build-lint
