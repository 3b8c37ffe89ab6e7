#include "analysis/origin.h"

#include "base/utf8.h"

#include <stdlib.h>

static const char *after(const char *text, const char *start) {
    size_t size = strlen(start);
    return strncmp(text, start, size) ? NULL : text + size;
}

static bool cut_ending(lf_bytes *text, const char *ending) {
    size_t size = strlen(ending);
    bool has_it = text->size > size && !memcmp(text->data + text->size - size, ending, size);
    text->size -= has_it ? size : 0;
    return has_it;
}

/* Past "python3.13/", "python3.13t/" or "python313.zip/"; or NULL. */
static const char *after_version(const char *text) {
    const char *at = after(text, "python3");
    if (!at) {
        return NULL;
    }
    at += strspn(at, "0123456789.t");
    return *at == '/' ? at + 1 : after(at, "zip/");
}

/* What follows the innermost folder of installed packages or of a standard library; or NULL. */
static const char *within_library(const char *file) {
    const char *found = NULL;
    for (const char *at = file; at; at = strchr(at, '/'), at = at ? at + 1 : NULL) {
        const char *lib = after(at, "lib/") ? after(at, "lib/") : after(at, "lib64/");
        const char *rest = lib ? after_version(lib) : after(at, "site-packages/");
        rest = rest ? rest : after(at, "dist-packages/");
        found = rest ? rest : found;
    }
    return found;
}

/* What follows the longest root that holds the file; or NULL. */
static const char *within_root(const char *const *roots, const char *file) {
    const char *found = NULL;
    for (; roots && *roots; roots++) {
        const char *rest = **roots ? after(file, *roots) : NULL;
        if (rest && rest[-1] != '/') {
            rest = after(rest, "/");
        }
        found = rest && (!found || rest > found) ? rest : found;
    }
    return found;
}

/* An installer's stub, such as PREFIX/bin/gunicorn where packages are under PREFIX/lib. */
static bool is_launcher(const char *const *roots, const char *file) {
    const char *name = strrchr(file, '/');
    lf_bytes prefix = {file, name ? (size_t)(name - file) : 0};
    if (!name || strstr(name, ".py") || !cut_ending(&prefix, "/bin")) {
        return false;
    }
    for (; roots && *roots; roots++) {
        if (!strncmp(*roots, file, prefix.size) && after(*roots + prefix.size, "/lib")) {
            return true;
        }
    }
    return false;
}

/* Where a file under no root is known by: its name, or its folder's if it is a package's. */
static const char *last_of(const char *file) {
    const char *name = strrchr(file, '/') + 1;
    if (name > file + 1 && after(name, "__init__.")) {
        for (name--; name[-1] != '/'; name--) {
        }
    }
    return name;
}

static void name_module(lf_origin *origin, const char *path) {
    while (after(path, "./") || after(path, "../") || *path == '/') {
        path = strchr(path, '/') + 1;
    }
    lf_bytes name = lf_bytes_of(path);
    if (cut_ending(&name, ".py") || cut_ending(&name, ".pyc") || cut_ending(&name, ".pyx")) {
        cut_ending(&name, "/__init__");
    }
    lf_utf8_clean(origin->module, sizeof origin->module, name);
    for (char *slash = origin->module; (slash = strchr(slash, '/'));) {
        *slash = '.';
    }
}

static bool is_in_package(const char *module, const char *package) {
    const char *rest = after(module, package);
    return rest && (!*rest || *rest == '.');
}

/* Code from no file. What was typed at a prompt is the user's; `<string>` is mostly a library's,
 * such as a dataclass's methods. */
static lf_origin origin_of_fileless(const char *file) {
    lf_origin origin = {.own = after(file, "<stdin") || after(file, "<python-input") ||
                               after(file, "<ipython-input")};
    const char *frozen = after(file, "<frozen ");
    if (frozen) {
        lf_utf8_clean(origin.module, sizeof origin.module,
                      (lf_bytes){frozen, strcspn(frozen, ">")});
    }
    return origin;
}

static lf_origin origin_of_file(const char *const *roots, const char *file) {
    const char *library = within_library(file);
    const char *root = within_root(roots, file);
    /* The demo's own folder is a root, and its modules must not lose their package to that. */
    bool is_ours = library && after(library, "liveflame/");
    const char *path = !library || (root && root > library && !is_ours) ? root : library;
    if (!path) {
        path = *file == '/' ? last_of(file) : file;
    }
    lf_origin origin = {0};
    name_module(&origin, path);
    origin.own = is_in_package(origin.module, "liveflame")
                     ? is_in_package(origin.module, "liveflame._demo")
                     : !library && !is_launcher(roots, file);
    return origin;
}

static int compare_file(const void *file, const void *known) {
    return strcmp(file, ((const lf_known_file *)known)->file);
}

lf_origin lf_origin_of(const lf_origins *origins, const lf_frame *frame) {
    const char *file = frame->file;
    if (!*file || !strcmp(file, "?") || lf_frame_is_native(frame)) {
        return (lf_origin){0};
    }
    const lf_known_file *known =
        origins->known_count
            ? bsearch(file, origins->known, origins->known_count, sizeof *known, compare_file)
            : NULL;
    if (known) {
        lf_origin origin = {.own = known->own};
        lf_utf8_clean(origin.module, sizeof origin.module, lf_bytes_of(known->module));
        return origin;
    }
    return *file == '<' ? origin_of_fileless(file) : origin_of_file(origins->roots, file);
}

const char *lf_short_file(const char *file, const char *module) {
    const char *base = strrchr(file, '/');
    size_t parts = 1 + (base && !strcmp(base, "/__init__.py"));
    for (const char *dot = module; (dot = strchr(dot, '.')); dot++) {
        parts++;
    }
    const char *at = file + strlen(file);
    while (at > file && (at[-1] != '/' || --parts)) {
        at--;
    }
    return at;
}
