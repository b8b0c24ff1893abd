// Counts hardware queues, for each of which the emulator has a thread.

#include <filesystem>
#include <fstream>

#include "../../libraries/ranks.h"

static int queues() {
    int count = 0;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        std::ifstream(thread.path() / "comm") >> name;
        count += name == "gpu-compute";
    }
    return count;
}

TEST(a_further_communicator_takes_no_hardware_queue) {
    GET(ncclComm_t, ncclCommInitAll, 1, nullptr);
    const int before = queues();
    GET(ncclComm_t, ncclCommInitAll, 1, nullptr);
    CHECK(before > 0);
    EQUAL(queues(), before);
}
