#include "analysis/origin.h"

#include "base/utf8.h"
#include "model/user_code.h"

#include <stdlib.h>

static bool cut_ending(lf_bytes *text, const char *ending) {
    size_t size = strlen(ending);
    bool has_it = text->size > size && !memcmp(text->data + text->size - size, ending, size);
    text->size -= has_it ? size : 0;
    return has_it;
}

/* What follows the longest root that holds the file; or NULL. */
static const char *within_root(const char *const *roots, const char *file) {
    const char *found = NULL;
    for (; roots && *roots; roots++) {
        const char *rest = **roots ? lf_after(file, *roots) : NULL;
        if (rest && rest[-1] != '/') {
            rest = lf_after(rest, "/");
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
        if (!strncmp(*roots, file, prefix.size) && lf_after(*roots + prefix.size, "/lib")) {
            return true;
        }
    }
    return false;
}

/* Where a file under no root is known by: its name, or its folder's if it is a package's. */
static const char *last_of(const char *file) {
    const char *name = strrchr(file, '/') + 1;
    if (name > file + 1 && lf_after(name, "__init__.")) {
        for (name--; name[-1] != '/'; name--) {
        }
    }
    return name;
}

static void name_module(lf_origin *origin, const char *path) {
    while (lf_after(path, "./") || lf_after(path, "../") || *path == '/') {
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
    const char *rest = lf_after(module, package);
    return rest && (!*rest || *rest == '.');
}

static lf_origin origin_of_fileless(const char *file) {
    lf_origin origin = {.own = lf_is_users_file(file)};
    const char *frozen = lf_after(file, "<frozen ");
    if (frozen) {
        lf_utf8_clean(origin.module, sizeof origin.module,
                      (lf_bytes){frozen, strcspn(frozen, ">")});
    }
    return origin;
}

static lf_origin origin_of_file(const char *const *roots, const char *file) {
    const char *library = lf_within_library(file);
    const char *root = within_root(roots, file);
    /* The demo's own folder is a root, and its modules must not lose their package to that. */
    bool is_ours = library && lf_after(library, "liveflame/");
    const char *path = !library || (root && root > library && !is_ours) ? root : library;
    if (!path) {
        path = *file == '/' ? last_of(file) : file;
    }
    lf_origin origin = {0};
    name_module(&origin, path);
    origin.own = is_in_package(origin.module, "liveflame")
                     ? is_in_package(origin.module, "liveflame._demo")
                     : lf_is_users_file(file) && !is_launcher(roots, file);
    return origin;
}

static int compare_file(const void *file, const void *known) {
    return strcmp(file, ((const lf_known_file *)known)->file);
}

static lf_origin origin_of_code(const lf_origins *origins, const char *file) {
    if (!*file || !strcmp(file, "?")) {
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

/* A template is in no module, but a library's is in that one's package. */
static lf_origin origin_of_template(const lf_origins *origins, const char *file) {
    lf_origin origin =
        *file && *file != '<' ? origin_of_code(origins, file) : (lf_origin){.own = true};
    origin.module[origin.own ? 0 : lf_package_of(&origin).size] = '\0';
    return origin;
}

lf_origin lf_origin_of(const lf_origins *origins, const lf_frame *frame) {
    lf_origin origin = {0};
    switch (lf_frame_context(frame)) {
    case LF_CONTEXT_CLASS: /* the sampler names no other class than the user's */
        origin = origin_of_code(origins, frame->file);
        origin.own = true;
        return origin;
    case LF_CONTEXT_TEMPLATE:
        return origin_of_template(origins, frame->file);
    case LF_CONTEXT_IMPORT:
        lf_utf8_clean(origin.module, sizeof origin.module, lf_bytes_of(frame->function));
        return origin;
    case LF_NO_CONTEXT:
        return lf_frame_is_native(frame) ? origin : origin_of_code(origins, frame->file);
    default:
        return origin;
    }
}

lf_bytes lf_package_of(const lf_origin *origin) {
    return (lf_bytes){origin->module, strcspn(origin->module, ".")};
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
