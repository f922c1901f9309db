/* The C client (libzookeeper_mt) as a worker. bench/README.md has the protocol. */

#define THREADED
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zookeeper/zookeeper.h>

enum { PATH = 128, DIGITS = 10, SMALL_VALUE = 16, LARGEST_VALUE = 1 << 20 };

static char address[PATH], path[PATH], value[LARGEST_VALUE];
static char (*children)[2 * PATH];
static long count, n, *stamps;
static atomic_long stamped, outstanding;
static sem_t finished;
static zhandle_t *zk;

static void check(int code) {
    if (code != ZOK) {
        fprintf(stderr, "%s: %s\n", path, zerror(code));
        exit(1);
    }
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void stamp(void) { stamps[stamped++] = now(); }

static zhandle_t *open_session(void) {
    zhandle_t *session = zookeeper_init(address, NULL, 30000, NULL, NULL, 0);
    struct Stat stat;
    check(session ? zoo_exists(session, "/", 0, &stat) : ZSYSTEMERROR);
    return session;
}

static long get(void) {
    int length = sizeof value;
    check(zoo_get(zk, path, 0, value, &length, NULL));
    return length;
}

static long exists(void) {
    struct Stat stat;
    check(zoo_exists(zk, path, 0, &stat));
    return stat.dataLength;
}

static long set(void) {
    struct Stat stat;
    check(zoo_set2(zk, path, value, n, -1, &stat));
    return stat.dataLength;
}

/* With the stat, since the server keeps only such listings encoded. */
static long list(void) {
    struct String_vector names;
    struct Stat stat;
    check(zoo_get_children2(zk, path, 0, &names, &stat));
    long found = names.count;
    deallocate_String_vector(&names);
    return found;
}

static void on_read(int code, const char *data, int length, const struct Stat *stat, const void *context) {
    check(code);
    if (--outstanding == 0) sem_post(&finished);
}

/* The library has no multiRead, so its best is to pipeline. */
static long read_children(watcher_fn watcher) {
    outstanding = n;
    for (long i = 0; i < n; i++) check(zoo_awget(zk, children[i], watcher, NULL, on_read, NULL));
    sem_wait(&finished);
    return n;
}

static long many(void) { return read_children(NULL); }

static long multi(void) {
    zoo_op_t *steps = calloc(n, sizeof *steps);
    zoo_op_result_t *results = calloc(n, sizeof *results);
    for (long i = 0; i < n; i++) zoo_set_op_init(&steps[i], children[i], value, SMALL_VALUE, -1, NULL);
    check(zoo_multi(zk, n, steps, results));
    free(steps);
    free(results);
    return n;
}

struct contender {
    zhandle_t *session;
    pthread_t thread;
    sem_t woken;
    char node[2 * PATH];
};

static void on_created(int code, const char *node, const void *context) {
    struct contender *self = (struct contender *)context;
    check(code);
    strcpy(self->node, node);
    sem_post(&self->woken);
}

static void on_gone(zhandle_t *session, int type, int state, const char *node, void *context) {
    if (type != ZOO_SESSION_EVENT) sem_post(&((struct contender *)context)->woken);
}

static long number(const char *name) { return atol(name + strlen(name) - DIGITS); }

/* The library has no lock. This is the usual recipe, with the create and the listing sent together. */
static void acquire(struct contender *self) {
    char other[2 * PATH], data[PATH];
    struct String_vector names;
    snprintf(other, sizeof other, "%s/_c_00000000-0000-0000-0000-000000000000-lock-", path);
    check(zoo_acreate(self->session, other, "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL_SEQUENTIAL, on_created, self));
    check(zoo_get_children(self->session, path, 0, &names));
    sem_wait(&self->woken);
    for (long own = number(self->node);;) {
        long nearest = -1;
        for (int i = 0; i < names.count; i++) {
            long place = number(names.data[i]);
            if (place < own && place > nearest) {
                nearest = place;
                snprintf(other, sizeof other, "%s/%s", path, names.data[i]);
            }
        }
        deallocate_String_vector(&names);
        if (nearest < 0) return;
        int length = sizeof data, code = zoo_wget(self->session, other, on_gone, self, data, &length, NULL);
        if (code != ZNONODE) {
            check(code);
            sem_wait(&self->woken);
        }
        check(zoo_get_children(self->session, path, 0, &names));
    }
}

static long lock(void) {
    struct contender self = {.session = zk};
    sem_init(&self.woken, 0, 0);
    acquire(&self);
    check(zoo_delete(zk, self.node, -1));
    return 1;
}

static void *take_turns(void *context) {
    struct contender *self = context;
    for (long turn = 0; turn < count; turn++) {
        acquire(self);
        stamp();
        check(zoo_delete(self->session, self->node, -1));
    }
    return NULL;
}

static long contend(void) {
    struct contender *all = calloc(n, sizeof *all);
    for (long i = 0; i < n; i++) {
        all[i].session = open_session();
        sem_init(&all[i].woken, 0, 0);
        pthread_create(&all[i].thread, NULL, take_turns, &all[i]);
    }
    for (long i = 0; i < n; i++) pthread_join(all[i].thread, NULL);
    for (long i = 0; i < n; i++) zookeeper_close(all[i].session);
    free(all);
    return n;
}

static void on_change(zhandle_t *session, int type, int state, const char *node, void *context) {
    if (type == ZOO_CHANGED_EVENT && --outstanding == 0) {
        stamp();
        sem_post(&finished);
    }
}

static long watch(void) {
    read_children(on_change);
    outstanding = n;
    puts("armed");
    sem_wait(&finished);
    return n;
}

static long reconnect(void) {
    if (zk) zookeeper_close(zk);
    strcpy(address, path);
    zk = open_session();
    return n;
}

static const struct {
    const char *name;
    long (*step)(void);
    enum { REPEATED, STAMPS_ITSELF } kind;
} verbs[] = {
    {"connect", reconnect}, {"get", get}, {"exists", exists}, {"set", set}, {"children", list}, {"many", many},
    {"multi", multi}, {"lock", lock}, {"contend", contend, STAMPS_ITSELF}, {"watch", watch, STAMPS_ITSELF}, {NULL},
};

static long run(const char *verb) {
    int i = 0;
    while (verbs[i].name && strcmp(verbs[i].name, verb)) i++;
    check(verbs[i].name ? ZOK : ZUNIMPLEMENTED);
    long (*step)(void) = verbs[i].step;
    if (step == many || step == multi || step == watch) {
        children = realloc(children, n * sizeof *children);
        for (long child = 0; child < n; child++) snprintf(children[child], sizeof *children, "%s/%ld", path, child);
    }
    stamps = realloc(stamps, (count * (step == contend ? n : 1) + 1) * sizeof *stamps);
    stamped = 0;
    if (verbs[i].kind == STAMPS_ITSELF) return step();
    long result = -1;
    stamp();
    for (long done = 0; done < count; done++) {
        result = step();
        stamp();
    }
    return result;
}

int main(void) {
    char line[4 * PATH], verb[PATH];
    setvbuf(stdout, NULL, _IOLBF, 1 << 16);
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    sem_init(&finished, 0, 0);
    for (int i = 0; verbs[i].name; i++) printf("%s ", verbs[i].name);
    puts("");
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "%127s %ld %127s %ld", verb, &count, path, &n) == 4) {
            printf("%ld\n", run(verb));
        } else {
            for (long i = 0; i < stamped; i++) printf(i ? " %ld" : "%ld", stamps[i]);
            puts("");
        }
    }
}
