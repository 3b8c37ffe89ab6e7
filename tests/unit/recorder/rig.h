/* What the tests of saved profiles share. */
#ifndef LF_TEST_SAVED_RIG_H
#define LF_TEST_SAVED_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "api/convert.h"

#include <cJSON.h>
#include <cmocka.h>

#define assert_has(text, part) assert_part(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) assert_part(text, part, false, __FILE__, __LINE__)
void assert_part(const char *text, const char *part, bool is_there, const char *file, int line);

/* The caller frees it. NULL if there is no such file. */
char *read_file(const char *path);

/* Likewise, of a file beside the tests. */
char *read_sample(const char *name);

/* version_1.json, which has every field, and must open for good: never change it. */
const char *version_1(void);

/* The reply or message of the last conversion, terminated. */
extern const char *converted;
extern size_t conversion_memory;

/* `query` is as in a URL, without escapes. Fails if memory is left allocated. */
unsigned convert_bytes(lf_bytes file, const char *query);

/* These return `converted`, and fail unless it was. The second deletes the tree. */
const char *convert(const char *file, const char *query);
const char *convert_tree(cJSON *tree, const char *query);

/* An item by its path, such as "samples/0/cpu"; and the same replaced by JSON, or deleted. */
cJSON *item_at(cJSON *tree, const char *path);
cJSON *with(cJSON *tree, const char *path, const char *json);

/* A new empty folder for each test. */
extern char folder[64];
int make_folder(void **state);
int remove_folder(void **state);

/* Of the folder, in order; valid until the next call. */
typedef struct {
    size_t count;
    size_t bytes;
    char names[1200][96];
} folder_listing;
const folder_listing *list_folder(void);
const char *in_folder(const char *name);

#endif
