# The front door. Each target installs what it lacks. See docs/development.md.

# The interpreter to build for, and where its environment and every build go.
PYTHON ?= python3
BUILD ?= build
# What `make test-all` takes from conda-forge.
PYTHONS ?= 3.11 3.12 3.13 3.14
MARKERS ?= not slow
PYTEST_ARGS ?=
# The development build always has -Werror. A new compiler's warning must not stop `make run`.
WERROR ?= false

OUT := $(abspath $(BUILD))
VENV := $(OUT)/venv
DEV := $(OUT)/dev
IN_VENV := PATH="$(VENV)/bin:$$PATH"
PIP := $(IN_VENV) "$(VENV)/bin/python" -m pip --disable-pip-version-check --quiet
NEEDS := PYTHON="$(PYTHON)" bash .ci/needs.sh
NODE_MODULES := node_modules/.package-lock.json

# Directories too, since their times show a deletion.
SOURCES := $(shell find server ext web -name __pycache__ -prune -o -print) meson.build meson.options
C_FILES = $(shell find server ext tests -name '*.[ch]')
SHELL_FILES = .ci/run $(shell find .ci tests -name '*.sh')
# Each release of these has opinions of its own, so prefer the one that CI has.
llvm = $(shell command -v $(1)-14 || echo $(1))

.PHONY: help run install test test-unit test-integration test-web test-all lint format clean
.PHONY: dev-build needs-build needs-test needs-node needs-lint
.NOTPARALLEL:
.DELETE_ON_ERROR:

help:
	@echo 'make run       profile the demo, and print the address of its dashboard'
	@echo 'make install   build liveflame into $(BUILD)/venv'
	@echo 'make test      test-unit (cmocka), test-integration (pytest) and test-web (Playwright)'
	@echo 'make test-all  the integration tests, slow ones too, on Python $(PYTHONS)'
	@echo 'make lint      every formatter, linter and type checker'
	@echo 'make format    rewrite the C and Python files in the house style'
	@echo 'make clean     remove $(BUILD) and node_modules'

run: install
	@exec "$(VENV)/bin/liveflame" demo

install: $(VENV)/.liveflame

test: test-unit test-integration test-web

test-unit: dev-build
	$(IN_VENV) meson test -C "$(DEV)" --no-rebuild --verbose

test-integration: install $(VENV)/.group-test | needs-test
	"$(VENV)/bin/python" -m pytest -o cache_dir="$(OUT)/pytest" -m "$(MARKERS)" $(PYTEST_ARGS)

test-web: install $(VENV)/.group-test $(NODE_MODULES) | needs-test
	browser=$$($(NEEDS) browser) && CHROMIUM="$$browser" PYTHON="$(VENV)/bin/python" npm test

test-all: $(addprefix test-python-,$(PYTHONS))

.PRECIOUS: $(OUT)/python-%/conda/bin/python
test-python-%: $(OUT)/python-%/conda/bin/python
	$(MAKE) test-integration PYTHON="$<" BUILD="$(OUT)/python-$*" WERROR=true \
		MARKERS="$(if $(filter $*,$(firstword $(PYTHONS))),,not once)"

$(OUT)/python-%/conda/bin/python:
	@$(NEEDS) micromamba
	micromamba create --yes --quiet --prefix "$(OUT)/python-$*/conda" \
		--override-channels --channel conda-forge "python=$*"

lint: dev-build $(VENV)/.group-lint $(NODE_MODULES) | needs-lint
	@echo clang-format; $(call llvm,clang-format) --dry-run --Werror $(C_FILES)
	$(IN_VENV) ruff check --no-cache .
	$(IN_VENV) ruff format --no-cache --check .
	$(IN_VENV) mypy --cache-dir "$(OUT)/mypy"
	shellcheck $(SHELL_FILES)
	npm run lint
	npm run typecheck
	@echo clang-tidy; printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -n 1 -P "$$(nproc)" \
		$(call llvm,clang-tidy) --quiet -p "$(DEV)" --extra-arg=-fno-caret-diagnostics

format: $(VENV)/.group-lint | needs-lint
	@echo clang-format; $(call llvm,clang-format) -i $(C_FILES)
	$(IN_VENV) ruff check --no-cache --select I --fix .
	$(IN_VENV) ruff format --no-cache .

clean:
	rm -rf "$(VENV)" "$(DEV)" node_modules tests/web/test-results \
		$(addprefix "$(OUT)"/,interpreter wheel pytest mypy python-*)

needs-build needs-test needs-node needs-lint:
	@$(NEEDS) $(@:needs-%=%)

dev-build: $(DEV)/build.ninja
	$(IN_VENV) meson compile -C "$(DEV)"

$(DEV)/build.ninja: | $(VENV)/.group-build needs-test
	$(IN_VENV) meson setup "$(DEV)" -Dunit_tests=true -Dwerror=true

# Rewritten only when PYTHON names another interpreter. Then all that was built for the last goes.
$(OUT)/interpreter: needs-build
	@mkdir -p "$(OUT)"
	@now=$$("$(PYTHON)" -c 'import sys; print(sys.base_prefix, sys.version)') && \
		if [ "$$now" != "$$(cat "$@" 2>/dev/null)" ]; then \
			rm -rf "$(VENV)" "$(DEV)" "$(OUT)/wheel" && echo "$$now" > "$@"; \
		fi

$(VENV)/.made: $(OUT)/interpreter
	"$(PYTHON)" -m venv "$(VENV)"
	$(PIP) install 'pip>=25.1'
	@touch "$@"

$(addprefix $(VENV)/.group-,build test lint): $(VENV)/.group-%: $(VENV)/.made pyproject.toml
	$(PIP) install --group $*
	@touch "$@"

# The stamp has the time of the start, so that an edit during the build is not lost.
$(VENV)/.liveflame: $(VENV)/.group-build $(SOURCES)
	@touch "$@.new"
	$(PIP) install --no-build-isolation --no-deps --force-reinstall . \
		-Cbuild-dir="$(OUT)/wheel" -Csetup-args=-Dwerror=$(WERROR)
	@mv "$@.new" "$@"

$(NODE_MODULES): package.json package-lock.json | needs-node
	npm ci --no-audit --no-fund
	@touch "$@"
