# `make fuzz`: libFuzzer with AddressSanitizer and UBSan. A finding is saved under build/fuzz; pass
# that file to the same program to repeat it.

FUZZ_SECONDS ?= 60
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
sanitize_fuzz = $(sanitize_address) -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__
.PHONY: fuzz

fuzz:
	@deploy/install-deps build fuzz
	@$(MAKE) SANITIZE=fuzz CC=clang CXX=clang++ $(addprefix run-fuzzer-,$(or $(ONLY),$(FUZZERS)))

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/harness.o $(BUILD)/tests/fuzz/mutate.o $(BUILD)/libcore.a
	@$(LINK) -fsanitize=fuzzer $^ $(CORE_LIBS)

run-fuzzer-%: $(BUILD)/fuzz_%
	@mkdir -p $<.corpus
	OPENBLAS_NUM_THREADS=1 $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=8192 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=$<. $<.corpus
