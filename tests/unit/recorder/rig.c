#include "rig.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *converted;
size_t conversion_memory = 1 << 30;
char folder[64];

void assert_part(const char *text, const char *part, bool is_there, const char *file, int line) {
    if ((strstr(text, part) != NULL) != is_there) {
        print_error("\"%s\" is %s:\n", part, is_there ? "not in" : "in");
        fprintf(stderr, "%s\n", text);
        _fail(file, line);
    }
}

char *read_file(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) {
        return NULL;
    }
    char *text = NULL;
    size_t capacity = 0;
    if (getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = strdup("");
    }
    fclose(file);
    return text;
}

char *read_sample(const char *name) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", SAVED_TESTS, name);
    char *text = read_file(path);
    assert_non_null(text);
    return text;
}

const char *version_1(void) {
    static char *text;
    text = text ? text : read_sample("version_1.json");
    assert_non_null(text);
    return text;
}

unsigned convert_bytes(lf_bytes file, const char *query) {
    static const char page[] = "<p>LIVEFLAME_PROFILE</p>";
    static const lf_asset assets[] = {
        {"offline.html", (const unsigned char *)page, sizeof page - 1}, {0}};
    char words[256];
    snprintf(words, sizeof words, "%s", query);
    lf_parameter parameters[8];
    size_t count = 0;
    for (char *rest = words; rest && *rest; count++) {
        parameters[count].name = strsep(&rest, "=");
        parameters[count].value = strsep(&rest, "&");
    }
    char *copy = calloc(1, file.size + 1);
    assert_non_null(copy);
    memcpy(copy, file.data, file.size);
    lf_budget budget;
    lf_budget_init(&budget, conversion_memory);
    lf_buffer out = {.budget = &budget};
    unsigned outcome =
        lf_saved_convert(&(lf_saved_file){"", {copy, file.size}, parameters, count}, assets, &out);
    free(copy);
    free((char *)converted);
    converted = strndup(out.size ? out.data : "", out.size);
    lf_buffer_release(&out);
    assert_int_equal(budget.used, 0);
    return outcome;
}

const char *convert(const char *file, const char *query) {
    if (convert_bytes(lf_bytes_of(file), query) != LF_CONVERTED) {
        fail_msg("%s: %s", query, converted);
    }
    return converted;
}

const char *convert_tree(cJSON *tree, const char *query) {
    char *text = cJSON_PrintUnformatted(tree);
    cJSON_Delete(tree);
    convert(text, query);
    free(text);
    return converted;
}

cJSON *item_at(cJSON *tree, const char *path) {
    char steps[128];
    snprintf(steps, sizeof steps, "%s", path);
    for (char *rest = steps; tree && rest && *rest;) {
        const char *step = strsep(&rest, "/");
        tree = cJSON_IsArray(tree) ? cJSON_GetArrayItem(tree, (int)strtol(step, NULL, 10))
                                   : cJSON_GetObjectItemCaseSensitive(tree, step);
    }
    return tree;
}

cJSON *with(cJSON *tree, const char *path, const char *json) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char above[128];
    snprintf(above, sizeof above, "%.*s", (int)(name - path), path);
    cJSON *parent = item_at(tree, above);
    cJSON *old = item_at(tree, path);
    assert_non_null(parent);
    if (json && cJSON_IsArray(parent)) {
        assert_true(old ? cJSON_ReplaceItemViaPointer(parent, old, cJSON_CreateRaw(json))
                        : cJSON_AddItemToArray(parent, cJSON_CreateRaw(json)));
        return tree;
    }
    cJSON_Delete(cJSON_DetachItemViaPointer(parent, old));
    if (json) {
        assert_non_null(cJSON_AddRawToObject(parent, name, json));
    }
    return tree;
}

int make_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/liveflame-test-XXXXXX");
    return !mkdtemp(folder);
}

const char *in_folder(const char *name) {
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

const folder_listing *list_folder(void) {
    static folder_listing list;
    list.count = list.bytes = 0;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        struct stat file;
        const char *name = entries[i]->d_name;
        if (name[strspn(name, ".")] && !lstat(in_folder(name), &file)) {
            assert_true(list.count < sizeof list.names / sizeof *list.names);
            snprintf(list.names[list.count++], sizeof *list.names, "%.95s", name);
            list.bytes += (size_t)file.st_size;
        }
        free(entries[i]);
    }
    free(entries);
    return &list;
}

int remove_folder(void **state) {
    (void)state;
    const folder_listing *list = list_folder();
    for (size_t i = 0; i < list->count; i++) {
        assert_int_equal(remove(in_folder(list->names[i])), 0);
    }
    return rmdir(folder);
}
