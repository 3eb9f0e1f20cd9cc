#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("whylate: out of memory; give it more, or read a shorter input\n", stderr);
        exit(2);
    }
    return memory;
}

void *wly_allocate(size_t count, size_t item_bytes)
{
    return checked(calloc(count ? count : 1, item_bytes));
}

void *wly_resize(void *memory, size_t count, size_t item_bytes)
{
    return checked(reallocarray(memory, count ? count : 1, item_bytes));
}

void *wly_copy(const void *memory, size_t bytes)
{
    void *copy = wly_resize(NULL, bytes, 1);
    return bytes ? memcpy(copy, memory, bytes) : copy;
}

char *wly_copy_text(const char *text)
{
    return checked(strdup(text ? text : ""));
}

char *wly_format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *wly_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    size_t larger = WLY_MAX(needed, *capacity * 2);
    char *grown = wly_resize(items, larger, item_bytes);
    memset(grown + *capacity * item_bytes, 0, (larger - *capacity) * item_bytes);
    *capacity = larger;
    return grown;
}
