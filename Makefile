# The front door. Each target installs what it lacks. See docs/development.md.

# The interpreter to build for, and where its environment and every build go.
PYTHON ?= python3
BUILD ?= build
# What `make test-all` takes from conda-forge. `system` is the distribution's own.
PYTHONS ?= 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15 system
# Pairs of releases of one Python. A build made on either must be right on the other.
PATCH_RELEASES ?= 3.12.0:3.12 3.13.0:3.13 3.14.0:3.14 3.14.0t:3.14t
MARKERS ?= not slow
VERSION_MARKERS ?= not once
# Those of them that run only the tests of what we read from the interpreter's memory.
BRIEF_PYTHONS ?=
PYTEST_ARGS ?=
# How many targets `make test-all` and CI run side by side.
JOBS ?= 2
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.c tests/fuzz/targets/*.py)))
SOAK_SECONDS ?= 600
FORKS ?= 2000
CPYTHON_TESTS ?=
# Where `make wheel` puts it.
DIST ?= dist
# The base image for `make test-shipping`. Without one, debootstrap makes it.
BASE ?=
BENCH_ARGS ?=
# The development build always has -Werror. A new compiler's warning must not stop `make run`.
WERROR ?= $(if $(filter test ci,$(MAKECMDGOALS)),true,false)
export WERROR

# The environments are installed uncompiled, since little of them is ever imported. Without a
# cache, every child of every test would compile that part again: two seconds, for FastAPI.
unexport PYTHONDONTWRITEBYTECODE

# ccache then runs no preprocessor of its own before it compiles a new file.
export CCACHE_DEPEND = 1

OUT := $(abspath $(BUILD))
VENV := $(OUT)/venv
# These two have the same flags, and lie equally deep in the tree for every interpreter. So ccache
# compiles a file once for all of them, or once for each version if it includes Python's headers.
DEV := $(OUT)/dev
WHEEL ?= $(OUT)/wheel
# Those that belong to one interpreter.
BUILDS := "$(WHEEL)" $(addprefix "$(OUT)"/,venv dev address thread fuzz)
IN_VENV := PATH="$(VENV)/bin:$$PATH"
PIP := $(IN_VENV) "$(VENV)/bin/python" -m pip --disable-pip-version-check --quiet
NEEDS := PYTHON="$(PYTHON)" bash .ci/needs.sh
SIDE_BY_SIDE := env MAKE="$(MAKE)" bash .ci/side-by-side.sh "$(OUT)/logs"
WITH_IDLE_TIME := env MAKE="$(MAKE)" bash .ci/with-idle-time.sh
HARNESS := PYTHONPATH=tests/integration:tests/soak "$(VENV)/bin/python"
conda = $(patsubst %,$(OUT)/python-%/conda/bin/python,$(filter-out system,$(1)))
PRINT_VERSION := import sys; print("%d.%d" % sys.version_info[:2] + sys.abiflags)
OWN_VERSION := $(shell "$(PYTHON)" -Sc '$(PRINT_VERSION)' 2>/dev/null)
# CI's `make test` has covered that version.
CI_PYTHONS := $(filter-out system $(OWN_VERSION),$(PYTHONS))
# The versions of the test dependencies that are known to pass. `make pin` writes them.
PINS := $(wildcard tests/pins/$(OWN_VERSION).txt)
# These have no wheel there, and their sources take minutes to build, or do not build.
WITHOUT_3.13t := fastapi gevent uvloop
WITHOUT_3.14t := gevent
# Only the tests marked `once` need the services.
TEST_GROUPS := $(VENV)/.group-test $(if $(findstring not once,$(MARKERS)),,$(VENV)/.group-services)
JOBS_WITH_NEEDS := build test tools cache node lint fuzz arm
NODE_MODULES := node_modules/.package-lock.json

# Directories too, since their times show a deletion.
SOURCES := $(shell find server ext web -name __pycache__ -prune -o -print) meson.build meson.options
C_FILES = $(shell find server ext tests -name '*.[ch]' -o -name '*.cpp')
SHELL_FILES = .ci/run $(shell find .ci packaging tests -name '*.sh')
# Each release of these has opinions of its own, so prefer the one that CI has.
llvm = $(shell command -v $(1)-14 || echo $(1))

.PHONY: help run install test test-unit test-integration test-web test-all lint format clean
.PHONY: test-slow test-versions test-cpython test-torch sanitize sanitize-address sanitize-thread
.PHONY: sanitize-forks fuzz soak dev-build address-build thread-build fuzz-build
.PHONY: ci ci-pythons ci-tests ci-builds
.PHONY: builds strain healthy costs test-web-slow $(addprefix needs-,$(JOBS_WITH_NEEDS))
.PHONY: test-environment test-memray test-their-suites heap-cycles bench-integrations
.PHONY: test-collector test-arm pin test-patch-releases wheel test-shipping bench bench-install downloads
.NOTPARALLEL:
.DELETE_ON_ERROR:

help:
	@echo 'make run           profile the demo, and print the address of its dashboard'
	@echo 'make install       build liveflame into $(BUILD)/venv'
	@echo 'make wheel         a wheel with its libraries bundled, in $(DIST)'
	@echo 'make test          test-unit (cmocka), test-integration (pytest), test-web (Playwright)'
	@echo 'make test-all      the integration tests, slow ones too, on $(PYTHONS)'
	@echo 'make test-patch-releases  builds on one patch release of a Python, run on another'
	@echo "make test-cpython  CPython's own tests, with the profiler and without"
	@echo "make test-torch    beside PyTorch's profiler, from conda-forge"
	@echo 'make test-arm      the C tests and the core integration tests on an emulated Arm machine'
	@echo 'make test-collector  pushes to a real OpenTelemetry Collector, built with Go'
	@echo 'make test-memray   heap estimates beside those of memray and tracemalloc'
	@echo "make test-their-suites  the test suites of three frameworks, with liveflame and without"
	@echo 'make test-shipping that wheel in a root without its libraries, and the Dockerfile'
	@echo 'make sanitize      the C tests under ASan, UBSan and TSan, and $(FORKS) forks under ASan'
	@echo 'make fuzz          every parser, for $(FUZZ_SECONDS) s each'
	@echo 'make soak          $(SOAK_SECONDS) s of threads, forks, generated code and clients'
	@echo 'make strain        as long, with --native at 1000 Hz, of all that can upset an unwinder'
	@echo 'make healthy       as long, of idle and busy services that must give no finding'
	@echo 'make costs         how much sampling slows computing, and task and greenlet switches'
	@echo 'make bench         liveflame beside other profilers; rewrites docs/performance.md'
	@echo 'make bench-integrations  times the hooks in each library'
	@echo 'make heap-cycles   turns heap sampling on and off a thousand times, under load'
	@echo 'make lint          every formatter, linter and type checker'
	@echo 'make format        rewrite the C and Python files in the house style'
	@echo 'make pin           record the versions of the test dependencies that are installed'
	@echo 'make clean         remove $(BUILD) and node_modules'

run: install
	@exec "$(VENV)/bin/liveflame" demo

install: $(VENV)/.liveflame

# The tests often wait, so they run side by side, once all that they share is there.
test: $(VENV)/.group-build | needs-test needs-cache
	@$(SIDE_BY_SIDE) 2 builds downloads
	@$(SIDE_BY_SIDE) 4 test-web $(addprefix test-integration-,a-f g-p q-z) test-unit

builds: install dev-build

downloads: $(TEST_GROUPS) $(NODE_MODULES)
	@$(NEEDS) browser >/dev/null

# Those in the files whose names begin with a range of letters.
test-integration-%:
	$(MAKE) test-integration PYTEST_ARGS="tests/integration/test_[$*]*.py $(PYTEST_ARGS)"

test-unit: dev-build
	$(IN_VENV) meson test -C "$(DEV)" --no-rebuild --verbose

test-environment: install $(TEST_GROUPS)

test-integration: test-environment | needs-test $(if $(findstring not,$(MARKERS)),,needs-tools)
	"$(VENV)/bin/python" -m pytest -o cache_dir="$(OUT)/pytest" -m "$(MARKERS)" $(PYTEST_ARGS)

test-web test-web-slow: install $(TEST_GROUPS) $(NODE_MODULES) | needs-test
	browser=$$($(NEEDS) browser) && CHROMIUM="$$browser" PYTHON="$(VENV)/bin/python" \
		npm run $(if $(filter %-slow,$@),test:slow,test)

test-slow:
	$(MAKE) test-integration MARKERS=slow

# CI runs them as two halves, side by side.
test-slow-%:
	$(MAKE) test-integration-$* MARKERS='slow and not alone'

test-all: test-versions
	$(MAKE) test-integration MARKERS=once
	$(MAKE) test-web-slow test-patch-releases

# What the targets share is made first, so that no two of them install it at once.
test-versions: $(call conda,$(PYTHONS)) | needs-build needs-test needs-cache
	@$(SIDE_BY_SIDE) $(JOBS) $(addprefix test-python-,$(PYTHONS))

# The tests often wait, so compilers and linters get the time that they leave. The sanitizers and
# fuzzers come last: they keep the cores busy, which would upset the tests of weights.
ci:
	@$(NEEDS) build test tools cache lint fuzz micromamba
	@$(WITH_IDLE_TIME) test ci-pythons
	@$(MAKE) --no-print-directory install $(VENV)/.atheris $(VENV)/.group-lint
	@$(WITH_IDLE_TIME) ci-tests ci-builds
	@$(SIDE_BY_SIDE) 3 fuzz sanitize-address sanitize-thread sanitize-forks

ci-pythons: $(call conda,$(CI_PYTHONS))
	@$(SIDE_BY_SIDE) 2 $(addprefix prepare-python-,$(CI_PYTHONS))

ci-tests:
	@$(SIDE_BY_SIDE) $(JOBS) test-slow-a-l test-slow-m-z test-web-slow \
		$(addprefix test-python-,$(CI_PYTHONS))

ci-builds:
	@$(SIDE_BY_SIDE) 1 lint address-build thread-build fuzz-build

READER_TESTS := $(patsubst %,tests/integration/test_%.py,blocks context_frames deadlocks exit findings fork \
	greenlets heap labels layouts native operations stacks task_crowds tasks threads true_lines)

on_python = BUILD="$(OUT)/python-$(1)" WHEEL="$(OUT)/python-$(1)-wheel" WERROR=true \
	MARKERS="$(VERSION_MARKERS)"

.PHONY: test-python-system
test-python-system:
	$(MAKE) test-integration $(call on_python,system) PYTHON=/usr/bin/python3

.PRECIOUS: $(OUT)/python-%/conda/bin/python
test-python-%: $(OUT)/python-%/conda/bin/python
	$(MAKE) test-integration $(call on_python,$*) PYTHON="$<" \
		$(if $(filter $*,$(BRIEF_PYTHONS)),PYTEST_ARGS="$(READER_TESTS)")

prepare-python-%: $(OUT)/python-%/conda/bin/python
	$(MAKE) test-environment $(call on_python,$*) PYTHON="$<"

$(OUT)/python-%/conda/bin/python:
	@$(NEEDS) micromamba
	micromamba create --yes --quiet --no-pyc --prefix "$(OUT)/python-$*/conda" \
		--override-channels --channel conda-forge "python$(if $(filter %t,$*),-freethreading)=$(*:t=)"

test-patch-releases: $(call conda,$(subst :, ,$(PATCH_RELEASES))) $(VENV)/.group-build \
		$(VENV)/.group-test | needs-build needs-cache
	BUILD="$(OUT)" PATCH_RELEASES="$(PATCH_RELEASES)" "$(VENV)/bin/python" -m pytest \
		-o cache_dir="$(OUT)/pytest" tests/integration/patch_releases.py $(PYTEST_ARGS)

test-torch: $(OUT)/torch/conda/bin/python
	$(MAKE) test-integration BUILD="$(OUT)/torch" PYTHON="$<" VENV_FLAGS=--system-site-packages \
		PYTEST_ARGS=tests/integration/beside_torch.py

$(OUT)/torch/conda/bin/python:
	@$(NEEDS) micromamba
	micromamba create --yes --quiet --prefix "$(OUT)/torch/conda" \
		--override-channels --channel conda-forge python=3.12 pytorch-cpu

ARM_TESTS := $(patsubst %,tests/integration/test_%.py,attach contention deadlocks fork heap stacks \
	tasks threads weights)
ARM_SIGNED_TESTS := tests/integration/test_native.py \
	tests/integration/test_heap.py::test_native_frames_end_at_the_caller_of_malloc \
	tests/integration/test_attach.py::test_options_arrive_and_a_second_attach_finds_the_first
ON_ARM := bash tests/arm/run.sh "$(OUT)/arm" "$(VENV)/.group-test" -m "$(MARKERS)"

# Pointer authentication is slow to emulate, so only the tests that unwind have it.
test-arm: $(VENV)/.group-build $(VENV)/.group-test | needs-cache needs-arm
	$(IN_VENV) $(ON_ARM) $(or $(PYTEST_ARGS),$(ARM_TESTS))
	$(if $(PYTEST_ARGS),,$(IN_VENV) CPU=max,pauth-impdef=on,sve=off SUITES=native $(ON_ARM) \
		$(ARM_SIGNED_TESTS))

test-collector: install $(TEST_GROUPS) | needs-tools
	$(MAKE) test-integration MARKERS= PYTEST_ARGS=tests/integration/beside_collector.py

test-memray: install $(VENV)/.group-test
	$(PIP) install --no-compile --prefer-binary djangorestframework hypothesis memray pandas
	"$(VENV)/bin/python" -m pytest -p no:memray tests/integration/beside_memray.py $(PYTEST_ARGS)

test-their-suites: install $(TEST_GROUPS)
	$(MAKE) test-integration MARKERS= PYTEST_ARGS='-s tests/integration/their_suites.py'

wheel: | needs-build
	PYTHON="$(PYTHON)" bash packaging/wheel.sh "$(OUT)/bundle" "$(DIST)"

test-shipping: install $(VENV)/.group-test | needs-test
	BASE="$(BASE)" "$(VENV)/bin/python" -m pytest -o cache_dir="$(OUT)/pytest" \
		tests/integration/shipped.py $(PYTEST_ARGS)

test-cpython: install
	"$(VENV)/bin/python" tests/cpython/compare.py "$(OUT)/cpython" $(CPYTHON_TESTS)

sanitize: sanitize-address sanitize-thread sanitize-forks

# The store's tests start no thread, and take minutes under TSan.
sanitize-address sanitize-thread: sanitize-%: %-build
	$(IN_VENV) meson test -C "$(OUT)/$*" --no-rebuild --print-errorlogs --timeout-multiplier 5 \
		$(if $(filter thread,$*),--no-suite store)

sanitize-forks: address-build $(VENV)/.group-test
	$(IN_VENV) meson install -C "$(OUT)/address" --no-rebuild --quiet
	$(HARNESS) tests/sanitize/forks.py "$(OUT)/address/site" \
		"$$($(CC) -print-file-name=libasan.so)" $(FORKS)

fuzz: fuzz-build install $(VENV)/.atheris
	$(IN_VENV) bash tests/fuzz/run.sh "$(OUT)/fuzz" $(FUZZ_SECONDS) $(FUZZ_TARGETS)

soak: install $(VENV)/.group-test
	$(HARNESS) tests/soak/soak.py $(SOAK_SECONDS)

heap-cycles: install $(VENV)/.group-test
	$(HARNESS) tests/soak/heap_cycles.py 1000

strain healthy: install $(TEST_GROUPS) | needs-test
	$(HARNESS) tests/soak/$@.py $(SOAK_SECONDS)

costs: install $(VENV)/.group-test
	"$(VENV)/bin/python" tests/bench/costs.py

# Every peer runs on 3.13, except the one that is part of 3.15.
BENCH := $(OUT)/bench
bench: bench-install
	browser=$$($(NEEDS) browser) && CHROMIUM="$$browser" PYTHONPATH=tests/integration \
		"$(BENCH)/3.15/venv/bin/python" tests/bench/bench.py "$(BENCH)" $(BENCH_ARGS)

bench-integrations: install $(TEST_GROUPS)
	$(HARNESS) tests/bench/integrations.py

bench-install: $(addprefix $(BENCH)/,3.13/venv/.peers 3.15/venv/.services glibc) $(NODE_MODULES) \
		| needs-test

$(BENCH)/%/venv/.liveflame: $(OUT)/python-%/conda/bin/python $(SOURCES)
	$(MAKE) install BUILD="$(BENCH)/$*" PYTHON="$<"

.PRECIOUS: $(BENCH)/%/venv/.liveflame
$(BENCH)/3.13/venv/.peers: tests/bench/peers.txt $(BENCH)/3.13/venv/.services
$(BENCH)/3.13/venv/.services $(BENCH)/3.15/venv/.services: \
		%/.services: tests/bench/services.txt | %/.liveflame
$(addprefix $(BENCH)/,3.13/venv/.peers 3.13/venv/.services 3.15/venv/.services):
	"$(@D)/bin/python" -m pip --disable-pip-version-check --quiet install --prefer-binary -r "$<"
	@touch "$@"

# Austin's wheel needs a newer one than Debian 12 has.
$(BENCH)/glibc:
	@$(NEEDS) micromamba
	micromamba create --yes --quiet --prefix "$@" --override-channels --channel conda-forge \
		"sysroot_linux-$$(uname -m | sed s/x86_//)>=2.39"

# clang-tidy is slow to start, so it gets several files at once. But its check of va_list works only
# on the first. The assertions in Python's headers tell it which pointers are not null.
TIDY_FILES = $(filter %.c,$(C_FILES))
lint: dev-build $(VENV)/.group-lint $(NODE_MODULES) | needs-lint
	@echo clang-format; $(call llvm,clang-format) --dry-run --Werror $(C_FILES)
	$(IN_VENV) ruff check --no-cache .
	$(IN_VENV) ruff format --no-cache --check .
	$(IN_VENV) mypy --cache-dir "$(OUT)/mypy"
	"$(VENV)/bin/python" tests/layers.py
	shellcheck $(SHELL_FILES)
	npm run lint
	npm run typecheck
	@echo clang-tidy; { grep -L va_ $(TIDY_FILES) | xargs -n 8; grep -l va_ $(TIDY_FILES); } | \
		xargs -L 1 -P "$$(nproc)" \
		$(call llvm,clang-tidy) --quiet -p "$(DEV)" --extra-arg=-fno-caret-diagnostics \
		--extra-arg=-UNDEBUG

format: $(VENV)/.group-lint | needs-lint
	@echo clang-format; $(call llvm,clang-format) -i $(C_FILES)
	$(IN_VENV) ruff check --no-cache --select I --fix .
	$(IN_VENV) ruff format --no-cache .

pin:
	for python in "$(VENV)"/bin/python "$(OUT)"/python-*/venv/bin/python; do \
		"$$python" -m pip freeze --exclude liveflame > "tests/pins/$$("$$python" -Sc '$(PRINT_VERSION)').txt"; \
	done

clean:
	rm -rf node_modules test-results $(BUILDS) \
		$(addprefix "$(OUT)"/,interpreter bundle pytest mypy python-* cpython torch arm logs)

$(addprefix needs-,$(JOBS_WITH_NEEDS)):
	@$(NEEDS) $(@:needs-%=%)

dev-build address-build thread-build fuzz-build: %-build: $(OUT)/%/build.ninja
	$(IN_VENV) meson compile -C "$(OUT)/$*"

$(DEV)/build.ninja: | $(VENV)/.group-build needs-test
	$(IN_VENV) meson setup "$(DEV)" -Dunit_tests=true -Dfuzzers=objects -Dwerror=true \
		-Ddebug=false -Db_ndebug=true

# With -g1 in place of -g: a sanitizer's report needs only the line numbers.
SANITIZED := -Ddebug=false -Doptimization=1

$(OUT)/address/build.ninja: | $(VENV)/.group-build needs-test
	$(IN_VENV) meson setup "$(@D)" $(SANITIZED) -Dunit_tests=true \
		-Db_sanitize=address,undefined -Dc_args='-g1 -fno-sanitize-recover=all' \
		-Dpython.platlibdir="$(@D)/site" -Dpython.purelibdir="$(@D)/site"

$(OUT)/thread/build.ninja: | $(VENV)/.group-build needs-test
	$(IN_VENV) meson setup "$(@D)" $(SANITIZED) -Dunit_tests=true -Dextension=false \
		-Db_sanitize=thread -Dc_args=-g1

$(OUT)/fuzz/build.ninja: | $(VENV)/.group-build needs-fuzz
	$(IN_VENV) CC=$(call llvm,clang) meson setup "$(@D)" -Dextension=false -Dfuzzers=programs \
		$(SANITIZED) -Db_sanitize=address,undefined -Db_lundef=false \
		-Dc_args='-g1 -fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

# Rewritten only when PYTHON names another interpreter. Then all that was built for the last goes.
$(OUT)/interpreter: needs-build
	@mkdir -p "$(OUT)"
	@now=$$("$(PYTHON)" -c 'import sys; print(sys.base_prefix, sys.version)') && \
		if [ "$$now" != "$$(cat "$@" 2>/dev/null)" ]; then \
			rm -rf $(BUILDS) && echo "$$now" > "$@"; \
		fi

$(VENV)/.ready: $(OUT)/interpreter
	"$(PYTHON)" -m venv $(VENV_FLAGS) "$(VENV)"
	$(PIP) install --no-compile 'pip>=24.1' dependency-groups
	@touch "$@"

# No pip that runs on 3.8 has --group.
$(addprefix $(VENV)/.group-,build test services lint): $(VENV)/.group-%: $(VENV)/.ready pyproject.toml \
		$(PINS)
	"$(VENV)/bin/python" -m dependency_groups $* > "$@.new"
	@$(foreach name,$(WITHOUT_$(OWN_VERSION)),sed -i '/^$(name)\b/d' "$@.new";)
	$(PIP) install --no-compile --prefer-binary --requirement "$@.new" $(PINS:%=--constraint %)
	@mv "$@.new" "$@"

$(VENV)/.atheris: $(VENV)/.ready
	$(PIP) install atheris $(PINS:%=--constraint %)
	@touch "$@"

# The stamp has the time of the start, so that an edit during the build is not lost.
$(VENV)/.liveflame: $(VENV)/.group-build $(SOURCES)
	@touch "$@.new"
	$(PIP) install --no-build-isolation --no-deps --force-reinstall . \
		-Cbuild-dir="$(WHEEL)" -Csetup-args=-Dwerror=$(WERROR)
	@mv "$@.new" "$@"

$(NODE_MODULES): package.json package-lock.json | needs-node
	npm ci --no-audit --no-fund
	@touch "$@"
