/* A query's text, cut down to what tells it from others. Any thread. */
#ifndef LF_ANALYSIS_QUERY_TEXT_H
#define LF_ANALYSIS_QUERY_TEXT_H

#include <stddef.h>

/* Copies valid UTF-8. If it does not fit, a SELECT first loses its list of columns, which is most
 * of what an ORM writes, and then any query its end. `capacity` is at least 16. */
void lf_shorten_query(char *out, size_t capacity, const char *query);

#endif
