/* The token: how a request carries it, and a comparison whose time tells nothing of it.
 * Any thread. */
#ifndef LF_HTTP_TOKEN_H
#define LF_HTTP_TOKEN_H

#include "model/endpoint.h"

#define LF_TOKEN_RULE "1 to 256 printable ASCII characters, with no space"

/* Takes a token as a user gave it, without the white space around it: a secret that `echo` made
 * ends in a line break. False if it breaks LF_TOKEN_RULE. */
bool lf_token_parse(const char *text, char token[LF_TOKEN_SIZE]);

/* Its digest, so that not even its length shows in the time. Zeroed, it matches nothing. */
typedef struct {
    bool is_set;
    unsigned char digest[32];
} lf_token;

/* An empty `text` leaves it unset. False if the hash is not to be had. */
bool lf_token_init(lf_token *token, const char *text);

/* Each takes the value of an Authorization header. Basic's user name is of no account. */
bool lf_token_is_bearer(const lf_token *token, const char *authorization);
bool lf_token_is_password(const lf_token *token, const char *authorization);

/* What follows `liveflame.token.` in a list of subprotocols, to the end of the list; or NULL. */
const char *lf_token_find_subprotocol(const char *list);
bool lf_token_is_subprotocol(const lf_token *token, const char *found);

#endif
