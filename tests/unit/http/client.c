#include "client.h"

#include "http/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

received last;

static gnutls_session_t sessions[1024];

static int connect_to(const char *source, const char *host, uint16_t port, int receive_buffer) {
    lf_ip_address address;
    assert_true(lf_address_parse_loopback(host, &address));
    lf_address_set_port(&address, port);
    int client = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (client < 0) {
        fail_msg("socket: %s", strerror(errno));
        return client; /* not reached, which the analyzer cannot tell */
    }
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (receive_buffer) {
        setsockopt(client, SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);
    }
    lf_ip_address from;
    if (source && lf_address_parse_loopback(source, &from)) {
        assert_return_code(bind(client, &from.any, sizeof from), errno);
    }
    assert_return_code(connect(client, &address.any, sizeof address), errno);
    return client;
}

int client_connect(const char *host, uint16_t port, int receive_buffer) {
    return connect_to(NULL, host, port, receive_buffer);
}

int client_connect_from(const char *source, uint16_t port) {
    return connect_to(source, "127.0.0.1", port, 0);
}

gnutls_session_t client_secure(int client, const char *priorities, size_t longest_record) {
    static gnutls_certificate_credentials_t anonymous;
    assert_true(anonymous || !gnutls_certificate_allocate_credentials(&anonymous));
    gnutls_session_t *session = &sessions[client];
    assert_false(gnutls_init(session, GNUTLS_CLIENT | GNUTLS_NO_SIGNAL) ||
                 gnutls_priority_set_direct(*session, priorities, NULL) ||
                 gnutls_credentials_set(*session, GNUTLS_CRD_CERTIFICATE, anonymous) ||
                 (longest_record && gnutls_record_set_max_size(*session, longest_record)));
    gnutls_transport_set_int(*session, client);
    return gnutls_handshake(*session) ? NULL : *session;
}

void client_forget(int client) {
    if (sessions[client]) {
        gnutls_deinit(sessions[client]);
        sessions[client] = NULL;
    }
}

void client_write(int client, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)data + done;
        ssize_t count = sessions[client] ? gnutls_record_send(sessions[client], rest, size - done)
                                         : send(client, rest, size - done, MSG_NOSIGNAL);
        assert_true(count > 0);
        done += (size_t)count;
    }
}

void client_send(int client, const char *line, const char *headers, const char *body) {
    char *text = NULL;
    const char *host = strncmp(headers, "Host", 4) != 0 ? "Host: localhost\r\n" : "";
    int size = asprintf(&text, "%s HTTP/1.1\r\n%s%sContent-Length: %zu\r\n\r\n%s", line, host,
                        headers, strlen(body), body);
    client_write(client, text, (size_t)size);
    free(text);
}

static void read_exactly(int client, void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        char *rest = (char *)out + done;
        ssize_t count = sessions[client] ? gnutls_record_recv(sessions[client], rest, size - done)
                                         : recv(client, rest, size - done, 0);
        assert_true(count > 0);
        done += (size_t)count;
    }
}

static void read_through(int client, const char *ending, char *out, size_t capacity) {
    size_t size = 0;
    while (size < strlen(ending) || strcmp(out + size - strlen(ending), ending) != 0) {
        assert_true(size + 1 < capacity);
        read_exactly(client, out + size++, 1);
        out[size] = '\0';
    }
}

static void read_body(int client, size_t size) {
    assert_true(size < sizeof last.body - last.size);
    read_exactly(client, last.body + last.size, size);
    last.size += size;
}

static int finish_body(void) {
    last.body[last.size] = '\0';
    cJSON_Delete(last.json);
    last.json = cJSON_Parse(last.body);
    return last.status;
}

int client_read_head(int client) {
    read_through(client, "\r\n\r\n", last.head, sizeof last.head);
    assert_memory_equal(last.head, "HTTP/1.1 ", 9);
    last.status = (int)strtol(last.head + 9, NULL, 10);
    last.size = 0;
    return finish_body();
}

int client_read(int client) {
    client_read_head(client);
    const char *length = strstr(last.head, "Content-Length: ");
    if (length) {
        read_body(client, strtoul(strchr(length, ' '), NULL, 10));
    }
    for (size_t size = strstr(last.head, "Transfer-Encoding: chunked") != NULL; size;) {
        char line[32];
        read_through(client, "\r\n", line, sizeof line);
        size = strtoul(line, NULL, 16);
        read_body(client, size);
        read_exactly(client, line, 2);
    }
    return finish_body();
}

int client_read_frame(int client) {
    unsigned char bytes[8];
    read_exactly(client, bytes, 2);
    assert_true(bytes[0] & 0x80);
    last.status = bytes[0] & 0x0f;
    size_t size = bytes[1];
    if (size >= 126) {
        size_t width = size == 126 ? 2 : 8;
        read_exactly(client, bytes, width);
        size = 0;
        for (size_t i = 0; i < width; i++) {
            size = size << 8 | bytes[i];
        }
    }
    last.size = 0;
    read_body(client, size);
    return finish_body();
}

void client_send_frame(int client, int opcode, const void *payload, uint16_t size) {
    /* The mask is all zeros, which leaves the payload as it is. */
    unsigned char head[8] = {0x80 | opcode, 0x80 | (size < 126 ? size : 126)};
    if (size >= 126) {
        head[2] = size >> 8;
        head[3] = size & 0xff;
    }
    client_write(client, head, size < 126 ? 6 : 8);
    client_write(client, payload, size);
}

void client_expect_end(int client) {
    ssize_t count;
    do {
        count = recv(client, last.body, sizeof last.body, 0);
    } while (count > 0);
    assert_true(count == 0 || errno == ECONNRESET);
}

void last_take_body(const char *data, size_t size) {
    assert_true(size < sizeof last.body);
    memcpy(last.body, data, size);
    last.size = size;
    finish_body();
}

const cJSON *last_field(const char *name) {
    const cJSON *field = cJSON_GetObjectItemCaseSensitive(last.json, name);
    if (!field) {
        fail_msg("no %s in <%.900s>", name, last.body);
    }
    return field;
}

double last_number(const char *name) {
    assert_true(cJSON_IsNumber(last_field(name)));
    return last_field(name)->valuedouble;
}
