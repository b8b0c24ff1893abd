// Preloaded, this makes the disk full for each file or folder that has the text of FULL_DISK in its path.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_full(const char *path) {
    const char *text = getenv("FULL_DISK");
    return text && strstr(path, text) && (errno = ENOSPC);
}

// The first FULL_DISK_ROOM bytes of a file still fit, so that a failure comes in the middle of a run.
static int overflows(int file, off_t end) {
    const char *room = getenv("FULL_DISK_ROOM");
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return end > (room ? atol(room) : 0) && readlink(link, path, sizeof path - 1) > 0 && is_full(path);
}

ssize_t write(int file, const void *bytes, size_t size) {
    return overflows(file, lseek(file, 0, SEEK_CUR) + size) ? -1 : syscall(SYS_write, file, bytes, size);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off_t offset) {
    return overflows(file, offset + size) ? -1 : syscall(SYS_pwrite64, file, bytes, size, offset);
}

int mkdir(const char *path, mode_t mode) { return is_full(path) ? -1 : syscall(SYS_mkdir, path, mode); }
