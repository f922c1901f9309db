# The benchmark. docs/performance.md explains BENCH_ONLY, BENCH_QUICK, PECL_SO and BASELINE_SO.

BENCH = target/bench
BENCH_CRATE = --manifest-path bench/peers/crate/Cargo.toml
BENCH_JARS = curator-client curator-framework curator-recipes guava netty-codec netty-resolver slf4j-simple zookeeper
BENCH_CLASS_PATH = $(subst $() ,:,$(BENCH_JARS:%=/usr/share/java/%.jar))
BENCH_RUN = BENCH_CLASS_PATH=$(BENCH_CLASS_PATH) $(PHP) -d memory_limit=2G bench/run.php $(BENCH)

.PHONY: bench bench-docs bench-peers bench-waiters lint-bench

bench: deps-bench build bench-peers
	@$(BENCH_RUN)

# Also puts the tables and the chart into the manual.
bench-docs: deps-bench build bench-peers
	@$(BENCH_RUN) docs/performance.md

# What a reply costs with many tasks waiting. It needs no server and no PHP.
bench-waiters:
	@$(CARGO) bench --quiet --locked --no-default-features --bench waiters --target-dir $(BENCH)/waiters

bench-peers: $(BENCH)/c-peer $(BENCH)/CuratorPeer.class
	$(CARGO) build --release --locked $(BENCH_CRATE) --target-dir $(BENCH)

$(BENCH)/c-peer: bench/peers/peer.c
	@mkdir -p $(BENCH)
	$(CC) -O2 -Wall -Werror -pthread -o $@ $< -lzookeeper_mt

$(BENCH)/CuratorPeer.class: bench/peers/CuratorPeer.java
	javac -cp $(BENCH_CLASS_PATH) -d $(BENCH) $<

lint: lint-bench

lint-bench: deps-lint
	$(CARGO) fmt --check $(BENCH_CRATE)
	$(CARGO) clippy --locked $(BENCH_CRATE) --target-dir $(BENCH) -- -D warnings
