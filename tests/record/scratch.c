#include "scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/directory.h"

static char path[] = "/dev/shm/test-capture-XXXXXX";
static int directory = -1;

static void remove_capture(void)
{
    unlinkat(directory, WLY_CAPTURE_FILE, 0);
    unlinkat(directory, wly_chunks_name(1).text, 0);
    rmdir(path);
}

const char *scratch_capture(void)
{
    if (directory < 0) {
        directory = mkdtemp(path) ? wly_open_directory(path, false) : -1;
        if (directory < 0) {
            abort();
        }
        atexit(remove_capture);
    }
    return path;
}

void scratch_store(const uint8_t *bytes, size_t size)
{
    scratch_capture();
    if (!wly_capture_process_count(directory)) {
        wly_capture_join(directory);
    }
    int file = wly_open_file(directory, wly_chunks_name(1).text, O_WRONLY | O_CREAT | O_TRUNC);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size) {
        abort();
    }
    close(file);
}
