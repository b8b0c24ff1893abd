// Reads XLA_FLAGS as XLA does, after a script has set it to the argument. It holds the names of the flags in KNOWN.

#include <stdio.h>
#include <stdlib.h>

const char* const known[] = {KNOWN};

int main(int argc, char** argv) {
    if (argc > 1) setenv("XLA_FLAGS", argv[1], 1);
    const char* flags = getenv("XLA_FLAGS");
    printf("%s", flags ? flags : "unset");
}
