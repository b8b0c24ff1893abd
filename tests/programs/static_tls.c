// As a library, it has as much thread-local storage as a sanitizer's. As a program, it uses that from two threads.

#ifdef LIBRARY
static __thread volatile char storage[BYTES] __attribute__((tls_model("initial-exec"))) = {[BYTES - 1] = 40};

int next(void) { return ++storage[BYTES - 1]; }
#else
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

int next(void);

static void* print_next(void* unused) {
    printf("%d ", next());
    return unused;
}

int main(int count, char** arguments) {
    pthread_t thread;
    print_next(NULL);
    print_next(NULL);
    pthread_create(&thread, NULL, print_next, NULL);
    pthread_join(thread, NULL);
    for (int i = 1; i < count; i++) printf("[%s] ", arguments[i]);
    fflush(stdout);
    return system("echo $GLIBC_TUNABLES");
}
#endif
