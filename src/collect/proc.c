#include "collect/proc.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/bytes.h"

#define READ_BYTES 16384U

__attribute__((format(printf, 1, 0))) static int open_path(const char *format, va_list arguments)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, format, arguments);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool wly_read_text(char *text, size_t capacity, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int file = open_path(path_format, arguments);
    va_end(arguments);
    ssize_t length = file < 0 ? -1 : read(file, text, capacity - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0) {
        close(file);
    }
    return length >= 0;
}

char *wly_read_whole_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int file = open_path(path_format, arguments);
    va_end(arguments);
    if (file < 0) {
        return NULL;
    }
    struct wly_bytes text = {0};
    for (ssize_t length;
         (length = read(file, wly_bytes_room(&text, READ_BYTES), READ_BYTES)) > 0;) {
        text.count += (size_t)length;
    }
    close(file);
    text.items[text.count] = '\0';
    return text.items;
}

bool wly_read_memory(uint32_t tid, uint64_t address, void *out, size_t bytes)
{
    struct iovec local = {out, bytes};
    struct iovec remote = {(void *)(uintptr_t)address, bytes};
    return process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0) == (ssize_t)bytes;
}

uint64_t wly_number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}
