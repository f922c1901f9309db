name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  # The scripts install the packages that the runner lacks.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        php: ['8.1', '8.2', '8.3', '8.4', '8.5']
    env:
      PHP_CONFIG: php-config${{ matrix.php }}
      MATRIX_PHP: ${{ matrix.php }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds the last release from the history.
          fetch-depth: 0
      - name: Install PHP
        run: |
          sudo add-apt-repository --yes ppa:ondrej/php
          sudo apt-get install --yes --no-install-recommends "php$MATRIX_PHP"-{cli,dev,fpm,intl,mbstring,xml} phpunit
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: test-${{ matrix.php }}-${{ hashFiles('Cargo.lock') }}
      - run: make test
      - run: make test-install
      - run: make test-upgrade

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/bin/mago
            ~/.cargo/registry
            target
          key: lint-${{ hashFiles('Cargo.lock', 'Makefile') }}
      - run: make lint
