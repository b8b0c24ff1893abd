#include "module.cu"
