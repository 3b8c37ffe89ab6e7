#include "input.h"

static void **blocks;
static size_t block_count;
static size_t block_capacity;

lf_bytes take_bytes(lf_bytes *input, size_t most) {
    lf_bytes front = {input->data, most < input->size ? most : input->size};
    *input = (lf_bytes){input->data + front.size, input->size - front.size};
    return front;
}

uint64_t take_number(lf_bytes *input, size_t size) {
    lf_bytes bytes = take_bytes(input, size);
    uint64_t number = 0;
    while (bytes.size) {
        number = number << 8 | (uint8_t)bytes.data[--bytes.size];
    }
    return number;
}

lf_bytes take_until(lf_bytes *input, char separator) {
    const char *found = memchr(input->data, separator, input->size);
    lf_bytes front = take_bytes(input, found ? (size_t)(found - input->data) : input->size);
    take_bytes(input, 1);
    return front;
}

void *scratch(size_t size) {
    if (block_count == block_capacity) {
        block_capacity = block_capacity * 2 + 64;
        void **more = realloc((void *)blocks, block_capacity * sizeof *blocks);
        REQUIRE(more);
        blocks = more;
    }
    void *block = calloc(size ? size : 1, 1);
    REQUIRE(block);
    return blocks[block_count++] = block;
}

char *text_of(lf_bytes bytes) {
    return memcpy(scratch(bytes.size + 1), bytes.data, bytes.size);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    fuzz((lf_bytes){data, size});
    while (block_count) {
        free(blocks[--block_count]);
    }
    return 0;
}
