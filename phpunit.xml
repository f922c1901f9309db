<?xml version="1.0" encoding="UTF-8"?>
<phpunit bootstrap="php-tests/bootstrap.php" cacheResult="false" colors="true"
         failOnRisky="true" failOnWarning="true" failOnSkipped="true" failOnIncomplete="true"
         failOnEmptyTestSuite="true" beStrictAboutOutputDuringTests="true">
    <testsuites>
        <testsuite name="zk_rs">
            <directory>php-tests</directory>
        </testsuite>
    </testsuites>
</phpunit>
