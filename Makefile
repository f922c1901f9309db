# Builds, installs, shows and checks the extension. PHP_CONFIG chooses the PHP.

ifdef PHP_CONFIG
# ext-php-rs wants both as full paths.
override PHP_CONFIG := $(or $(shell command -v $(PHP_CONFIG)),$(PHP_CONFIG))
export PHP_CONFIG
export PHP := $(shell $(PHP_CONFIG) --php-binary)
else
PHP_CONFIG = php-config
PHP = $(shell $(PHP_CONFIG) --php-binary)
unexport PHP PHP_CONFIG
endif

CARGO = scripts/cargo
SO = target/release/zk_rs.so
# Debian keeps PHPUnit's classes where another PHP would not look.
PHPUNIT = $(PHP) -d include_path=.:/usr/share/php $(shell command -v phpunit)
MAGO_VERSION = 1.29.0
MAGO = $(or $(shell command -v mago),$(or $(CARGO_HOME),$(HOME)/.cargo)/bin/mago)

.PHONY: build install demo test test-rust test-php lint clean
# Packages must be in place before the build that follows them in a list of prerequisites.
.NOTPARALLEL:

build:
	@scripts/install-deps --check
	$(CARGO) build --release --locked
	@cmp -s target/release/libzk_rs.so $(SO) || cp --remove-destination target/release/libzk_rs.so $(SO)
	@touch $(SO)

# `sudo make install` after `make` must not need a cargo for root.
$(SO): Cargo.toml Cargo.lock build.rs $(shell find build src stubs -name '*.rs' -o -name '*.php')
	@$(MAKE) --no-print-directory build

install: $(SO)
	@DESTDIR='$(DESTDIR)' scripts/install-extension $(PHP_CONFIG) $(SO)

demo: deps-demo build
	@$(PHP) scripts/demo.php

test: test-rust test-php

test-rust: deps-test build
	$(CARGO) test --locked --no-default-features
	PHP=$(PHP) $(CARGO) test --locked --no-default-features --test independent_client

test-php: deps-test build
	$(PHPUNIT) $(PHPUNIT_FLAGS)

lint: deps-lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --all-targets --test independent_client -- -D warnings
	phpcs
	@test -x $(MAGO) || $(CARGO) install mago --locked --version $(MAGO_VERSION)
	$(MAGO) analyze --minimum-fail-level warning

clean:
	rm -rf target

deps-%:
	@scripts/install-deps $*

-include mk/*.mk
