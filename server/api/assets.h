/* The dashboard's files. They are in memory, so no path reaches the disk. Any thread. */
#ifndef LF_API_ASSETS_H
#define LF_API_ASSETS_H

#include "model/config.h"

/* The file that a request's path names, or NULL. */
const lf_asset *lf_assets_find(const lf_asset *assets, const char *path);

/* The dashboard as one file, for the format html. Empty in a build that has none. */
lf_bytes lf_assets_offline_page(const lf_asset *assets);

const char *lf_assets_type(const lf_asset *asset);

#endif
