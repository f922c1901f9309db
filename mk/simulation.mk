# `make simulate` runs SIM_SCHEDULES fault schedules against the model server; `make test` runs the first 10,000.
# `make simulate SIM_SEED=n` replays one and prints its trace.

.PHONY: simulate

simulate:
	SIM_SCHEDULES=$(or $(SIM_SCHEDULES),1000000) SIM_SEED=$(SIM_SEED) \
		$(CARGO) test --release --locked --no-default-features --test simulation -- --nocapture invariants_hold
