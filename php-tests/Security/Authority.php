<?php

declare(strict_types=1);

namespace ZkRs\Tests\Security;

use ZkRs\Tests\Harness\Process;
use ZkRs\Tests\Harness\Reaper;

/** A certificate authority that is made at run time, with the openssl command. */
final class Authority
{
    public const EC = ['-algorithm', 'EC', '-pkeyopt', 'ec_paramgen_curve:P-256'];
    public const RSA = ['-algorithm', 'RSA', '-pkeyopt', 'rsa_keygen_bits:2048'];
    private const SETTINGS = <<<'INI'
        [ca]
        default_ca = authority
        [authority]
        database = issued
        new_certs_dir = .
        rand_serial = yes
        unique_subject = no
        default_md = sha256
        policy = policy
        [policy]
        commonName = supplied
        [issuer]
        basicConstraints = critical, CA:TRUE
        keyUsage = keyCertSign
        [leaf]
        basicConstraints = CA:FALSE
        subjectAltName = IP:127.0.0.1
        INI;

    /** In PEM. */
    public readonly string $certificate;
    private string $folder;

    /** @param ?self $parent Makes this an intermediate authority. */
    public function __construct(string $name, ?self $parent = null)
    {
        $this->folder = Reaper::scratchFolder('authority');
        file_put_contents("$this->folder/settings", self::SETTINGS . "\n");
        touch("$this->folder/issued");
        file_put_contents("$this->folder/key", $key = self::openssl('genpkey', ...self::EC));
        $signer = $parent === null ? ['-selfsign'] : ['-cert', 'certificate'];
        $this->certificate = ($parent ?? $this)->sign($name, $key, ['-extensions', 'issuer', '-days', '2', ...$signer]);
        file_put_contents("$this->folder/certificate", $this->certificate);
    }

    /**
     * Makes a key and a certificate for 127.0.0.1.
     *
     * @param list<string> $kind EC or RSA.
     * @return array{key: string, certificate: string} In PEM; the key is PKCS#8.
     */
    public function issue(string $name, bool $expired = false, array $kind = self::EC): array
    {
        $key = self::openssl('genpkey', ...$kind);
        $period = $expired ? ['-startdate', '20200101000000Z', '-enddate', '20200102000000Z'] : ['-days', '2'];
        $certificate = $this->sign($name, $key, ['-extensions', 'leaf', '-cert', 'certificate', ...$period]);
        return ['key' => $key, 'certificate' => $certificate];
    }

    /** Writes the text to a new file, and gives its name. */
    public static function save(string ...$parts): string
    {
        $file = Reaper::scratchFolder('pem') . '/file.pem';
        file_put_contents($file, implode('', $parts));
        return $file;
    }

    /** Runs the command and gives its output. */
    public static function openssl(string ...$arguments): string
    {
        return self::run($arguments);
    }

    /** @param list<string> $terms */
    private function sign(string $name, string $key, array $terms): string
    {
        $request = self::save(self::openssl('req', '-new', '-key', self::save($key), '-subj', "/CN=$name"));
        $command = ['ca', '-batch', '-notext', '-config', 'settings', '-keyfile', 'key', '-in', $request, ...$terms];
        return self::run($command, $this->folder);
    }

    /** @param list<string> $arguments */
    private static function run(array $arguments, ?string $folder = null): string
    {
        $process = new Process(['openssl', ...$arguments], cwd: $folder);
        try {
            return $process->finish();
        } finally {
            $process->stop();
        }
    }
}
