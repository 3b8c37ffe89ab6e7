/* Everything that reads the interpreter's memory without the GIL, on memory that is damaged before
 * and while it reads. Input: the world's recipe, then changes to it. */
#include "world.h"

#include "base/hash.h"
#include "memory.h"
#include "python/code.h"
#include "python/gc_frame.h"
#include "python/gil.h"
#include "python/object.h"
#include "python/stack.h"

/* A real read takes about a microsecond, so this is a sampler that is stuck for a second. */
enum { MAX_READS = 1 << 20, MAX_CHANGES = 32 };

typedef struct {
    size_t at_read;
    lf_address address;
    uint64_t value;
    size_t size;
} change;

static change changes[MAX_CHANGES];
static size_t change_count;
static lf_address collecting_frame;

/* These three would need a running interpreter. */

lf_address lf_py_greenlet_top_frame(lf_address greenlet) {
    (void)greenlet;
    return 0;
}

PyObject *__wrap_PyImport_GetModuleDict(void) {
    return (PyObject *)world.modules;
}

lf_address lf_py_gc_frame(lf_address interpreter) {
    (void)interpreter;
    return collecting_frame;
}

/* The top bit picks a frame. Few objects are other than frames, so most indexes are small. */
static lf_address take_object(lf_bytes *input) {
    size_t code = take_number(input, 1);
    return world_object(code == 0xff ? take_number(input, 2) : code & 0x7f, code >> 7);
}

static change take_change(lf_bytes *input) {
    size_t kind = take_number(input, 1);
    change made = {.address = take_object(input), .size = sizeof(lf_address)};
    made.address += (take_number(input, 1) - 4) * sizeof(lf_address);
    made.at_read = kind & 0x80 ? take_number(input, 1) : 0;
    switch (kind % 4) {
    case 0:
        made.value = take_object(input) + (kind & 4 ? take_number(input, 1) : 0);
        break;
    case 1:
        made.value = world.types[(kind >> 2 & 7) % WORLD_TYPES];
        break;
    case 2:
        made.address += kind >> 2 & 7;
        made.value = take_number(input, made.size = 1);
        break;
    default:
        made.value = take_number(input, (kind >> 2 & 7) + 1);
        made.value = kind & 0x20 ? ~made.value : made.value;
    }
    return made;
}

static void apply_changes(size_t reads) {
    REQUIRE(reads < MAX_READS);
    for (size_t i = 0; reads <= UINT8_MAX && i < change_count; i++) {
        if (changes[i].at_read == reads) {
            world_write(changes[i].address, changes[i].value, changes[i].size);
        }
    }
}

static void check_stack(lf_stack_reader *reader, lf_thread_motion motion) {
    lf_stack stack;
    lf_stack_result result = lf_stack_read(reader, world.thread, motion, &stack);
    REQUIRE(stack.depth <= (result == LF_STACK_READ ? LF_MAX_DEPTH : 0));
    bool truncated = false;
    volatile uint64_t hash = 0; /* the sanitizer checks that the text can be read */
    for (size_t i = 0; i < stack.depth; i++) {
        lf_stack_frame frame = stack.frames[i];
        truncated = truncated || frame.marker == LF_MARKER_ID(LF_MARKER_TRUNCATED);
        REQUIRE(frame.line >= 0 && frame.name.size + frame.file.size < LF_MAX_CODE_SIZE);
        hash = lf_hash_bytes(lf_hash_bytes(hash, frame.name.data, frame.name.size), frame.file.data,
                             frame.file.size);
    }
    REQUIRE(truncated == stack.truncated);
    /* This also tells if the world no longer suits the readers, and the fuzzer gets nowhere. */
    if (!change_count) {
        REQUIRE(result == LF_STACK_READ && !(world.plain && truncated));
        REQUIRE(truncated || stack.depth == world.depth + (collecting_frame != 0));
    }
}

static void count_state(void *count, lf_py_thread thread, int rank) {
    (void)rank;
    REQUIRE(thread.state && thread.pthread);
    ++*(size_t *)count;
}

static void check_threads(void) {
    size_t states = 0;
    bool several = false;
    bool whole = lf_py_list_states(count_state, &states);
    lf_py_states_version(&several);
    lf_py_read_gil(world.thread);
    lf_py_is_in_gil(world.thread, world.thread.state);
    lf_py_now_running(world.thread);
    REQUIRE(change_count || (whole && several && states == 2));
}

static void check_names(void) {
#define HASH_NAME(name, text) lf_py_keys[LF_KEY_##name] = world_hash(text);
    LF_PY_NAMES(HASH_NAME)
    lf_py_prepare_thread_names();
    for (int remembered = 0; remembered < 2; remembered++) {
        size_t size = lf_py_thread_name(world.thread.pthread, scratch(LF_THREAD_NAME_SIZE));
        REQUIRE(size <= LF_THREAD_NAME_SIZE && (change_count || !size == !world.name_length));
    }
}

void fuzz(lf_bytes input) {
    static lf_stack_reader *reader;
    static lf_budget budget;
    if (!reader) {
        lf_budget_init(&budget, SIZE_MAX / 2);
        REQUIRE((reader = lf_stack_reader_new(&budget)));
    }
    size_t choice = take_number(&input, 1);
    memory_reset(apply_changes);
    world_build(&input);
    collecting_frame = choice & 0x80 ? world_object(choice >> 3, true) : 0;
    for (change_count = 0; input.size && change_count < MAX_CHANGES; change_count++) {
        changes[change_count] = take_change(&input);
    }
    if (choice % 8 < 6) {
        check_stack(reader, (lf_thread_motion)(choice % 8 % 3));
    } else if (choice % 8 == 6) {
        check_threads();
    } else {
        check_names();
    }
}
