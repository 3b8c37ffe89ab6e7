#include "analysis/query_text.h"

#include "base/utf8.h"

#include <string.h>
#include <strings.h>

void lf_shorten_query(char *out, size_t capacity, const char *query) {
    static const char select[] = "SELECT ...";
    bool is_select = !strncasecmp(query, "SELECT ", strlen("SELECT "));
    const char *from = is_select && strlen(query) >= capacity ? strcasestr(query, " FROM ") : NULL;
    if (from && (size_t)(from - query) > strlen(select)) {
        out = stpcpy(out, select);
        capacity -= strlen(select);
        query = from;
    }
    bool fits = strlen(query) < capacity;
    out += lf_utf8_clean(out, capacity - (fits ? 0 : strlen("...")), lf_bytes_of(query));
    stpcpy(out, fits ? "" : "...");
}
