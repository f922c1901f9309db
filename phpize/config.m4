dnl Lets phpize and PIE build the extension. There is no C to compile: Makefile.frag hands over to cargo.

PHP_ARG_ENABLE([zk_rs],
  [whether to enable zk_rs],
  [AS_HELP_STRING([--enable-zk_rs], [Enable the ZooKeeper client])],
  [yes])

if test "$PHP_ZK_RS" != "no"; then
  PHP_CONFIG="$PHP_CONFIG" "$srcdir/../scripts/install-deps" --check || AS_EXIT([1])

  ZK_RS_PHP_CONFIG=$PHP_CONFIG
  PHP_SUBST([ZK_RS_PHP_CONFIG])
  PHP_MODULES="$PHP_MODULES \$(phplibdir)/zk_rs.so"
  PHP_ADD_MAKEFILE_FRAGMENT([$abs_srcdir/Makefile.frag], [$abs_srcdir], [.])
fi
