/* An installed package is the application if
 *   - it is the program: by `-m`, by its console script or by its path; unless it is a known tool
 *   - a known server's command line names it, or DJANGO_SETTINGS_MODULE or FLASK_APP does
 *   - it was installed from a folder, as by `pip install .` */
#include "installed_application.h"

#include "base/file.h"
#include "model/user_code.h"
#include "profiler/process_stat.h"
#include "python_command.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Their arguments name the application. */
static const char SERVERS[] = " arq celery daphne dramatiq faust flask granian gunicorn huey "
                              "hypercorn quart sanic taskiq uvicorn uwsgi waitress ";

/* They run the user's code, or the servers' options name them. */
static const char TOOLS[] =
    " IPython aiohttp airflow coverage dask debugpy distributed django eventlet fastapi "
    "gevent ipykernel ipykernel_launcher joblib liveflame locust loky luigi marimo nose2 pex "
    "prefect pytest ray rq scrapy streamlit torch tornado twisted uvicorn_worker uvloop ";

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

static lf_bytes top_name(const char *dotted) {
    return (lf_bytes){dotted, strspn(dotted, LETTERS)};
}

static bool is_among(const char *list, lf_bytes name) {
    char word[NAME_MAX];
    (void)snprintf(word, sizeof word, " %.*s ", (int)name.size, name.data);
    return strstr(list, word);
}

/* The start of a file, with two terminators. Returns its size. */
static size_t read_start(const char *path, char *text, size_t capacity) {
    size_t size = lf_file_text_at(path, text, capacity - 1);
    text[size + 1] = '\0';
    return size;
}

static bool holds_packages(const char *root) {
    const char *name = strrchr(root, '/');
    return !strcmp(name, "/site-packages") || !strcmp(name, "/dist-packages");
}

/* The standard library's modules, and words that only look like a module, are in no such folder. */
static void add_if_installed(const char *roots, lf_bytes name) {
    if (!name.size || *name.data == '_' || is_among(SERVERS, name) || is_among(TOOLS, name)) {
        return;
    }
    for (const char *root = roots; *root; root = lf_word_after(root)) {
        for (int is_module = 0; is_module < 2 && holds_packages(root); is_module++) {
            char path[PATH_MAX];
            (void)snprintf(path, sizeof path, "%s/%.*s%s", root, (int)name.size, name.data,
                           is_module ? ".py" : "/");
            if (!access(path, F_OK)) {
                lf_add_application(name);
            }
        }
    }
}

/* multiprocessing and loky give a worker a command line of their own, so its parent's is read. */
static size_t read_command(char *line, size_t capacity) {
    enum { MAX_GENERATIONS = 4 };
    static const char *const marks[] = {"from multiprocessing.", "popen_loky_posix"};
    size_t size = 0;
    uint32_t pid = (uint32_t)getpid();
    for (int generation = 0; generation < MAX_GENERATIONS && pid > 0; generation++) {
        char path[64];
        (void)snprintf(path, sizeof path, "/proc/%u/cmdline", pid);
        size = read_start(path, line, capacity);
        if (!memmem(line, size, marks[0], strlen(marks[0])) &&
            !memmem(line, size, marks[1], strlen(marks[1]))) {
            break;
        }
        lf_process_stat process;
        lf_process_read_stat(pid, &process);
        pid = process.parent;
    }
    return size;
}

/* The package of a script that lies in one, or that an installer's stub calls. `text` backs it. */
static lf_bytes package_of_script(const char *script, char *text, size_t capacity) {
    if (lf_within_library(script)) {
        return top_name(lf_within_library(script));
    }
    const char *name = strrchr(script, '/');
    const char *found = "";
    if (name && !strstr(name, ".py") && read_start(script, text, capacity) < capacity - 2) {
        for (const char *at = text; (at = strstr(at, "\nfrom "));) {
            found = at += strlen("\nfrom ");
        }
    }
    return top_name(found);
}

/* After an option that we do not know, which may be a switch, only "shop.wsgi:application" does:
 * not a broker's URL, or a class such as a scheduler. */
static bool names_application(const char *option, const char *word) {
    const char *end = word + strspn(word, LETTERS);
    while (*end == '.') {
        end += 1 + strspn(end + 1, LETTERS);
    }
    bool is_expected =
        *option != '-' || is_among(" -A --app -w --module --preload ", lf_bytes_of(option));
    if (*end == ':') {
        return is_expected ? top_name(end + 1).size : end[1] >= 'a' && end[1] <= 'z';
    }
    return !*end && is_expected;
}

static void add_from_command(const char *roots) {
    char line[4096];
    char script[1024];
    const char *end = line + read_command(line, sizeof line);
    const char *word = lf_word_after(line);
    const char *executable = strrchr(line, '/') ? strrchr(line, '/') + 1 : line;
    lf_bytes program = top_name(executable);
    if (!is_among(SERVERS, program)) {
        lf_python_command python = {0};
        while (word < end && !lf_python_command_take(&python, word)) {
            word = lf_word_after(word);
        }
        if (!python.module && !python.script) {
            return;
        }
        program = python.module ? top_name(python.module)
                                : package_of_script(python.script, script, sizeof script);
        add_if_installed(roots, program);
        word = lf_word_after(word);
    }
    for (const char *option = ""; word < end && is_among(SERVERS, program);
         word = lf_word_after(word)) {
        const char *value = lf_after(word, "--app=");
        if (value || names_application(option, word)) {
            add_if_installed(roots, top_name(value ? value : word));
        }
        option = strchr(word, '=') ? "" : word;
    }
}

/* `path` is of a distribution's direct_url.json, and has room for another name. */
static void add_distribution(const char *roots, char *path) {
    char text[1024];
    read_start(path, text, sizeof text);
    char *name = strrchr(path, '/') + 1;
    if (!strstr(text, "\"dir_info\"")) {
        return;
    }
    /* conda builds each of its packages from a folder. */
    memcpy(name, "INSTALLER", sizeof "INSTALLER");
    read_start(path, text, sizeof text);
    memcpy(name, "RECORD", sizeof "RECORD");
    FILE *record = lf_after(text, "conda") ? NULL : fopen(path, "re");
    char last[NAME_MAX] = "";
    while (record && fgets(text, sizeof text, record)) {
        lf_bytes top = top_name(text);
        bool is_code = strstr(text, ".py,") && (text[top.size] == '/' || text[top.size] == '.');
        if (is_code && (strlen(last) != top.size || !lf_after(text, last))) {
            (void)snprintf(last, sizeof last, "%.*s", (int)top.size, top.data);
            add_if_installed(roots, top);
        }
    }
    if (record) {
        (void)fclose(record);
    }
}

static void add_installed_from_folders(const char *roots) {
    for (const char *root = roots; *root; root = lf_word_after(root)) {
        char pattern[PATH_MAX];
        (void)snprintf(pattern, sizeof pattern, "%s/*.dist-info/direct_url.json", root);
        glob_t found;
        if (holds_packages(root) && !glob(pattern, 0, NULL, &found)) {
            for (size_t i = 0; i < found.gl_pathc; i++) {
                add_distribution(roots, found.gl_pathv[i]);
            }
            globfree(&found);
        }
    }
}

void lf_application_find(const char *roots) {
    static const char *const variables[] = {"DJANGO_SETTINGS_MODULE", "FLASK_APP"};
    add_from_command(roots);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        add_if_installed(roots, top_name(value ? value : ""));
    }
    add_installed_from_folders(roots);
}
