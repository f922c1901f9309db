# The long runs: faults against an ensemble, a soak, and the PHP boundary under valgrind.

CHAOS_SECONDS ?= 60
# Empty picks a seed, and prints it.
CHAOS_SEED ?=
SOAK_OPERATIONS ?= 1000000
SOAK_EXPIRIES ?= 1000
PANIC_TARGET = target/test-panic

.PHONY: chaos soak outage-figures test-memory build-panic

chaos: deps-test build
	$(PHP) php-tests/Chaos/programs/chaos.php target/chaos-history.jsonl $(CHAOS_SECONDS) $(CHAOS_SEED)

soak: deps-test build
	$(PHP) php-tests/Faults/programs/soak.php $(SOAK_OPERATIONS) $(SOAK_EXPIRIES)

outage-figures: deps-test build
	$(PHP) php-tests/Faults/programs/outage-figures.php

# Their names do not end in Test, so a plain run of PHPUnit leaves these out.
test-memory: deps-test build build-panic
	ZK_RS_PANIC_SO=$(PANIC_TARGET)/release/libzk_rs.so $(PHPUNIT) $(PHPUNIT_FLAGS) \
		--test-suffix Check.php php-tests/Faults/Memory

# The variant with zk_rs_panic(), kept apart so that it can never be installed by mistake.
build-panic:
	$(CARGO) build --release --locked --features test-panic --target-dir $(PANIC_TARGET)
