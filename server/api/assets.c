#include "api/assets.h"

const lf_asset *lf_assets_find(const lf_asset *assets, const char *path) {
    if (!assets || path[0] != '/') {
        return NULL;
    }
    const char *name = path[1] ? path + 1 : "index.html";
    while (assets->path && strcmp(assets->path, name) != 0) {
        assets++;
    }
    return assets->path ? assets : NULL;
}

lf_bytes lf_assets_offline_page(const lf_asset *assets) {
    const lf_asset *page = lf_assets_find(assets, "/offline.html");
    return page ? (lf_bytes){(const char *)page->data, page->size} : (lf_bytes){0};
}

const char *lf_assets_type(const lf_asset *asset) {
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".json", "application/json"},
        {".svg", "image/svg+xml"},
        {".png", "image/png"},
        {".ico", "image/x-icon"},
        {".woff2", "font/woff2"},
    };
    const char *ending = strrchr(asset->path, '.');
    for (size_t i = 0; ending && i < sizeof types / sizeof *types; i++) {
        if (!strcmp(types[i][0], ending)) {
            return types[i][1];
        }
    }
    return "application/octet-stream";
}
