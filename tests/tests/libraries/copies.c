// With COPY, this stands for NVIDIA's cuSPARSE, which has a function that Carmine's lacks.
// With CALLER, it is a library that imports that function. Otherwise it is a program that says whose cuSPARSE it has.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#if defined COPY

int cusparseOnlyInTheCopy(void) { return 0; }

#elif defined CALLER

int cusparseOnlyInTheCopy(void);
int call(void) { return cusparseOnlyInTheCopy(); }

#else

int main(int argc, char** argv) {
    void* library = dlopen(argv[1], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    puts(dlsym(library, "cusparseOnlyInTheCopy") ? "program" : "carmine");
    int (*function)(void) = argc > 2 ? dlsym(library, argv[2]) : NULL;
    if (function) printf("%d\n", function());
}

#endif
