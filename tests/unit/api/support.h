/* Pulls encoders, on top of the store's rig. */
#ifndef LF_TEST_ROUTES_SUPPORT_H
#define LF_TEST_ROUTES_SUPPORT_H

#include "../store/rig.h"

/* Markup, quotes, separators, a line break, another script and a lone surrogate. */
#define ODD_NAME "</script><!--\"a;b\\\n関\xed\xa0\x80"
#define CLEAN_ODD_NAME "</script><!--\"a;b\\\n関\xef\xbf\xbd"

/* Each result lasts until the next call of the same function, and has a terminator. */

/* In chunks of every size. It frees the encoder. */
lf_bytes drain(lf_encoder *encoder);

lf_bytes export(lf_whole_profile *saved, lf_encoding encoding);
lf_bytes export_query(lf_query query, lf_encoding encoding);

/* The text must be JSON, and nothing else. */
const cJSON *json_of(lf_bytes text);

/* By a path such as "profiles.0.name". Each must be there, and of its kind. */
const cJSON *at(const cJSON *json, const char *path);
const char *text_at(const cJSON *json, const char *path);
double number_at(const cJSON *json, const char *path);
const char *printed_at(const cJSON *json, const char *path);

/* The answer to a query, with the rig's status. */
lf_whole_profile saved_of(lf_query query);

#endif
