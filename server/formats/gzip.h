/* A gzip stream under a budget. One thread at a time. */
#ifndef LF_FORMATS_GZIP_H
#define LF_FORMATS_GZIP_H

#include "base/buffer.h"

typedef struct lf_gzip lf_gzip;

/* As `lf_encoder_read`. */
typedef size_t lf_byte_reader(void *source, char *out, size_t capacity);

/* It takes all that it needs here, about 80 KiB. NULL without memory. */
lf_gzip *lf_gzip_new(lf_budget *budget, lf_byte_reader *read, void *source);

/* What the source gives, compressed; as `lf_encoder_read`. */
size_t lf_gzip_read(lf_gzip *gzip, char *out, size_t capacity);

/* Accepts NULL. */
void lf_gzip_free(lf_gzip *gzip);

#endif
