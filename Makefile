# make          build/flyballd and build/flyball
# make demo     from an example log to a certified controller
# make run      serve on 127.0.0.1:8080
# make test     unit tests, then tests through a real daemon
# make lint     formatting, static analysis and include direction
# make bench    time against peers; ONLY=name picks suites, and WRITE=1 updates docs/benchmarks.md
# make fuzz     libFuzzer on each reader of untrusted input, for FUZZ_SECONDS each
# make docs     rewrite docs/reference.md from the field tables
# make install  into PREFIX (/usr/local), under DESTDIR
# make deb      build/flyball_VERSION_ARCH.deb
#
# SANITIZE=address or SANITIZE=thread builds and tests under that sanitizer, in a folder of its own.

VERSION := 0.1.0
BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
PYTHON ?= /usr/bin/python3
JOBS := $(shell nproc)
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),-j$(JOBS)) --no-print-directory
export PYTHONDONTWRITEBYTECODE := 1

ENGINE_PACKAGES := openblas lapacke
API_PACKAGES := jansson nettle
SERVER_PACKAGES := libmicrohttpd sqlite3 gnutls
CLIENT_PACKAGES := libcurl jansson
PACKAGES = $(ENGINE_PACKAGES) $(API_PACKAGES) $(SERVER_PACKAGES) $(CLIENT_PACKAGES)
# Asked for on first use, which is after `deps` has installed them.
package_flags = $(eval package_flags := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES))))$(package_flags)
libs = $(shell pkg-config --libs $(1))

sanitize_address := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize_thread := -fsanitize=thread
OPTIMIZE = $(if $(SANITIZE),-O1 -g1 -fno-omit-frame-pointer $(sanitize_$(SANITIZE)),-O2 -g)
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wno-missing-field-initializers $(if $(WERROR),-Werror)
PREPROCESS = -I. -I$(BUILD) -D_GNU_SOURCE -DFLYBALL_VERSION='"$(VERSION)"' $(package_flags) $(CPPFLAGS)
CODEGEN = $(OPTIMIZE) -pthread -ffp-contract=fast -fno-math-errno -fstack-protector-strong -MMD -MP
LINK = $(CC) $(OPTIMIZE) -pthread $(LDFLAGS) -o $@

sources = $(sort $(shell find $(1) -name '*.c' -o -name '*.cpp'))
objects = $(patsubst %,$(BUILD)/%.o,$(basename $(call sources,$(1))))
ENGINE_OBJECTS = $(call objects,engine)
API_OBJECTS = $(call objects,api)
SERVER_OBJECTS = $(call objects,server)
CORE_LIBS = $(call libs,$(API_PACKAGES) $(ENGINE_PACKAGES)) -lstdc++ -lm
PROGRAMS := $(BUILD)/flyballd

.DEFAULT_GOAL := all
.PHONY: all programs deps run demo test unit-tests api-tests lint format bench docs clean
.SECONDARY:

# A part with needs of its own (a program, a library, embedded files) keeps them in a build.mk.
include $(sort $(shell find engine api server clients deploy tests -name build.mk))

all: deps
	@$(MAKE) programs

deps:
	@deploy/install-deps build

programs: $(PROGRAMS)
	@:

$(BUILD)/flyballd: $(SERVER_OBJECTS) $(API_OBJECTS) $(ENGINE_OBJECTS)
	@echo "  LINK $@"
	@$(LINK) $^ $(call libs,$(SERVER_PACKAGES)) $(CORE_LIBS)

# Loops over numbers and bytes gain from the full vectoriser.
$(BUILD)/engine/%.o $(BUILD)/api/json%.o: CODEGEN += $(if $(SANITIZE),,-O3)

$(BUILD)/%.o: %.c
	@echo "  CC   $<"
	@mkdir -p $(@D)
	@$(CC) -std=c11 $(PREPROCESS) $(WARNINGS) -Wmissing-prototypes $(CODEGEN) $(CFLAGS) -c $< -o $@

$(BUILD)/%.o: %.cpp
	@echo "  CXX  $<"
	@mkdir -p $(@D)
	@$(CXX) -std=c++17 -fno-exceptions $(PREPROCESS) $(WARNINGS) $(CODEGEN) $(CXXFLAGS) -c $< -o $@

run: all
	$(BUILD)/flyballd

demo: all
	@BUILD=$(BUILD) examples/demo

# Tests

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/libcore.a: $(API_OBJECTS) $(ENGINE_OBJECTS)
	@rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/tests/unit/support.o $(BUILD)/libcore.a
	@$(LINK) $^ $(call libs,cmocka) $(CORE_LIBS)

test:
	@deploy/install-deps build test package
	@$(MAKE) unit-tests
	@$(MAKE) api-tests

unit-tests: $(UNIT_TESTS)
	@for program in $^; do OPENBLAS_NUM_THREADS=1 $$program || exit 1; done

api-tests: $(PROGRAMS)
	FLYBALL_BUILD=$(BUILD) FLYBALL_SANITIZE=$(SANITIZE) OPENBLAS_NUM_THREADS=1 \
	    $(PYTHON) -m pytest -q -n $(JOBS) --dist loadfile $(if $(filter thread,$(SANITIZE)),-m concurrent) $(PYTEST)

bench: all
	@deploy/install-deps bench
	FLYBALL_BUILD=$(BUILD) PYTHONPATH=tests:clients/python build/peers/bin/python -m bench $(ONLY) $(if $(WRITE),--write)

docs: all
	@deploy/install-deps test
	FLYBALL_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m support.reference > docs/reference.md

# Lint

C_FILES = $(sort $(shell find engine simulator api server clients tests examples -name '*.[ch]' -o -name '*.cpp'))
LINT_TOOLS := PATH="$$PATH:build/lint-tools/bin"
# Paths explored in each function. The default takes several times as long.
ANALYSER_EFFORT := -Xclang -analyzer-config -Xclang max-nodes=20000

$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@echo "  TIDY $<"
	@clang-tidy --quiet $< -- -std=c11 $(PREPROCESS) -fno-caret-diagnostics $(ANALYSER_EFFORT)
	@touch $@

lint:
	@deploy/install-deps build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	tests/check-includes
	$(LINT_TOOLS) ruff check .
	$(LINT_TOOLS) ruff format --check .
	@$(MAKE) WERROR=1 $(patsubst %.c,$(BUILD)/%.tidy,$(filter %.c,$(C_FILES))) $(LINT_TARGETS)

LINT_TARGETS += openapi-lint
.PHONY: openapi-lint
openapi-lint: $(BUILD)/flyballd
	FLYBALL_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m support.reference --openapi > $(BUILD)/openapi.json
	$(LINT_TOOLS) openapi-spec-validator $(BUILD)/openapi.json

format:
	@clang-format -i $(C_FILES)
	$(LINT_TOOLS) ruff format .

clean:
	rm -rf build

-include $(shell find $(addprefix $(BUILD)/,engine api server clients tests) -name '*.d' 2>/dev/null)
