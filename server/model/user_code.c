#include "model/user_code.h"

#include <stdatomic.h>

enum { MAX_APPLICATIONS = 8, MAX_NAME = 64 };

static char applications[MAX_APPLICATIONS][MAX_NAME] = {"liveflame/_demo"};
static _Atomic size_t application_count = 1;

/* Past "python3.13/", "python3.13t/" or "python313.zip/"; or NULL. */
static const char *after_version(const char *text) {
    const char *at = lf_after(text, "python3");
    if (!at) {
        return NULL;
    }
    at += strspn(at, "0123456789.t");
    return *at == '/' ? at + 1 : lf_after(at, "zip/");
}

const char *lf_within_library(const char *file) {
    const char *found = NULL;
    for (const char *at = file; at; at = strchr(at, '/'), at = at ? at + 1 : NULL) {
        const char *lib = lf_after(at, "lib/") ? lf_after(at, "lib/") : lf_after(at, "lib64/");
        const char *rest = lib ? after_version(lib) : lf_after(at, "site-packages/");
        rest = rest ? rest : lf_after(at, "dist-packages/");
        found = rest ? rest : found;
    }
    return found;
}

/* `path` is what `lf_within_library` gave. */
static bool is_in_application(const char *path) {
    for (size_t i = 0, count = application_count; i < count; i++) {
        const char *rest = lf_after(path, applications[i]);
        if (rest && (*rest == '/' || !strcmp(rest, ".py"))) {
            return true;
        }
    }
    return false;
}

void lf_add_application(lf_bytes name) {
    size_t count = application_count;
    if (!name.size || name.size >= MAX_NAME || count == MAX_APPLICATIONS) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!strncmp(applications[i], name.data, name.size) && !applications[i][name.size]) {
            return;
        }
    }
    memcpy(applications[count], name.data, name.size);
    application_count = count + 1;
}

bool lf_is_users_file(const char *file) {
    if (*file == '<') {
        return lf_after(file, "<stdin") || lf_after(file, "<python-input") ||
               lf_after(file, "<ipython-input") || lf_after(file, "<dynamic-code") ||
               lf_after(file, "<timed ") || lf_after(file, "<magic-timeit");
    }
    const char *path = lf_within_library(file);
    return !path || is_in_application(path);
}
