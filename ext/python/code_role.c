#include "python/code_role.h"

#include "model/user_code.h"
#include "python/frame.h"
#include "python/frame_match.h"

/* The names of arguments are interned, so `self` is known by its address. */
static _Atomic lf_address self_name;

/* Libraries whose methods only wait and schedule. Every idle thread and task is in some, so they
 * must cost nothing; and a class frame would keep the analysis from seeing that the stack is idle.
 */
static const char *const schedulers[] = {
    "anyio/",           "asyncio/", "concurrent/",  "contextlib.py",
    "eventlet/",        "gevent/",  "greenlet/",    "liveflame/",
    "multiprocessing/", "queue.py", "selectors.py", "socketserver.py",
    "threading.py",     "trio/",
};

bool lf_code_role_prepare(void) {
    self_name = (lf_address)PyUnicode_InternFromString("self"); /* kept for good */
    return self_name;
}

/* Without the class or function around it. */
static lf_bytes bare(lf_bytes name) {
    const char *dot = memrchr(name.data, '.', name.size);
    size_t cut = dot ? (size_t)(dot + 1 - name.data) : 0;
    return (lf_bytes){name.data + cut, name.size - cut};
}

static bool starts_with(lf_bytes name, const char *start) {
    return name.size >= strlen(start) && !memcmp(name.data, start, strlen(start));
}

static bool is(lf_bytes name, const char *wanted) {
    return name.size == strlen(wanted) && starts_with(name, wanted);
}

/* Jinja compiles a template under the template's own file name, and gives these names. */
static bool may_be_jinja(lf_bytes name, const char *file) {
    bool is_python = *file == '<' ? strcmp(file, "<template>") != 0
                                  : lf_name_ends_with(lf_bytes_of(file), ".py");
    return !is_python && (is(name, "root") || is(name, "macro") || is(name, "loop") ||
                          starts_with(name, "block_") || starts_with(name, "t_"));
}

static bool is_scheduler(const char *path) {
    for (size_t i = 0; i < sizeof schedulers / sizeof *schedulers; i++) {
        if (lf_after(path, schedulers[i])) {
            return true;
        }
    }
    return false;
}

lf_code_role lf_code_role_of(lf_bytes name, const char *file, lf_address first_argument) {
    name = bare(name);
    const char *path = lf_within_library(file);
    path = path ? path : "";
    bool is_method = first_argument && first_argument == self_name;
    if (lf_after(file, "<frozen importlib._bootstrap")) {
        return first_argument && is(name, "_find_and_load") ? LF_CODE_IMPORT : LF_CODE_HIDDEN;
    }
    if ((!strcmp(path, "importlib/__init__.py") && is(name, "import_module")) ||
        strstr(file, "/liveflame/_integrations/")) {
        return LF_CODE_HIDDEN;
    }
    if (is_method && is(name, "render_annotated") &&
        lf_name_ends_with(lf_bytes_of(file), "django/template/base.py")) {
        return LF_CODE_DJANGO_NODE;
    }
    if (may_be_jinja(name, file)) {
        return LF_CODE_JINJA;
    }
    /* What libraries generate, as for a dataclass, are special methods. The rest of `<string>` was
     * given to `-c` or `exec`. */
    if (lf_is_users_file(file) || (!strcmp(file, "<string>") && !starts_with(name, "__"))) {
        return is_method ? LF_CODE_USER_METHOD : LF_CODE_USER;
    }
    return is_method && !is_scheduler(path) ? LF_CODE_LIBRARY_METHOD : LF_CODE_LIBRARY;
}

#if LF_PYTHON >= 11
uint16_t lf_code_role_argument_offset(const PyCodeObject *header) {
    (void)header;
    return LF_LOCALS_OFFSET;
}
#else
/* An argument that a closure uses is moved to a cell, and those lie behind the locals. */
uint16_t lf_code_role_argument_offset(const PyCodeObject *header) {
    enum { MAX_CELLS = 32, MAX_LOCALS = 4096 };
    Py_ssize_t arguments[MAX_CELLS];
    size_t slot = 0;
    if (header->co_cell2arg && (unsigned)header->co_nlocals < MAX_LOCALS) {
        size_t count = LF_READ_SIZE(header->co_cellvars);
        count = Py_MIN(count, MAX_CELLS);
        bool is_read =
            lf_read(arguments, (lf_address)header->co_cell2arg, count * sizeof *arguments);
        for (size_t i = 0; is_read && i < count; i++) {
            slot = arguments[i] ? slot : (size_t)header->co_nlocals + i;
        }
    }
    return (uint16_t)(LF_LOCALS_OFFSET + slot * sizeof(lf_address));
}
#endif
