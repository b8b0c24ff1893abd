#include "libraries.cu"
