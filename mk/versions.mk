# The newest and the oldest supported PHP, from conda-forge. Neither has FPM, and 8.1 lacks modules
# that PHPUnit needs, so the first runs the CLI tests and the second the CLI examples.

MICROMAMBA := $(shell command -v micromamba)
CONDA_PHP = $(CURDIR)/target/php-$*/env/bin/php
CONDA_SO = target/php-$*/release/libzk_rs.so
# Relocation leaves NUL bytes in a conda PHP's built-in extension_dir.
CONDA_RUN = ZK_RS_SO=$(CONDA_SO) $(CONDA_PHP) -d include_path=.:/usr/share/php \
	-d display_errors=0 -d log_errors=1 -d extension_dir=$$($(CONDA_PHP)-config --extension-dir)

.PHONY: test-versions
.PRECIOUS: target/php-%/env/bin/php

ifdef MICROMAMBA
test-versions: cli-tests-on-8.5 cli-examples-on-8.1
else
test-versions:
	@echo 'Without micromamba, PHP 8.5 and 8.1 are not tested.'
endif

target/php-%/env/bin/php:
	$(MICROMAMBA) create --yes --quiet --prefix $(CURDIR)/target/php-$*/env --override-channels -c conda-forge 'php=$*'

# Most crates do not depend on the PHP, so a copy of the main build saves compiling them again.
build-for-%: target/php-%/env/bin/php
	@test -d target/php-$*/release || ! test -d target/release || cp -a target/release target/php-$*/
	PHP=$(CONDA_PHP) PHP_CONFIG=$(CONDA_PHP)-config $(CARGO) build --release --locked --target-dir target/php-$*

cli-tests-on-%: deps-test build-for-%
	@filter=$$($(CONDA_RUN) php-tests/Runtimes/programs/cli-filter.php) && \
		$(CONDA_RUN) $(shell command -v phpunit) $(PHPUNIT_FLAGS) --filter "$$filter"

cli-examples-on-%: deps-test build-for-%
	$(CONDA_RUN) php-tests/Runtimes/programs/cli-examples.php
