// Takes memory in each of the ways that a native library does, for ctypes. Every page is touched.
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <thread>
#include <vector>

namespace {

struct Block {
    void *start;
    void (*release)(void *, size_t);
    size_t size;
};

std::vector<Block> blocks;

void keep(void *start, size_t size, void (*release)(void *, size_t)) {
    memset(start, 1, size);
    blocks.push_back({start, release, size});
}

void by_free(void *start, size_t) {
    free(start);
}

void by_munmap(void *start, size_t size) {
    munmap(start, size);
}

char *map(size_t size) {
    return static_cast<char *>(
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

} // namespace

extern "C" {

void with_malloc(size_t size) {
    keep(malloc(size), size, by_free);
}

void with_calloc(size_t size) {
    keep(calloc(size / 8, 8), size, by_free);
}

void with_realloc(size_t size) {
    keep(realloc(malloc(size / 2), size), size, by_free);
}

void with_memalign(size_t size) {
    void *start = nullptr;
    if (!posix_memalign(&start, 64, size)) {
        keep(start, size, by_free);
    }
}

void with_new(size_t size) {
    keep(new char[size], size, [](void *start, size_t) { delete[] static_cast<char *>(start); });
}

// As an allocator does to align a mapping: it takes too much, and gives back both ends.
void with_mmap(size_t size) {
    char *start = map(3 * size);
    munmap(start, size);
    munmap(start + 2 * size, size);
    keep(start + size, size, by_munmap);
}

void with_mremap(size_t size) {
    keep(mremap(map(size / 2), size / 2, size, MREMAP_MAYMOVE), size, by_munmap);
}

void only_reserve(size_t size) {
    blocks.push_back({map(size), by_munmap, size});
}

// The last block stays as it is.
bool fail_to_grow(size_t size) {
    return !realloc(blocks.back().start, size);
}

void release_on_another_thread() {
    std::thread([] {
        for (const Block &block : blocks) {
            block.release(block.start, block.size);
        }
        blocks = std::vector<Block>();
    }).join();
}
}
