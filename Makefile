# A thin front for CMake and Ninja.
BUILD ?= build
OPTIONS ?=
PYTHON ?= python3

.PHONY: all run test test-programs test-units compat bench lint format clean

all:
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja $(OPTIONS)
	@ninja -C $(BUILD)

run:
	@scripts/setup build
	@$(MAKE) --no-print-directory all
	@$(BUILD)/bin/cloister $(or $(APP),"$$(examples/plugin-host/build $(BUILD)/bin/Cloister.dll)")

test:
	@scripts/setup build test
	@$(MAKE) --no-print-directory test-units test-programs BUILD=build-checked OPTIONS=-DCLOISTER_CHECKED=ON

test-units: all
	@cmake $(BUILD) >/dev/null
	@ninja -C $(BUILD) unit-tests
	@DOTNET_ROOT="$$(scripts/find-dotnet)" ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

test-programs: all
	@CLOISTER=$(BUILD)/bin/cloister $(PYTHON) -m unittest discover --start-directory tests/harness

compat:
	@scripts/setup build test compat
	@$(MAKE) --no-print-directory all
	@CLOISTER=$(BUILD)/bin/cloister $(PYTHON) -m unittest discover --start-directory tests/harness --pattern compat_test.py

bench:
	@scripts/setup build bench
	@$(MAKE) --no-print-directory all
	@CLOISTER=$(BUILD)/bin/cloister $(PYTHON) bench/run.py $(WORKLOADS)

lint:
	@scripts/setup build test lint
	@$(MAKE) --no-print-directory all BUILD=build OPTIONS=
	@scripts/lint

format:
	@scripts/lint --fix

clean:
	rm -rf build build-*/
