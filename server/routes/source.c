#include "routes/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_GROWTH = 3 }; /* bytes of UTF-8 for each byte in another encoding */

static bool refuse(lf_source_file *source, const char *note) {
    snprintf(source->note, sizeof source->note, "%s", note);
    return false;
}

static bool refuse_for_errno(lf_source_file *source) {
    if (errno == ENOENT || errno == ENOTDIR) {
        return refuse(source, "The file is not on disk: it has been removed, or is in an archive, "
                              "or the code was compiled elsewhere.");
    }
    if (errno == EACCES || errno == EPERM) {
        return refuse(source, "The service's user may not read the file.");
    }
    snprintf(source->note, sizeof source->note, "The file cannot be read: %m.");
    return false;
}

static bool resolve(const char *name, const char *const *roots, char path[PATH_MAX]) {
    if (realpath(name, path)) {
        return true;
    }
    int error = errno;
    for (; *name != '/' && roots && *roots; roots++) {
        char joined[PATH_MAX];
        if (snprintf(joined, sizeof joined, "%s/%s", *roots, name) < PATH_MAX &&
            realpath(joined, path)) {
            return true;
        }
    }
    errno = error;
    return false;
}

static bool has_python_ending(const char *path) {
    static const char *const endings[] = {".py", ".pyw", ".pyx", ".pxi", ".wsgi"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < sizeof endings / sizeof *endings; i++) {
        if (!strcmp(ending, endings[i])) {
            return true;
        }
    }
    return false;
}

static bool is_python_script(int descriptor) {
    char line[256] = "";
    if (pread(descriptor, line, sizeof line - 1, 0) < 0) {
        return false;
    }
    line[strcspn(line, "\r\n")] = '\0';
    return !strncmp(line, "#!", 2) && (strstr(line, "python") || strstr(line, "uv run"));
}

static bool read_open(lf_source_file *source, int descriptor, const char *path, size_t room) {
    struct stat facts;
    if (fstat(descriptor, &facts)) {
        return refuse_for_errno(source);
    }
    /* The kernel's own files pass for regular ones of size 0, and reading some consumes them. */
    if (!S_ISREG(facts.st_mode) ||
        !(has_python_ending(path) || (facts.st_size && is_python_script(descriptor)))) {
        return refuse(source, "The file is not Python source, so it is not shown.");
    }
    if (facts.st_size > LF_MAX_SOURCE) {
        return refuse(source, "The file is over 2 MiB.");
    }
    source->modified = facts.st_mtim.tv_sec < INT32_MAX * 64LL && facts.st_mtim.tv_sec > 0
                           ? facts.st_mtim.tv_sec * LF_SECOND + facts.st_mtim.tv_nsec / 1000
                           : 0;
    size_t size = (size_t)facts.st_size;
    if (size > room || (size && !lf_buffer_extend(&source->text, size))) {
        return refuse(source, "The file does not fit in the profiler's memory limit.");
    }
    size_t taken = 0;
    for (ssize_t got = 1; taken < size && got; taken += (size_t)got) {
        if ((got = read(descriptor, source->text.data + taken, size - taken)) < 0) {
            return refuse_for_errno(source);
        }
    }
    lf_buffer_rewind(&source->text, taken);
    return true;
}

static bool read_file(lf_source_file *source, const char *name, const char *const *roots,
                      size_t room) {
    if (*name == '<') {
        return refuse(source, "The code comes from no file.");
    }
    char path[PATH_MAX];
    struct stat facts;
    if (!resolve(name, roots, path) || stat(path, &facts)) {
        return refuse_for_errno(source);
    }
    /* Merely opening a device or a FIFO can disturb whoever uses it. */
    if (!S_ISREG(facts.st_mode)) {
        return refuse(source, "It is not a regular file.");
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        return refuse_for_errno(source);
    }
    bool was_read = read_open(source, descriptor, path, room);
    close(descriptor);
    return was_read;
}

typedef struct {
    char name[32];
} charset;

/* The encoding that a comment on one of the first two lines declares (PEP 263); or an empty one. */
static charset declared_in(lf_bytes text) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    charset found = {""};
    char head[512] = "";
    memcpy(head, text.data, text.size < sizeof head ? text.size : sizeof head - 1);
    char *rest = head;
    for (int number = 0; number < 2 && rest; number++) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " \t\f\r");
        if (*line && *line != '#') {
            break;
        }
        for (const char *at = line; (at = strstr(at, "coding"));) {
            at += strlen("coding");
            const char *name = *at == ':' || *at == '=' ? at + 1 + strspn(at + 1, " \t") : "";
            int size = (int)strspn(name, letters);
            if (size) {
                snprintf(found.name, sizeof found.name, "%.*s", size, name);
                return found;
            }
        }
    }
    return found;
}

/* Python takes "-" and "_" alike, and puts them where iconv has none: euc_jp, latin-1. */
static bool open_converter(charset from, iconv_t *converter) {
    for (int attempt = 0; attempt < 3; attempt++) {
        *converter = iconv_open("UTF-8", from.name);
        if ((intptr_t)*converter != -1) {
            return true;
        }
        char *to = from.name;
        for (const char *at = from.name; *at; at++) {
            *to = (char)(*at == '_' ? '-' : *at);
            to += !attempt || *to != '-';
        }
        *to = '\0';
    }
    return false;
}

/* A byte that cannot be converted is left as one that is not UTF-8, and so shows as U+FFFD. */
static bool convert(lf_buffer *text, iconv_t converter, size_t room) {
    lf_buffer converted = {.budget = text->budget};
    size_t size = text->size * MOST_GROWTH;
    char *out = size <= room ? lf_buffer_extend(&converted, size) : NULL;
    if (!out) {
        return false;
    }
    char *in = text->data;
    size_t left = text->size;
    while (iconv(converter, &in, &left, &out, &size) == (size_t)-1 && left && size) {
        in++, left--;
        *out++ = '\xff', size--;
    }
    lf_buffer_rewind(&converted, (size_t)(out - converted.data));
    lf_buffer_release(text);
    *text = converted;
    return true;
}

static bool decode(lf_source_file *source, size_t room) {
    static const char mark[] = "\xef\xbb\xbf";
    lf_buffer *text = &source->text;
    if (text->size >= strlen(mark) && !memcmp(text->data, mark, strlen(mark))) {
        memmove(text->data, text->data + strlen(mark), text->size - strlen(mark));
        lf_buffer_rewind(text, text->size - strlen(mark));
        return true;
    }
    charset from = text->size ? declared_in((lf_bytes){text->data, text->size}) : (charset){""};
    iconv_t converter;
    /* Under an unknown one, what is ASCII still shows. */
    if (!from.name[0] || !strncasecmp(from.name, "utf", 3) || !open_converter(from, &converter)) {
        return true;
    }
    bool fits = convert(text, converter, room);
    iconv_close(converter);
    return fits || refuse(source, "The file does not fit in the profiler's memory limit.");
}

void lf_source_read(lf_source_file *source, const char *name, const char *const *roots,
                    lf_budget *budget) {
    *source = (lf_source_file){.text.budget = budget};
    size_t limit = budget->limit;
    size_t used = budget->used;
    size_t room = limit > used ? (limit - used) / 4 : 0;
    if (!read_file(source, name, roots, room) || !decode(source, room)) {
        lf_buffer_release(&source->text);
    }
}
