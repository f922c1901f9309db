/* An extension that takes the same two hooks of the engine as zk_rs, as profilers do. */

#define _GNU_SOURCE
#include <php.h>

static void (*earlier_interrupt)(zend_execute_data *);
static int (*earlier_collector)(void);
static bool interrupted, collected;

static void interrupt(zend_execute_data *frame)
{
    interrupted = true;
    if (earlier_interrupt) {
        earlier_interrupt(frame);
    }
}

static int collect(void)
{
    collected = true;
    return earlier_collector();
}

static PHP_MINIT_FUNCTION(hooks)
{
    earlier_interrupt = zend_interrupt_function;
    zend_interrupt_function = interrupt;
    earlier_collector = gc_collect_cycles;
    gc_collect_cycles = collect;
    return SUCCESS;
}

static PHP_FUNCTION(hooks_run)
{
    RETURN_STR(strpprintf(0, "%s, %s", interrupted ? "interrupt" : "-", collected ? "collector" : "-"));
}

ZEND_BEGIN_ARG_INFO(no_arguments, 0)
ZEND_END_ARG_INFO()

static const zend_function_entry functions[] = {PHP_FE(hooks_run, no_arguments) PHP_FE_END};

zend_module_entry hooks_module_entry = {
    STANDARD_MODULE_HEADER, "hooks", functions, PHP_MINIT(hooks), NULL, NULL, NULL, NULL, "1",
    STANDARD_MODULE_PROPERTIES,
};

ZEND_GET_MODULE(hooks)
