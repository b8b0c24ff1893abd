#include "runtime.cu"
