#include "rig.h"

#include "base/hash.h"

#include <dirent.h>
#include <dlfcn.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

lf_budget budget;
lf_unwinder *unwinder;
lf_snapshot *snapshot;

static char folder[64];
static size_t descriptors;

/* LeakSanitizer guesses the extent of a loaded library's thread-local data, such as libdw's, from
 * its address, and crashes when the guess is wrong. */
EXPORTED const char *__asan_default_options(void) { /* NOLINT(bugprone-reserved-identifier) */
    return "intercept_tls_get_addr=0";
}

static size_t count_descriptors(void) {
    DIR *listing = opendir("/proc/self/fd");
    assert_non_null(listing);
    size_t count = 0;
    while (readdir(listing)) {
        count++;
    }
    closedir(listing);
    return count;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    lf_snapshot_take(snapshot, LF_SNAPSHOT_MAX_SIZE, context);
}

int rig_set_up(void **state) {
    (void)state;
    (void)snprintf(folder, sizeof folder, "/tmp/liveflame-native-XXXXXX");
    assert_non_null(mkdtemp(folder));
    const char *problem = lf_unwinder_load();
    assert_string_equal(problem ? problem : "", "");
    descriptors = count_descriptors();
    lf_budget_init(&budget, UNWINDER_MEMORY);
    unwinder = lf_unwinder_new(&budget, folder);
    snapshot = malloc(LF_SNAPSHOT_MAX_SIZE);
    assert_true(unwinder && snapshot);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    return sigaction(SIGURG, &action, NULL);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

int rig_tear_down(void **state) {
    (void)state;
    assert_int_equal(nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
    assert_int_equal(count_descriptors(), descriptors);
    lf_unwinder_free(unwinder);
    free(snapshot);
    assert_int_equal(budget.used, 0);
    return 0;
}

static const char *joined(const char *parent, const char *name) {
    static char paths[8][PATH_MAX];
    static size_t next;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", parent, name);
    return memcpy(paths[next++ % 8], path, sizeof path);
}

const char *built(const char *name) {
    return joined(FIXTURES, name);
}

const char *scratch(const char *name) {
    return joined(folder, name);
}

const char *copy_file(const char *from, const char *to) {
    char bytes[PATH_MAX];
    for (const char *slash = to + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        (void)snprintf(bytes, sizeof bytes, "%.*s", (int)(slash - to), to);
        mkdir(bytes, 0700);
    }
    unlink(to);
    FILE *source = fopen(from, "rb");
    FILE *copy = fopen(to, "wb");
    assert_true(source && copy);
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, source));) {
        assert_int_equal(fwrite(bytes, 1, size, copy), size);
    }
    assert_int_equal(fclose(source) | fclose(copy), 0);
    return to;
}

void *load(const char *path) {
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) {
        fail_msg("%s", dlerror());
    }
    return library;
}

fixture_function *function_in(void *library, const char *name) {
    fixture_function *function = dlsym(library, name);
    assert_non_null(function);
    return function;
}

APART void take_snapshot(void) {
    (void)raise(SIGURG);
    NO_TAIL_CALL();
}

lf_native_stack stack_in(void *library, const char *function, long argument) {
    function_in(library, function)(take_snapshot, argument);
    return lf_unwind(unwinder, snapshot);
}

bool is_text(lf_bytes bytes, const char *text) {
    return bytes.size == strlen(text) && !memcmp(bytes.data, text, bytes.size);
}

const char *names_in(lf_native_stack stack, const char *library) {
    static char text[64 << 10];
    size_t size = 0;
    text[0] = '\0';
    for (const lf_native_frame *f = stack.frames; f < stack.frames + stack.depth; f++) {
        if (is_text(f->library, library) && size + f->name.size + 2 < sizeof text) {
            size += (size_t)sprintf(text + size, "%.*s ", (int)f->name.size, f->name.data);
        }
    }
    return text;
}

const lf_native_frame *frame_named(lf_native_stack stack, const char *name) {
    for (size_t i = 0; i < stack.depth; i++) {
        if (is_text(stack.frames[i].name, name)) {
            return &stack.frames[i];
        }
    }
    fail_msg("no %s among %zu frames", name, stack.depth);
    abort();
}

uint64_t next_random(uint64_t *seed) {
    return *seed = lf_hash_word(*seed, 0);
}
