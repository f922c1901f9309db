# The last release and this build, side by side.

# The release's commit. It is built from this repository's history, so a shallow clone must be deepened first.
RELEASE_COMMIT = 71cdeabe479c6fb4b2fa103ec8e0fcff3d36f9f5
RELEASE_SOURCE = target/upgrade/$(RELEASE_COMMIT)
# Set it to use a build of that commit that you have already.
RELEASE_SO ?= $(RELEASE_SOURCE)/target/release/libzk_rs.so

.PHONY: test-upgrade build-release-commit

$(RELEASE_SOURCE):
	@git cat-file -e $(RELEASE_COMMIT) || { echo 'The history lacks $(RELEASE_COMMIT): run git fetch --unshallow.'; exit 1; } >&2
	rm -rf $@.part && mkdir -p $@.part
	git archive --output $@.part/source.tar $(RELEASE_COMMIT) && tar -C $@.part -xf $@.part/source.tar
	rm $@.part/source.tar && mv $@.part $@

# Cargo knows whether the PHP has changed. A copy of the main build saves compiling most crates again.
build-release-commit: | $(RELEASE_SOURCE)
	@cd $(RELEASE_SOURCE) && test -d target || { mkdir target && cp -a $(CURDIR)/target/release target/ && \
		rm -rf target/release/.fingerprint/zk_rs-* target/release/*zk_rs.*; }
	cd $(RELEASE_SOURCE) && $(CARGO) build --release --locked --target-dir target

test-upgrade: deps-test build $(if $(filter file,$(origin RELEASE_SO)),build-release-commit) | $(RELEASE_SOURCE)
	RELEASE_SO=$(abspath $(RELEASE_SO)) RELEASE_SOURCE=$(abspath $(RELEASE_SOURCE)) \
		$(PHPUNIT) $(PHPUNIT_FLAGS) --test-suffix Check.php php-tests/Upgrade
