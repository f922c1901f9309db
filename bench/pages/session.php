<?php

// Reads and changes a PHP session. Each worker has one to itself, as different visitors would.

declare(strict_types=1);

session_id('visitor' . posix_getpid());
if (!session_start()) {
    throw new RuntimeException('the session did not start');
}
$_SESSION['visits'] = (int) ($_SESSION['visits'] ?? 0) + 1;
session_write_close();
