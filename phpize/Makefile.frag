
# Real prerequisites, so that `sudo make install` after `make` needs no cargo for root.
ZK_RS_ROOT = $(top_srcdir)/..
ZK_RS_SOURCES = $(addprefix $(ZK_RS_ROOT)/,Cargo.toml Cargo.lock build.rs) \
	$(shell find $(addprefix $(ZK_RS_ROOT)/,build src stubs) -name '*.rs' -o -name '*.php')

$(phplibdir)/zk_rs.so: Makefile $(ZK_RS_SOURCES)
	$(MAKE) -C $(ZK_RS_ROOT) build PHP_CONFIG=$(ZK_RS_PHP_CONFIG)
	$(mkinstalldirs) $(phplibdir)
	cp $(ZK_RS_ROOT)/target/release/zk_rs.so $@
