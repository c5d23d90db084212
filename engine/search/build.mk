# MuJoCo runs in a program of its own, built from simulator/, so the daemon does not link it.
# MUJOCO=PREFIX builds that program against the MuJoCo in PREFIX/include and PREFIX/lib. It is
# remembered until `make clean` or `make MUJOCO=`.

ENGINE_PACKAGES += expat
PROGRAMS += $(BUILD)/flyball-mujoco

MUJOCO_CHOICE := $(BUILD)/simulator/mujoco-prefix
ifeq ($(origin MUJOCO),undefined)
MUJOCO := $(file < $(MUJOCO_CHOICE))
endif
$(shell mkdir -p $(BUILD)/simulator; echo '$(MUJOCO)' | cmp -s - $(MUJOCO_CHOICE) || echo '$(MUJOCO)' > $(MUJOCO_CHOICE))

SIMULATOR_SOURCES := $(wildcard simulator/*.c) engine/search/policy.c \
    $(addprefix engine/core/,arena.c context.c formula.c formula_parse.c)
SIMULATOR_OBJECTS := $(SIMULATOR_SOURCES:%.c=$(BUILD)/simulator/objects/%.o)
MUJOCO_LIBS = $(if $(MUJOCO),-L$(MUJOCO)/lib -Xlinker -rpath=$(abspath $(MUJOCO))/lib) -lmujoco

# Never sanitized: a sanitizer's shadow memory does not fit the limits that the program sets itself.
$(SIMULATOR_OBJECTS) $(BUILD)/flyball-mujoco: OPTIMIZE := -O3 -g

$(BUILD)/simulator/objects/%.o: %.c $(MUJOCO_CHOICE)
	@echo "  CC   $<"
	@mkdir -p $(@D)
	@$(CC) -std=c11 $(if $(MUJOCO),-isystem $(MUJOCO)/include) $(PREPROCESS) $(WARNINGS) $(CODEGEN) $(CFLAGS) -c $< -o $@

$(BUILD)/flyball-mujoco: $(SIMULATOR_OBJECTS)
	@echo "  LINK $@"
	@$(LINK) $^ $(MUJOCO_LIBS) -lm

-include $(SIMULATOR_OBJECTS:.o=.d)
