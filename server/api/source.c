#include "api/source.h"

#include "model/notebook_cells.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

enum { MOST_GROWTH = 3 }; /* bytes of UTF-8 for each byte in another encoding */

/* NULL for one that has no words of its own. */
static const char *explanation_of(int outcome) {
    switch (outcome) {
    case ENOENT:
    case ENOTDIR:
        return "The file is not on disk: it has been removed, or is in an archive, or the code was "
               "compiled elsewhere.";
    case EACCES:
    case EPERM:
        return "The service's user may not read the file.";
    case LF_DISK_NOT_REGULAR:
        return "It is not a regular file.";
    case LF_DISK_NOT_SOURCE:
        return "The file is not Python source, so it is not shown.";
    case LF_DISK_TOO_LARGE:
        return "The file is over 2 MiB.";
    case LF_DISK_NO_ROOM:
        return "The file does not fit in the profiler's memory limit.";
    case LF_DISK_HANGS:
        return "A disk does not answer. No source is read until it does.";
    default:
        return NULL;
    }
}

static int find_and_read(lf_source_file *source, const char *name, const char *const *roots,
                         size_t room) {
    int outcome = lf_disk_read(name, room, &source->text, &source->modified);
    for (; (outcome == ENOENT || outcome == ENOTDIR) && *name != '/' && roots && *roots; roots++) {
        char joined[PATH_MAX];
        if (snprintf(joined, sizeof joined, "%s/%s", *roots, name) < PATH_MAX) {
            outcome = lf_disk_read(joined, room, &source->text, &source->modified);
        }
    }
    return outcome;
}

static int copy_cell(lf_source_file *source, lf_bytes cell, size_t room) {
    if (cell.size <= room) {
        lf_buffer_append(&source->text, cell.data, cell.size);
    }
    return source->text.size == cell.size ? 0 : LF_DISK_NO_ROOM;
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

/* False if it does not fit. */
static bool decode(lf_buffer *text, size_t room) {
    static const char mark[] = "\xef\xbb\xbf";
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
    return fits;
}

void lf_source_read(lf_source_file *source, const char *name, const char *const *roots,
                    lf_budget *budget) {
    *source = (lf_source_file){.text.budget = budget};
    lf_bytes cell = lf_cell_source(name);
    if (!cell.data && *name == '<') {
        snprintf(source->note, sizeof source->note, "The code comes from no file.");
        return;
    }
    size_t room = lf_budget_room(budget) / 4;
    int outcome =
        cell.data ? copy_cell(source, cell, room) : find_and_read(source, name, roots, room);
    if (!outcome && (cell.data || decode(&source->text, room))) {
        return;
    }
    lf_buffer_release(&source->text);
    const char *note = explanation_of(outcome ? outcome : LF_DISK_NO_ROOM);
    if (note) {
        snprintf(source->note, sizeof source->note, "%s", note);
    } else {
        errno = outcome;
        snprintf(source->note, sizeof source->note, "The file cannot be read: %m.");
    }
}
