// An allocator that counts its calls in thread-local storage of the usual model, as conda-forge's jemalloc does.

#include <stddef.h>

void* __libc_malloc(size_t size);

static __thread volatile unsigned calls;

void* malloc(size_t size) {
    calls++;
    return __libc_malloc(size);
}
