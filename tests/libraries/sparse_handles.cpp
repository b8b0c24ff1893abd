// cuSPARSE: handles, versions and descriptors.

#include <cusparse.h>

#include "matrix.h"

TEST(the_version_agrees_with_its_parts) {
    const auto handle = GET(cusparseHandle_t, cusparseCreate);
    const auto part = [](libraryPropertyType which) { return GET_LAST(int, cusparseGetProperty, which); };
    EQUAL(part(MAJOR_VERSION), CUSPARSE_VER_MAJOR);
    EQUAL(GET_LAST(int, cusparseGetVersion, handle),
          part(MAJOR_VERSION) * 1000 + part(MINOR_VERSION) * 100 + part(PATCH_LEVEL));
    OK(cusparseDestroy(handle));
}

TEST(a_matrix_descriptor_keeps_its_properties) {
    const auto descriptor = GET(cusparseMatDescr_t, cusparseCreateMatDescr);
    EQUAL(cusparseGetMatIndexBase(descriptor), CUSPARSE_INDEX_BASE_ZERO);
    OK(cusparseSetMatIndexBase(descriptor, CUSPARSE_INDEX_BASE_ONE));
    EQUAL(cusparseGetMatIndexBase(descriptor), CUSPARSE_INDEX_BASE_ONE);
    OK(cusparseDestroyMatDescr(descriptor));
}
