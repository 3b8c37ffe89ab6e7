#include "replies.h"

bool is_clean_text(lf_bytes text) {
    static const uint32_t least[] = {1, 0, 0x80, 0x800, 0x10000};
    while (text.size) {
        uint32_t character = (uint32_t)take_number(&text, 1);
        unsigned ones = 0;
        while (character << ones & 0x80) {
            ones++;
        }
        if (ones == 1 || ones > 4) {
            return false;
        }
        character &= 0x7fU >> ones;
        for (unsigned i = 1; i < ones; i++) {
            uint32_t next = (uint32_t)take_number(&text, 1);
            if (next >> 6 != 2) {
                return false;
            }
            character = character << 6 | (next & 0x3f);
        }
        if (character < least[ones] || character > 0x10ffff || character >> 11 == 0xd800 >> 11) {
            return false;
        }
    }
    return true;
}

cJSON *require_json(lf_bytes text) {
    REQUIRE(is_clean_text(text));
    if (text.size && text.data[text.size - 1] == '\n') {
        text.size--;
    }
    /* cJSON lets these pass inside a string, and browsers do not. */
    for (size_t i = 0; i < text.size; i++) {
        REQUIRE((unsigned char)text.data[i] >= ' ');
    }
    const char *end = NULL;
    cJSON *json = cJSON_ParseWithLengthOpts(text.data, text.size, &end, false);
    REQUIRE(cJSON_IsObject(json) && end == text.data + text.size);
    return json;
}

int64_t require_folded(lf_bytes text) {
    REQUIRE(is_clean_text(text) && !memchr(text.data, '\r', text.size));
    REQUIRE(!text.size || text.data[text.size - 1] == '\n');
    int64_t total = 0;
    while (text.size) {
        lf_bytes line = take_until(&text, '\n');
        const char *space = memrchr(line.data, ' ', line.size);
        REQUIRE(space && space > line.data && (space[-1] == ')' || space[-1] == ']'));
        char *end = NULL;
        int64_t weight = strtoll(space, &end, 10);
        REQUIRE(weight > 0 && end == line.data + line.size);
        total += weight;
    }
    return total;
}
