# Thread-safe PHP: the PHP tests on it, and the tests that need Apache's event MPM.

ZTS_TARGET = target/zts
# The PHP there is used, or built there first. A folder outside target/ keeps it through `make clean`.
ZTS_PREFIX ?= $(ZTS_TARGET)/php
ZTS_PHP = $(abspath $(ZTS_PREFIX))/bin/php
ZTS_ENV = PHP=$(ZTS_PHP) PHP_CONFIG=$(ZTS_PHP)-config
# The tests' children get the modules of their parent. From PHP 8.5 on, opcache is built in.
ZTS_RUN = $(ZTS_ENV) ZK_RS_SO=$(ZTS_TARGET)/release/libzk_rs.so $(ZTS_PHP) -n -d include_path=.:/usr/share/php \
	$$(test ! -f "$$($(ZTS_PHP)-config --extension-dir)/opcache.so" || echo -d zend_extension=opcache)
ZTS_PHPUNIT = $(ZTS_RUN) $(shell command -v phpunit)
# It sleeps past max_execution_time. A thread-safe PHP counts that by the clock, and ends the page before it gets to a lock.
ZTS_LEFT_OUT = testRequestThatIsPastItsLimitStillGetsAFreeLock

.PHONY: test-threads test-zts test-apache thread-figures build-zts

test-threads: test-zts test-apache

test-zts: deps-test build-zts
	@echo 'Leaving out $(ZTS_LEFT_OUT): this PHP ends a page that sleeps past its time limit.'
	$(ZTS_PHPUNIT) --filter '/^(?!.*::$(ZTS_LEFT_OUT))/' $(PHPUNIT_FLAGS)

# Their names do not end in Test, so a plain run of PHPUnit leaves these out.
test-apache: deps-test build-zts
	$(ZTS_PHPUNIT) $(PHPUNIT_FLAGS) --test-suffix Check.php php-tests/Threads

thread-figures: deps-test build-zts
	@$(ZTS_RUN) php-tests/Threads/programs/figures.php

$(ZTS_PHP):
	scripts/build-zts-php $(ZTS_PREFIX)

# Most crates do not depend on the PHP, so a copy of the main build saves compiling them again.
build-zts: $(ZTS_PHP)
	@$(ZTS_PHP) -n -r 'exit(PHP_ZTS ? 0 : 1);' || { echo '$(ZTS_PHP) is not thread-safe.' >&2; exit 1; }
	@mkdir -p $(ZTS_TARGET)
	@test -d $(ZTS_TARGET)/release || ! test -d target/release || cp -a target/release $(ZTS_TARGET)/
	$(ZTS_ENV) $(CARGO) build --release --locked --target-dir $(ZTS_TARGET)
