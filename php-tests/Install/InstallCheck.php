<?php

declare(strict_types=1);

namespace ZkRs\Tests\Install;

use ZkRs\Tests\Harness\Php;
use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;
use ZkRs\Tests\Harness\TestCase;

/** Each way to install, outside the checkout and into scratch folders. `make test-install` runs it. */
final class InstallCheck extends TestCase
{
    private const CHECKOUT = __DIR__ . '/../..';
    private const VERSION = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;
    private const INI = '/etc/php/' . self::VERSION . '/mods-available/zk_rs.ini';

    private string $folder;

    protected function setUp(): void
    {
        parent::setUp();
        $this->folder = Reaper::scratchFolder('install');
    }

    public function testDebHoldsAnExtensionThatTakesALockUnderFpm(): void
    {
        $deb = $this->shell('"$CHECKOUT/scripts/build-deb" "$CONFIG" "$SO" 1.2.3 .');
        $this->shell("dpkg-deb --raw-extract $deb tree");
        $tree = "$this->folder/tree";

        $control = $this->shell('cat tree/DEBIAN/control tree/DEBIAN/postinst');
        self::assertStringContainsString('phpapi-' . basename(PHP_EXTENSION_DIR), $control);
        self::assertStringContainsString('enmod ' . self::VERSION . ' ALL zk_rs', $control);
        self::assertSame([self::INI], file("$tree/DEBIAN/conffiles", FILE_IGNORE_NEW_LINES));
        $this->assertTakesALockUnderFpm($tree, parse_ini_file($tree . self::INI)['extension']);
    }

    public function testPhpizeFlowInAFreshCloneInstallsAnExtensionThatTakesALockUnderFpm(): void
    {
        $pie = json_decode(file_get_contents(self::CHECKOUT . '/composer.json'), true)['php-ext'];
        // A RAM disk may not let programs run. The copy saves compiling the crates that have not changed.
        $clone = $this->shell('mktemp -d');
        $this->afterwards(fn (): string => $this->shell("rm -rf $clone"));
        $this->shell(<<<SH
            git clone --quiet "file://\$CHECKOUT" $clone
            mkdir $clone/target && cp -a "\$CHECKOUT/target/release" $clone/target && rm -f $clone/target/release/*.so
            cd $clone/{$pie['build-path']}
            "$(echo "\$CONFIG" | sed 's/php-config/phpize/')"
            ./configure --with-php-config="\$CONFIG"
            make
            make install INSTALL_ROOT=$this->folder
            SH);

        self::assertSame('', $this->shell("git -C $clone status --porcelain"));
        $this->assertTakesALockUnderFpm($this->folder, "{$pie['extension-name']}.so");
    }

    /** @dataProvider composerSources */
    public function testComposerPackageBringsItsClassesAndTheStubs(string $type, string $makeUrl, string $version): void
    {
        $repository = ['type' => $type, 'url' => $this->shell($makeUrl)];
        file_put_contents("$this->folder/composer.json", json_encode([
            'repositories' => [$repository, ['packagist.org' => false]],
            'require' => ['zk-rs/frameworks' => $version],
        ]));
        $php = implode(' ', array_map('escapeshellarg', [PHP_BINARY, ...Php::options()]));
        $this->shell("COMPOSER_HOME=home $php \"$(command -v composer)\" install --no-interaction");

        $stub = 'stubs/ZooKeeper/Lock.php';
        self::assertFileEquals(self::CHECKOUT . "/$stub", "$this->folder/vendor/zk-rs/frameworks/$stub");
        self::assertTrue($this->fpm(vars: ['app' => $this->folder])->request('
            require "Symfony/Component/Lock/autoload.php";
            require "$app/vendor/autoload.php";
            $store = new ZkRs\Frameworks\Symfony\QueueingStore(new ZooKeeper($host), $root);
            say((new Symfony\Component\Lock\LockFactory($store))->createLock("job")->acquire());')->json());
    }

    public static function composerSources(): array
    {
        return [
            'local path' => ['path', 'echo "$CHECKOUT/frameworks"', '@dev'],
            'local git URL' => ['git', '"$CHECKOUT/scripts/split-package" package.git 1.2.3', '^1.2'],
        ];
    }

    /** @dataProvider missingTools */
    public function testMissingToolGetsOneLineThatSaysWhatToInstall(string $tool, string $advice): void
    {
        // A copy that asks for a Rust from the future, since a cargo is also looked for outside the PATH.
        $this->shell('cp -r "$CHECKOUT/scripts" . && echo "rust-version = \"99.0\"" > Cargo.toml');
        $config = $tool === 'cargo' ? '$CONFIG' : './no-php-config';
        $said = $this->shell("! PHP_CONFIG=$config scripts/install-deps --check 2>&1");
        self::assertMatchesRegularExpression("/\Azk_rs needs .*$tool.*$advice.*\z/", $said);
    }

    public static function missingTools(): array
    {
        return [['cargo', 'rustup'], ['headers', 'install php-dev']];
    }

    private function assertTakesALockUnderFpm(string $tree, string $file): void
    {
        $extension = $tree . PHP_EXTENSION_DIR . "/$file";
        $pool = $this->fpm(pool: ['env[ZOOKEEPER]' => $this->server->address . $this->root], extensions: [$extension]);
        self::assertSame(1, $pool->request(self::CHECKOUT . '/examples/lock-page.php')->json()['number']);
        self::assertSame('1', $this->observer->get("$this->root/example/invoices"));
    }

    /** Runs commands in the scratch folder, and gives their output. */
    private function shell(string $commands): string
    {
        $shell = $this->own(new Process(['sh', '-ec', $commands], [
            'CHECKOUT' => realpath(self::CHECKOUT),
            'CONFIG' => getenv('PHP_CONFIG') ?: 'php-config',
            'SO' => Php::extension(),
            // Those of the make that runs us would override the variables of the one under test.
            'MAKEFLAGS' => '--no-print-directory',
        ], cwd: $this->folder));
        return trim($shell->finish(1800));
    }
}
