# The client library, static and shared, the command line on top of it, and the Python module.

LIBRARY_OBJECTS := $(call objects,clients/c)
SHARED_LIBRARY := libflyball.so.0
PROGRAMS += $(BUILD)/flyball $(BUILD)/libflyball.a $(BUILD)/libflyball.so

$(LIBRARY_OBJECTS): CODEGEN += -fPIC

$(BUILD)/libflyball.a: $(LIBRARY_OBJECTS)
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/$(SHARED_LIBRARY): $(LIBRARY_OBJECTS)
	@echo "  LINK $@"
	@$(LINK) -shared -Wl,-soname,$(SHARED_LIBRARY) $^ $(call libs,$(CLIENT_PACKAGES)) -lm

$(BUILD)/libflyball.so: $(BUILD)/$(SHARED_LIBRARY)
	@ln -sf $(SHARED_LIBRARY) $@

$(BUILD)/flyball: $(call objects,clients/cli) $(BUILD)/libflyball.a
	@echo "  LINK $@"
	@$(LINK) $^ $(call libs,$(CLIENT_PACKAGES) expat nettle) -lm

LINT_TARGETS += python-types
.PHONY: python-types
python-types:
	$(LINT_TOOLS) mypy --config-file clients/python/pyproject.toml --cache-dir build/mypy-cache \
	    clients/python/flyball $(wildcard examples/*.py)

# The example includes the header as an installed program would.
$(BUILD)/examples/%: CPPFLAGS += -Iclients/c
