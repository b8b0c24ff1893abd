// With COPY, this stands for NVIDIA's cuRAND. Otherwise it is a program that draws a number from MTGP32.

#include <stdio.h>

int curandCreateGeneratorHost(void** generator, int kind);
int curandGenerate(void* generator, unsigned* values, size_t count);

#ifdef COPY

int curandCreateGeneratorHost(void** generator, int kind) { return *generator = (char*)0 + kind, 0; }
int curandGenerate(void* generator, unsigned* values, size_t count) { return *values = (size_t)generator + count, 0; }

#else

int main(void) {
    void* generator;
    unsigned value = 0;
    const int status = curandCreateGeneratorHost(&generator, 141) ?: curandGenerate(generator, &value, 1);
    printf("%d %u\n", status, value);
}

#endif
