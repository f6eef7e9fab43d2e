# A thin front for CMake and Ninja.
BUILD ?= build
OPTIONS ?=
PREFIX ?= /usr/local
PYTHON ?= python3

.PHONY: all run install package test test-modes test-packages test-programs test-units compat fuzz soak bench lint format clean

all:
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja $(OPTIONS)
	@ninja -C $(BUILD)

run:
	@scripts/setup build
	@$(MAKE) --no-print-directory all
	@$(BUILD)/bin/cloister $(or $(APP),"$$(examples/plugin-host/build $(BUILD)/bin/Cloister.dll)")

install:
	@scripts/setup build
	@$(MAKE) --no-print-directory all
	@DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"

package:
	@scripts/setup build package
	@$(MAKE) --no-print-directory all
	@cpack --config $(BUILD)/CPackConfig.cmake

test-packages: package
	@scripts/setup test
	@CLOISTER=$(BUILD)/bin/cloister $(PYTHON) -m unittest discover --start-directory tests/harness --pattern package_test.py

test:
	@scripts/setup build test
	@$(MAKE) --no-print-directory test-units test-programs BUILD=build-checked OPTIONS=-DCLOISTER_CHECKED=ON

# Each mode has a build of its own, because the framework's image is made in that mode too.
SETTINGS_top = CLOISTER_TIER=top
SETTINGS_stress = CLOISTER_GC_STRESS=499
SETTINGS_no-avx2 = DOTNET_EnableAVX2=0
test-modes: $(addprefix test-mode-,$(or $(MODES),no-avx2 stress top))

test-mode-%:
	$(if $(SETTINGS_$*),,$(error There is no mode '$*': choose from top, stress and no-avx2))
	@scripts/setup build test
	@$(SETTINGS_$*) TEST_PATIENCE=40 $(MAKE) --no-print-directory test-programs BUILD=build-$* OPTIONS=-DCLOISTER_CHECKED=ON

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

fuzz:
	@scripts/setup build test fuzz
	@cmake -S . -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DCLOISTER_FUZZ=ON -DCLOISTER_CHECKED=ON -DCLOISTER_SANITIZE=address,undefined >/dev/null
	@ninja -C build-fuzz fuzzers
	@$(PYTHON) tests/harness/fuzz.py build-fuzz $(or $(DURATION),60) $(TARGETS)

soak:
	@scripts/setup build test
	@$(MAKE) --no-print-directory all
	@SOAK_SECONDS=$(or $(DURATION),600) CLOISTER=$(BUILD)/bin/cloister $(PYTHON) -m unittest discover --start-directory tests/harness -k Soak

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
