<?php

declare(strict_types=1);

namespace ZkRs\Tests\Docs;

use UnexpectedValueException;

/**
 * A block of PHP in a Markdown page. Comments on the lines directly above it steer its test:
 *
 *     <!-- sample given: code that runs first -->
 *     <!-- sample prints: text that the output must contain -->
 *     <!-- sample runs until: text after which an endless sample is stopped -->
 *     <!-- sample lint only: why it cannot be run -->
 */
final class Sample
{
    /** The servers that samples name. A test puts its own in their place. */
    public const SERVERS = 'zk1:2181,zk2:2181,zk3:2181';
    private const DIRECTIVES = ['given', 'prints', 'runs until', 'lint only'];

    private function __construct(public readonly string $code, private string $comments)
    {
    }

    /** @return array<int, self> By the line of the opening fence. */
    public static function allIn(string $markdown): array
    {
        $block = '/((?:^ *<!-- sample (?:(?!-->).)*-->\n)*)^( *)```php\n(.*?)^ *```$/ms';
        preg_match_all($block, $markdown, $blocks, PREG_SET_ORDER | PREG_OFFSET_CAPTURE);
        $samples = [];
        foreach ($blocks as [, [$comments], [$indent, $offset], [$code]]) {
            $line = substr_count($markdown, "\n", 0, $offset) + 1;
            $samples[$line] = new self(preg_replace(["/^$indent/m", '/^<\?php\s/'], '', $code), $comments);
        }
        return $samples;
    }

    /** @return list<string> The text of each directive of this name. */
    public function directives(string $name): array
    {
        preg_match_all('/<!-- sample ([^:]*):?\s*(.*?)\s*-->/s', $this->comments, $found);
        foreach (array_diff($found[1], self::DIRECTIVES) as $unknown) {
            throw new UnexpectedValueException("no such directive for a sample: $unknown");
        }
        return array_values(array_intersect_key($found[2], array_intersect($found[1], [$name])));
    }
}
