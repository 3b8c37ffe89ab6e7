/* Any bytes become clean text, and clean text stays as it is. Input: a capacity, then the text. */
#include "base/utf8.h"
#include "replies.h"

void fuzz(lf_bytes input) {
    size_t capacity = take_number(&input, 1) + 1;
    char *cut = scratch(capacity);
    size_t cut_size = lf_utf8_clean(cut, capacity, input);
    char *whole = scratch(input.size * 3 + 1);
    size_t size = lf_utf8_clean(whole, input.size * 3 + 1, input);

    REQUIRE(size >= input.size && strlen(whole) == size && is_clean_text(lf_bytes_of(whole)));
    REQUIRE(is_clean_text(input) == (size == input.size && !memcmp(whole, input.data, size)));
    REQUIRE(strlen(cut) == cut_size && is_clean_text(lf_bytes_of(cut)));
    REQUIRE(cut_size <= size && !memcmp(cut, whole, cut_size));
    REQUIRE(size < capacity ? cut_size == size : cut_size + 4 >= capacity);
}
