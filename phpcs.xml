<?xml version="1.0" encoding="UTF-8"?>
<ruleset name="zk_rs">
    <file>.</file>
    <arg name="extensions" value="php"/>
    <exclude-pattern type="relative">^(target|phpize|frameworks/stubs)/*</exclude-pattern>
    <exclude-pattern>*/vendor/*</exclude-pattern>
    <rule ref="PSR12"/>
    <!-- PECL's classes live in the global namespace, and its exceptions are a line each. -->
    <rule ref="PSR1.Classes.ClassDeclaration">
        <exclude-pattern>*/stubs/*</exclude-pattern>
    </rule>
</ruleset>
