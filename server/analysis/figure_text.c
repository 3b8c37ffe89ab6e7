#include "analysis/figure_text.h"

#include "base/date.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    int64_t below;
    int64_t size;
    const char *name;
} figure_unit;

static lf_figure figure_in(const figure_unit *unit, int64_t amount) {
    amount = lf_time_clamp(amount, 0, INT64_MAX / 128);
    while (amount >= unit->below) {
        unit++;
    }
    lf_figure figure;
    for (int decimals = unit->size > 1 ? 2 : 0, scale = decimals ? 100 : 1;;
         decimals--, scale /= 10) {
        int64_t scaled = (amount * scale + unit->size / 2) / unit->size;
        if (!decimals) {
            snprintf(figure.text, sizeof figure.text, "%" PRId64 " %s", scaled, unit->name);
            return figure;
        }
        if (scaled < 1000) {
            snprintf(figure.text, sizeof figure.text, "%d.%0*d %s", (int)scaled / scale, decimals,
                     (int)scaled % scale, unit->name);
            return figure;
        }
    }
}

lf_figure lf_figure_of_time(lf_time duration) {
    static const figure_unit units[] = {
        {1000, 1, "us"},
        {999500, LF_MILLISECOND, "ms"},
        {599500 * LF_MILLISECOND, LF_SECOND, "s"},
        {10770 * LF_SECOND, 60 * LF_SECOND, "min"},
        {INT64_MAX, 3600 * LF_SECOND, "h"},
    };
    return figure_in(units, duration);
}

lf_figure lf_figure_of_bytes(int64_t amount) {
    static const figure_unit bytes[] = {
        {1000, 1, "B"},
        {999 << 10, 1 << 10, "KiB"},
        {999 << 20, 1 << 20, "MiB"},
        {INT64_MAX, 1 << 30, "GiB"},
    };
    return figure_in(bytes, amount);
}

lf_figure lf_figure_of_weight(lf_mode mode, lf_weight weight) {
    if (lf_mode_table[mode].unit == LF_UNIT_COUNT) {
        lf_figure figure;
        snprintf(figure.text, sizeof figure.text, "%" PRId64, weight);
        return figure;
    }
    return lf_mode_table[mode].unit == LF_UNIT_BYTES ? lf_figure_of_bytes(weight)
                                                     : lf_figure_of_time(weight);
}

lf_figure lf_figure_of_share(lf_weight part, lf_weight whole) {
    double percent = whole > 0 && part > 0 ? 100 * (double)part / (double)whole : 0;
    lf_figure figure = {"<1%"};
    if (percent == 0 || percent >= 0.5) {
        snprintf(figure.text, sizeof figure.text, "%d%%",
                 percent < 1e9 ? (int)(percent + 0.5) : 1000000000);
    }
    return figure;
}

lf_figure lf_figure_of_count(uint64_t count) {
    lf_figure figure = {""};
    if (count >= 1000) {
        figure = lf_figure_of_count(count / 1000);
    }
    size_t size = strlen(figure.text);
    snprintf(figure.text + size, sizeof figure.text - size, size ? ",%03u" : "%u",
             (unsigned)(count % 1000));
    return figure;
}

lf_figure lf_figure_of_date(lf_time unix_time) {
    lf_date date = lf_date_of(unix_time / LF_SECOND);
    lf_figure figure;
    snprintf(figure.text, sizeof figure.text, "%04d-%02d-%02d %02d:%02d:%02d UTC", date.year,
             date.month, date.day, date.hour, date.minute, date.second);
    return figure;
}

lf_figure lf_figure_of_tenths(double number) {
    int64_t tenths = number < 1e15 ? (int64_t)(number * 10 + 0.5) : 0;
    lf_figure figure = lf_figure_of_count((uint64_t)(tenths + 5) / 10);
    if (tenths < 100 && tenths % 10) {
        snprintf(figure.text, sizeof figure.text, "%d.%d", (int)tenths / 10, (int)tenths % 10);
    }
    return figure;
}
