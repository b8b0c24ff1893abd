// What codegen.cpp needs of the files that take the place of LLVM's functions.

#pragma once

#include "llvm/Pass.h"

// These follow each run of the code generator.
void forget_masks();
void forget_searches();

// A pass that starts or ends a stretch in which flags of last uses may be cleared late.
llvm::Pass *defer_kills(bool starts);
