/* What a listener leaves in the file system: a Unix socket, and its entry in the registry. */
#include "endpoints.h"

#include "http/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

static struct sockaddr_un address = {.sun_family = AF_UNIX};

static lf_endpoint *unix_endpoint(void) {
    lf_endpoint *endpoint = endpoint_at("");
    snprintf(endpoint->path, sizeof endpoint->path, "%s/socket", scratch_folder());
    memcpy(address.sun_path, endpoint->path, sizeof endpoint->path);
    unlink(address.sun_path);
    return endpoint;
}

static int bind_another(void) {
    int other = own(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_false(bind(other, (struct sockaddr *)&address, sizeof address) || listen(other, 4));
    return other;
}

static int ask_socket(const char *headers) {
    int client = own(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_return_code(connect(client, (struct sockaddr *)&address, sizeof address), errno);
    client_send(client, "GET /api/v1/status", headers, "");
    return client_read(client);
}

static mode_t mode_of(const char *path) {
    struct stat file;
    return lstat(path, &file) ? 0 : file.st_mode;
}

static void a_socket_is_private_under_any_umask_and_is_removed(void **state) {
    (void)state;
    static const mode_t masks[] = {0, 0777};
    for (size_t i = 0; i < sizeof masks / sizeof *masks; i++) {
        lf_endpoint *endpoint = unix_endpoint();
        mode_t before = umask(masks[i]);
        listen_instead(endpoint);
        assert_int_equal(umask(before), masks[i]);
        assert_int_equal(mode_of(address.sun_path), S_IFSOCK | 0600);
        assert_int_equal(ask_socket(""), 200);
        assert_int_equal(ask_socket("Host: ops.test\r\n"), 401);
        assert_int_equal(ask_socket("Host: ops.test\r\n" BEARER), 200);
        listen_instead(endpoint_at("localhost"));
        assert_int_equal(mode_of(address.sun_path), 0);
    }
}

static void only_a_stale_socket_is_replaced(void **state) {
    (void)state;
    lf_endpoint *endpoint = unix_endpoint();
    pause_server();
    close(open(address.sun_path, O_WRONLY | O_CREAT, 0600));
    assert_cannot_listen(endpoint, ENOTSOCK);
    assert_int_equal(unlink(address.sun_path), 0);
    assert_int_equal(symlink("elsewhere", address.sun_path), 0);
    assert_cannot_listen(endpoint, ENOTSOCK);
    assert_int_equal(unlink(address.sun_path), 0);
    int other = bind_another();
    endpoint->is_inherited = true;
    assert_cannot_listen(endpoint, EADDRINUSE);
    hang_up(other);
    endpoint->is_inherited = false;
    listen_instead(endpoint);
    assert_int_equal(ask_socket(""), 200);

    /* Nor is its successor's socket removed. */
    assert_int_equal(unlink(address.sun_path), 0);
    bind_another();
    listen_instead(endpoint_at("localhost"));
    assert_true(S_ISSOCK(mode_of(address.sun_path)));
}

static char entry[1200]; /* the last of those counted */

static size_t count_entries(void) {
    char pattern[128];
    snprintf(pattern, sizeof pattern, "%s/liveflame-dashboard-*", scratch_folder());
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    snprintf(entry, sizeof entry, "%s", count ? found.gl_pathv[count - 1] : "");
    globfree(&found);
    return count;
}

static void assert_child_succeeds(bool (*act)(lf_endpoint *), lf_endpoint *endpoint) {
    pause_server();
    pid_t child = fork();
    if (!child) {
        _exit(!act(endpoint));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    resume_server();
}

static bool abandon(lf_endpoint *endpoint) {
    (void)endpoint;
    lf_server_abandon(server);
    return true;
}

static void a_forked_child_removes_nothing(void **state) {
    (void)state;
    listen_instead(unix_endpoint());
    assert_child_succeeds(abandon, NULL);
    assert_int_equal(ask_socket(""), 200);
    assert_int_equal(count_entries(), 1);
}

static bool take_over_as_another_user(lf_endpoint *endpoint) {
    lf_budget budget = {.limit = 1 << 20};
    lf_listeners listeners = {.budget = &budget};
    lf_listening taken;
    endpoint->token[0] = '\0';
    if (setuid(OTHER_USER) || !lf_listeners_open(&listeners, endpoint, "", &taken) ||
        errno != EACCES) {
        return false;
    }
    endpoint->is_inherited = true;
    return !lf_listeners_open(&listeners, endpoint, "", &taken);
}

static void an_successor_replaces_the_socket_of_another_user(void **state) {
    (void)state;
    if (geteuid() != 0) {
        print_message("skipped: only root can become another user\n");
        skip();
    }
    lf_endpoint *endpoint = unix_endpoint();
    hang_up(bind_another());
    assert_false(chmod(address.sun_path, 0600) || chmod(scratch_folder(), 0777));
    assert_child_succeeds(take_over_as_another_user, endpoint);
    assert_int_equal(chmod(scratch_folder(), 0700), 0);
}

static lf_budget budget = {.limit = 1 << 20};

static bool leave_an_entry(lf_endpoint *endpoint) {
    return lf_registration_new(&budget, endpoint, 1, &(lf_descriptor){0}, "gone.py");
}

static void an_entry_lasts_as_long_as_its_listener(void **state) {
    (void)state;
    assert_child_succeeds(leave_an_entry, endpoint_at("::1"));
    assert_int_equal(count_entries(), 1);
    listen_instead(endpoint_at("127.0.0.1"));
    assert_int_equal(count_entries(), 1);
    assert_int_equal(mode_of(entry), S_IFREG | 0600);
    int file = own(open(entry, O_RDONLY));
    char text[1024];
    ssize_t size = read(file, text, sizeof text);
    char ending[128];
    int length =
        snprintf(ending, sizeof ending, "command=app.py%curl=http://127.0.0.1:%u/%ctoken=" TOKEN, 0,
                 listening.port, 0);
    assert_true(size > length);
    assert_memory_equal(text + size - length - 1, ending, length + 1);
    pause_server();
    lf_server_unlisten(server, listening.id);
    assert_int_equal(count_entries(), 0);
}

static void an_entry_is_kept_fresh_and_put_back(void **state) {
    (void)state;
    static const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    lf_registration *registration =
        lf_registration_new(&budget, endpoint_at("::1"), 1, &(lf_descriptor){0}, "");
    lf_time due = lf_registration_refresh(registration, lf_clock_now());
    assert_int_equal(count_entries(), 1);
    assert_int_equal(utimensat(AT_FDCWD, entry, long_ago, 0), 0);
    due = lf_registration_refresh(registration, due);
    struct stat file;
    assert_true(!stat(entry, &file) && file.st_mtime > 1);

    /* A link under its name is neither followed nor removed. */
    char link[sizeof entry];
    memcpy(link, entry, sizeof link);
    assert_false(unlink(link) || symlink("target", link));
    lf_registration_refresh(registration, due);
    assert_int_equal(unlink(link), 0);
    assert_int_equal(count_entries(), 1);
    assert_int_equal(mode_of(entry), S_IFREG | 0600);

    /* Whether a process of another namespace lives shows only in the time of its entry. */
    char foreign[128];
    snprintf(foreign, sizeof foreign, "%s/liveflame-dashboard-1-2147483647-0", scratch_folder());
    close(open(foreign, O_WRONLY | O_CREAT, 0600));
    listen_instead(endpoint_at("localhost"));
    assert_true(mode_of(foreign));
    assert_int_equal(utimensat(AT_FDCWD, foreign, long_ago, 0), 0);
    listen_instead(endpoint_at("localhost"));
    assert_false(mode_of(foreign));
    lf_registration_free(registration);
    assert_int_equal(count_entries(), 1);
    assert_int_equal(budget.used, 0);
}

static void without_a_folder_it_serves_and_says_so(void **state) {
    (void)state;
    lf_endpoint *endpoint = endpoint_at("127.0.0.1");
    snprintf(endpoint->registry, sizeof endpoint->registry, "/proc/no-such-folder");
    listen_instead(endpoint);
    assert_int_equal(ask_with("GET /api/v1/status", "Via: relay\r\n", ""), 401);
    assert_contains(last.body, "start it with LIVEFLAME_TOKEN");
}

int run_place_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(a_socket_is_private_under_any_umask_and_is_removed),
        SERVER_TEST(only_a_stale_socket_is_replaced),
        SERVER_TEST(a_forked_child_removes_nothing),
        SERVER_TEST(an_successor_replaces_the_socket_of_another_user),
        SERVER_TEST(an_entry_lasts_as_long_as_its_listener),
        SERVER_TEST(an_entry_is_kept_fresh_and_put_back),
        SERVER_TEST(without_a_folder_it_serves_and_says_so),
    };
    return cmocka_run_group_tests_name("places", tests, NULL, NULL);
}
