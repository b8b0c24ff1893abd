// Sends the kernel driver what a runtime should not, and expects amdkfd's answers. The GPU is a gfx1100.

#include <fcntl.h>
#include <linux/types.h>
// It needs those types.
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <fstream>

#include "../../api/cases.h"

constexpr uint64_t PAGE = 4096;
constexpr uint32_t HOST = KFD_IOC_ALLOC_MEM_FLAGS_GTT | KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE;
static const std::string NODE = "/sys/class/kfd/kfd/topology/nodes/1/";

static uint32_t property(const std::string& file, const std::string& wanted = "") {
    std::ifstream lines(NODE + file);
    for (std::string word; !wanted.empty() && lines >> word && word != wanted;) {}
    uint32_t value = 0;
    lines >> value;
    return value;
}

static const int kfd = open("/dev/kfd", O_RDWR);
static uint32_t gpu = property("gpu_id");

template <class Record>
static int send(unsigned long request, Record&& record) {
    return ioctl(kfd, request, &record) == 0 ? 0 : errno;
}

static uint64_t reserve(uint64_t size) {
    return uint64_t(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

struct Buffer : kfd_ioctl_alloc_memory_of_gpu_args {
    int status;

    Buffer(uint64_t size, uint32_t flags = HOST, uint64_t address = 0)
        : kfd_ioctl_alloc_memory_of_gpu_args{address ? address : reserve(size), size, 0, 0, gpu, flags},
          status(send(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, *this)) {}

    int on_gpu(unsigned long request, uint32_t count = 1) const {
        return send(request, kfd_ioctl_map_memory_to_gpu_args{handle, uint64_t(&gpu), count, 0});
    }
    int map() const { return on_gpu(AMDKFD_IOC_MAP_MEMORY_TO_GPU); }
    int unmap() const { return on_gpu(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU); }
    int free() const { return send(AMDKFD_IOC_FREE_MEMORY_OF_GPU, kfd_ioctl_free_memory_of_gpu_args{handle}); }
};

static Buffer mapped(uint64_t size) {
    const Buffer buffer(size);
    EQUAL(buffer.map(), 0);
    return buffer;
}

TEST(memory_needs_the_render_nodes_address_space) {
    EQUAL(Buffer(PAGE).status, ENODEV);
    EQUAL(send(AMDKFD_IOC_ACQUIRE_VM, kfd_ioctl_acquire_vm_args{uint32_t(kfd), gpu}), EINVAL);
    const uint32_t render_node = open("/dev/dri/renderD128", O_RDWR);
    EQUAL(send(AMDKFD_IOC_ACQUIRE_VM, kfd_ioctl_acquire_vm_args{render_node, gpu + 1}), EINVAL);
    EQUAL(send(AMDKFD_IOC_ACQUIRE_VM, kfd_ioctl_acquire_vm_args{render_node, gpu}), 0);
}

TEST(an_allocation_has_a_kind_and_its_size) {
    EQUAL(Buffer(PAGE, KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE).status, EINVAL);
    EQUAL(Buffer(PAGE, KFD_IOC_ALLOC_MEM_FLAGS_USERPTR).status, EINVAL);
    EQUAL(Buffer(PAGE, KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL).status, EINVAL);
    EQUAL(Buffer(2 * PAGE, KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP).status, EINVAL);
}

TEST(mappings_do_not_overlap_and_end_before_the_memory) {
    const Buffer first = mapped(2 * PAGE), second(PAGE, HOST, first.va_addr + PAGE);
    EQUAL(first.on_gpu(AMDKFD_IOC_MAP_MEMORY_TO_GPU, 0), EINVAL);
    EQUAL(first.map(), 0);
    EQUAL(second.map(), EINVAL);
    EQUAL(second.unmap(), EINVAL);
    EQUAL(first.free(), EBUSY);
    EQUAL(first.unmap(), 0);
    EQUAL(first.free(), 0);
    EQUAL(first.map(), ENOMEM);
    EQUAL(second.map(), 0);
}

TEST(shared_virtual_memory_is_whole_pages_outside_buffers) {
    const auto query = [](uint64_t start, uint64_t size) {
        return send(AMDKFD_IOC_SVM, kfd_ioctl_svm_args{start, size, KFD_IOCTL_SVM_OP_GET_ATTR, 0});
    };
    EQUAL(query(reserve(PAGE), PAGE), 0);
    EQUAL(query(reserve(PAGE), 100), EINVAL);
    EQUAL(query(PAGE, PAGE), EFAULT);
    EQUAL(query(mapped(PAGE).va_addr, PAGE), EADDRINUSE);
}

TEST(only_a_signal_can_be_set) {
    for (const uint32_t kind : {KFD_IOC_EVENT_SIGNAL, KFD_IOC_EVENT_MEMORY}) {
        kfd_ioctl_create_event_args event = {.event_type = kind};
        EQUAL(send(AMDKFD_IOC_CREATE_EVENT, event), 0);
        EQUAL(send(AMDKFD_IOC_SET_EVENT, kfd_ioctl_set_event_args{event.event_id}), kind ? EINVAL : 0);
    }
}

TEST(a_queue_has_exactly_the_buffers_that_the_driver_reckons) {
    const uint32_t units = property("properties", "simd_count") / 2, save_bytes = property("properties", "cwsr_size");
    const uint32_t stack_bytes = property("properties", "ctl_stack_size");
    EQUAL(save_bytes, stack_bytes + units * 0x75000);
    const Buffer ring = mapped(PAGE), pointers = mapped(PAGE), save_area = mapped(save_bytes + units * 32 * 32);
    const kfd_ioctl_create_queue_args sound = {
        .ring_base_address = ring.va_addr,
        .write_pointer_address = pointers.va_addr + 56,
        .read_pointer_address = pointers.va_addr + 128,
        .ring_size = PAGE,
        .gpu_id = gpu,
        .queue_type = KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
        .queue_percentage = 100,
        .ctx_save_restore_address = save_area.va_addr,
        .ctx_save_restore_size = save_bytes,
        .ctl_stack_size = stack_bytes,
    };
#define REFUSED(change)                                       \
    {                                                         \
        auto queue = sound;                                   \
        queue.change;                                         \
        EQUAL(send(AMDKFD_IOC_CREATE_QUEUE, queue), EINVAL); \
    }
    REFUSED(ctx_save_restore_size -= PAGE)
    REFUSED(ctl_stack_size += PAGE)
    REFUSED(ctx_save_restore_address = reserve(2 * save_bytes))
    REFUSED(ring_size = 2 * PAGE)
    REFUSED(ring_size = 3000)
    REFUSED(read_pointer_address = save_area.va_addr)
    REFUSED(eop_buffer_address = ring.va_addr)
    REFUSED(queue_priority = 16)
    REFUSED(queue_percentage = 101)

    auto queue = sound;
    EQUAL(send(AMDKFD_IOC_CREATE_QUEUE, queue), 0);
    for (const uint32_t mask : {0b1100, 0b0110}) {
        const kfd_ioctl_set_cu_mask_args request = {queue.queue_id, 32, uint64_t(&mask)};
        EQUAL(send(AMDKFD_IOC_SET_CU_MASK, request), mask == 0b1100 ? 0 : EINVAL);
    }
    EQUAL(send(AMDKFD_IOC_ALLOC_QUEUE_GWS, kfd_ioctl_alloc_queue_gws_args{queue.queue_id, 1}), 0);
    EQUAL(send(AMDKFD_IOC_ALLOC_QUEUE_GWS, kfd_ioctl_alloc_queue_gws_args{queue.queue_id, 1}), EBUSY);
    EQUAL(ring.unmap(), EBUSY);

    int count = 1;
    while (send(AMDKFD_IOC_CREATE_QUEUE, queue) == 0) count++;
    EQUAL(errno, ENOSPC);
    EQUAL(count, 127);
}
