# Packages for other machines, and the check that they install.

VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PACKAGE_REPOSITORY ?= target/frameworks.git

.PHONY: deb composer-package test-install

deb: build
	@scripts/build-deb $(PHP_CONFIG) $(SO) $(VERSION) target

composer-package:
	@scripts/split-package $(PACKAGE_REPOSITORY) $(VERSION)

# Installs into scratch folders only. It clones, so the phpize flow sees what is committed.
test-install: deps-test build
	$(PHPUNIT) $(PHPUNIT_FLAGS) --test-suffix Check.php php-tests/Install
