# `make fuzz` runs each target in fuzz/fuzz_targets for FUZZ_SECONDS; `make fuzz-<target>` runs one.
# An input that fails is saved in fuzz/artifacts.

FUZZ_SECONDS ?= 60
FUZZ_MEMORY_MB ?= 1024
FUZZ_GOALS := $(patsubst fuzz/fuzz_targets/%.rs,fuzz-%,$(wildcard fuzz/fuzz_targets/*.rs))

# AddressSanitizer needs a nightly compiler. Coverage guidance works without it.
FUZZ_RUN = $(if $(shell rustup toolchain list 2>/dev/null | grep '^nightly-[a-z]'),rustup run nightly cargo fuzz run,$(CARGO) fuzz run -s none)

.PHONY: fuzz fuzzer $(FUZZ_GOALS)

fuzz: $(FUZZ_GOALS)

$(FUZZ_GOALS): fuzz-%: fuzzer fuzz/Cargo.lock
	$(FUZZ_RUN) $* -- -dict=fuzz/$*.dict -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		-rss_limit_mb=$(FUZZ_MEMORY_MB) -print_final_stats=1

fuzzer:
	@$(CARGO) fuzz --version >/dev/null 2>&1 || { echo 'Installing cargo-fuzz with cargo install'; $(CARGO) install cargo-fuzz --locked; }

# Fuzz the same versions of the dependencies that the extension is built with.
fuzz/Cargo.lock: Cargo.lock
	cp $< $@
