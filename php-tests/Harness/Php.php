<?php

declare(strict_types=1);

namespace ZkRs\Tests\Harness;

use RuntimeException;

/** How to start another PHP like this one, with the build under test. */
final class Php
{
    /** The path of the build under test. */
    public static function extension(): string
    {
        $path = getenv('ZK_RS_SO') ?: dirname(__DIR__, 2) . '/target/release/zk_rs.so';
        return realpath($path) ?: throw new RuntimeException("$path is missing: run make, or set ZK_RS_SO");
    }

    /**
     * Options for php or php-fpm. They read no php.ini, which could load an installed zk_rs, and
     * name the other shared modules of this process instead.
     *
     * @param array<string, scalar> $ini
     * @param ?list<string> $extensions Files to load; by default the build under test.
     * @return list<string>
     */
    public static function options(array $ini = [], ?array $extensions = null): array
    {
        $folder = (string) ini_get('extension_dir');
        $ini += [
            'include_path' => get_include_path(),
            'error_reporting' => E_ALL,
            'display_errors' => 0,
            'log_errors' => 1,
            'html_errors' => 0,
        ];
        $settings = ["extension_dir=\"$folder\""];
        foreach (array_diff(array_map('strtolower', get_loaded_extensions()), ['zk_rs', 'zookeeper']) as $module) {
            if ($module === 'zend opcache' && is_file("$folder/opcache.so")) {
                $settings[] = 'zend_extension=opcache';
            } elseif (is_file("$folder/$module.so")) {
                $settings[] = "extension=$module";
            }
        }
        foreach ($extensions ?? [self::extension()] as $file) {
            $settings[] = "extension=\"$file\"";
        }
        foreach ($ini as $name => $value) {
            $settings[] = "$name=\"$value\"";
        }
        return ['-n', ...array_merge(...array_map(static fn (string $one): array => ['-d', $one], $settings))];
    }

    /**
     * Writes a script that sets the variables and then runs the given file or code, which can also
     * use the harness, say() and hear().
     *
     * @param string $source The path of a .php file, or code without the opening tag.
     * @param array<string, mixed> $vars
     */
    public static function script(string $source, array $vars = []): string
    {
        $folder = Reaper::scratchFolder('script');
        if (!str_ends_with($source, '.php')) {
            file_put_contents("$folder/code.php", "<?php $source");
            $source = "$folder/code.php";
        }
        file_put_contents("$folder/main.php", sprintf(
            '<?php require_once %s; require_once %s; extract(%s); require %s;',
            var_export(__DIR__ . '/autoload.php', true),
            var_export(__DIR__ . '/programs/talk.php', true),
            var_export($vars, true),
            var_export($source, true),
        ));
        return "$folder/main.php";
    }
}
