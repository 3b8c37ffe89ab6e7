#include "base/date.h"

enum { DAY = 86400 };

static int64_t leap_days_before(int64_t year) {
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

/* From 1970 to the first of that month. */
static int64_t days_before(int64_t year, unsigned month) {
    static const int16_t in_year[12] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    return (year - 1970) * 365 + leap_days_before(year + (month > 2)) - leap_days_before(1970) +
           in_year[(month - 1) % 12];
}

lf_date lf_date_of(int64_t unix_seconds) {
    int64_t latest = days_before(10000, 1) * DAY - 1;
    int64_t seconds = unix_seconds < 0 ? 0 : unix_seconds > latest ? latest : unix_seconds;
    int64_t days = seconds / DAY;
    lf_date date = {
        .year = (int16_t)(1970 + days / 365),
        .month = 12,
        .hour = (uint8_t)(seconds % DAY / 3600),
        .minute = (uint8_t)(seconds % 3600 / 60),
        .second = (uint8_t)(seconds % 60),
    };
    while (days_before(date.year, 1) > days) {
        date.year--;
    }
    while (days_before(date.year, date.month) > days) {
        date.month--;
    }
    date.day = (uint8_t)(days - days_before(date.year, date.month) + 1);
    return date;
}

int64_t lf_date_seconds(lf_date date) {
    int64_t days = days_before(date.year, date.month) + date.day - 1;
    return days * DAY + date.hour * 3600 + date.minute * 60 + date.second;
}
