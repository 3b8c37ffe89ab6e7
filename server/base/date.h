/* Dates in UTC. The C library's take a lock and read the environment, which the host may be
 * changing. Callable anywhere. */
#ifndef LF_BASE_DATE_H
#define LF_BASE_DATE_H

#include <stdint.h>

typedef struct {
    int16_t year;
    uint8_t month; /* from 1, as is the day */
    uint8_t day;
    uint8_t hour;
    uint8_t minute;
    uint8_t second;
} lf_date;

/* A time before 1970 or after 9999 becomes the nearest one within. */
lf_date lf_date_of(int64_t unix_seconds);

int64_t lf_date_seconds(lf_date date);

#endif
