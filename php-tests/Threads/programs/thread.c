/* An extension that runs PHP code as a request in a thread of its own, as ext-parallel does. */

#define _GNU_SOURCE
#include <php.h>
#include <SAPI.h>
#include <php_main.h>
#include <pthread.h>

static pthread_t thread;

static void *run_request(void *code)
{
    ts_resource(0);
    php_request_startup();
    SG(headers_sent) = 1;
    zend_first_try {
        zend_eval_string_ex(code, NULL, "thread", true);
    } zend_end_try();
    php_request_shutdown(NULL);
    ts_free_thread();
    free(code);
    return NULL;
}

ZEND_BEGIN_ARG_INFO(start_arguments, 0)
    ZEND_ARG_INFO(0, code)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_INFO(no_arguments, 0)
ZEND_END_ARG_INFO()

static PHP_FUNCTION(thread_start)
{
    zend_string *code;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &code) == SUCCESS) {
        pthread_create(&thread, NULL, run_request, strdup(ZSTR_VAL(code)));
    }
}

static PHP_FUNCTION(thread_join)
{
    pthread_join(thread, NULL);
}

static const zend_function_entry functions[] = {
    PHP_FE(thread_start, start_arguments)
    PHP_FE(thread_join, no_arguments)
    PHP_FE_END
};

zend_module_entry thread_module_entry = {
    STANDARD_MODULE_HEADER, "thread", functions, NULL, NULL, NULL, NULL, NULL, "1", STANDARD_MODULE_PROPERTIES
};

ZEND_GET_MODULE(thread)
