/* What a server is made with. Plain data; any thread. */
#ifndef LF_MODEL_CONFIG_H
#define LF_MODEL_CONFIG_H

#include "model/options.h"
#include "model/sampler_ops.h"

/* A file of the dashboard. `path` has no leading slash; "index.html" answers `/`. */
typedef struct {
    const char *path;
    const unsigned char *data;
    size_t size;
} lf_asset;

/* Whatever it points to must outlive the server. */
typedef struct {
    lf_sampler_ops sampler;
    lf_options settings;
    const char *python;       /* the interpreter's version */
    const char *command;      /* the program's name, for the page's title; any bytes */
    const char *const *roots; /* the folders of `sys.path`, ending with NULL; may be NULL */
    const lf_asset *assets;   /* ends with a NULL path */

    /* Called on the server thread once a detach has been asked for, here or of the owner. It has
     * another thread end the server as at an exit, and then call `lf_server_forget`. False if it
     * cannot now, and it is then called again. May be NULL. */
    bool (*detach)(void);
} lf_server_config;

#endif
