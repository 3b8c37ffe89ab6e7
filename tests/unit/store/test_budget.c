/* Blocks of every size, on both sides of the one at which they become mappings. */
#include "rig.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static void a_block_keeps_its_bytes_through_every_resize(void **state) {
    (void)state;
    static unsigned char pattern[MIB];
    for (size_t i = 0; i < sizeof pattern; i++) {
        pattern[i] = (unsigned char)pick(256);
    }
    static const size_t sizes[] = {1, 5000, 65503, 65504, 65536, 300001, MIB};
    unsigned char *block = NULL;
    size_t size = 0;
    for (int i = 0; i < 300; i++) {
        size_t next = sizes[pick(sizeof sizes / sizeof *sizes)];
        block = lf_realloc(&rig.replies, block, next);
        assert_non_null(block);
        assert_null(lf_realloc(&rig.replies, block, rig.replies.limit));
        assert_memory_equal(block, pattern, size < next ? size : next);
        assert_in_range(rig.replies.used, next, next + 64);
        memcpy(block, pattern, size = next);
    }
    lf_free(&rig.replies, block);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
/* malloc gives the first one back too, and then learns to keep such blocks. */
static void a_large_block_goes_back_to_the_kernel(void **state) {
    (void)state;
    for (int i = 0; i < 3; i++) {
        char *block = lf_alloc(&rig.replies, MIB);
        uintptr_t middle = (uintptr_t)memset(block, 1, MIB) + MIB / 2;
        lf_free(&rig.replies, block);
        unsigned char resident = 0;
        assert_int_equal(mincore((void *)(middle - middle % getpagesize()), 1, &resident), -1);
        assert_int_equal(errno, ENOMEM);
    }
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_block_keeps_its_bytes_through_every_resize),
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
        RIG_TEST(a_large_block_goes_back_to_the_kernel),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
