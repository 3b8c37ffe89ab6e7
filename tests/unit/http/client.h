/* A small blocking HTTP and WebSocket client for loopback. Whatever goes wrong fails the test. */
#ifndef LF_TEST_CLIENT_H
#define LF_TEST_CLIENT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cJSON.h>
#include <cmocka.h>
#include <gnutls/gnutls.h>
#include <stdbool.h>

enum { TIMEOUT_SECONDS = 20 };

#define HANDSHAKE_HEADERS                                                                          \
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAECAwQFBgcICQoLDA0ODw==\r\n"
#define UPGRADE_HEADERS                                                                            \
    "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n" HANDSHAKE_HEADERS

/* A response or a WebSocket message. There is one, which each read overwrites. */
typedef struct {
    int status; /* or the frame's opcode */
    char head[2048];
    char body[8 << 20];
    size_t size;
    cJSON *json; /* NULL unless the body is JSON */
} received;
extern received last;

/* With a small `receive_buffer`, the server soon notices that the client does not read. */
int client_connect(const char *host, uint16_t port, int receive_buffer);

/* From another address of loopback. */
int client_connect_from(const char *source, uint16_t port);

/* Shakes hands, with GnuTLS's `priorities`; all that follows goes through TLS. NULL if refused. */
gnutls_session_t client_secure(int client, const char *priorities, size_t longest_record);

/* Before it is closed. */
void client_forget(int client);

void client_write(int client, const void *data, size_t size);

/* `line` is "METHOD TARGET". `headers` end with CRLF, and replace Host if they start with it. */
void client_send(int client, const char *line, const char *headers, const char *body);

/* Each reads into `last`, and returns its status. */
int client_read_head(int client);
int client_read(int client);
int client_read_frame(int client);

void client_send_frame(int client, int opcode, const void *payload, uint16_t size);

/* Reads and discards up to the end of the connection. */
void client_expect_end(int client);

void last_take_body(const char *data, size_t size);
const cJSON *last_field(const char *name);
double last_number(const char *name);

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part)) {                                                                 \
            fail_msg("no <%s> in <%.900s>", part, text);                                           \
        }                                                                                          \
    } while (0)

#endif
