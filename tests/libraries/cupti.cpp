// CUPTI: what frameworks ask before they start.

#include <cupti_version.h>

#include <cstring>

#include "../api/check.h"

TEST(the_version_is_of_this_major_release) {
    uint32_t version = 0;
    EQUAL(cuptiGetVersion(&version), CUPTI_SUCCESS);
    EQUAL(version / 10000, CUPTI_API_VERSION / 10000);
    EQUAL(cuptiGetVersion(nullptr), CUPTI_ERROR_INVALID_PARAMETER);
}

TEST(a_result_has_a_name_and_a_message) {
    const char* text = nullptr;
    EQUAL(cuptiGetResultString(CUPTI_ERROR_NOT_SUPPORTED, &text), CUPTI_SUCCESS);
    EQUAL(strcmp(text, "CUPTI_ERROR_NOT_SUPPORTED"), 0);
    text = "";
    EQUAL(cuptiGetErrorMessage(CUPTI_ERROR_NOT_SUPPORTED, &text), CUPTI_SUCCESS);
    EQUAL(strlen(text) > 0, true);
}
