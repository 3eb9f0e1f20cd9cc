#include "collect/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/memory.h"

struct file {
    const uint8_t *bytes;
    size_t count;
};

/* Leaves zeros if the file does not reach that far. */
static void copy_out(struct file file, uint64_t offset, void *into, size_t bytes)
{
    memset(into, 0, bytes);
    if (offset <= file.count && bytes <= file.count - offset) {
        memcpy(into, file.bytes + offset, bytes);
    }
}

static bool part_has(struct file file, uint64_t offset, uint64_t bytes, const char *text)
{
    return offset <= file.count && bytes <= file.count - offset &&
           memmem(file.bytes + offset, bytes, text, strlen(text));
}

/* Go's linker leaves this section also in a stripped program. */
static bool is_go(struct file file, const Elf64_Ehdr *head)
{
    Elf64_Shdr names;
    copy_out(file, head->e_shoff + (uint64_t)head->e_shstrndx * sizeof names, &names, sizeof names);
    return head->e_shoff && part_has(file, names.sh_offset, names.sh_size, ".go.buildinfo");
}

enum wly_linkage wly_linkage_of(const uint8_t *bytes, size_t count)
{
    struct file file = {bytes, count};
    Elf64_Ehdr head;
    copy_out(file, 0, &head, sizeof head);
    if (memcmp(head.e_ident, ELFMAG, SELFMAG) != 0) {
        return WLY_LINKAGE_USUAL;
    }
    if (head.e_ident[EI_CLASS] != ELFCLASS64) {
        return WLY_LINKAGE_FOREIGN;
    }
    if (is_go(file, &head)) {
        return WLY_LINKAGE_GO;
    }
    for (uint64_t i = 0; i < head.e_phnum; i++) {
        Elf64_Phdr segment;
        copy_out(file, head.e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_INTERP) {
            return part_has(file, segment.p_offset, segment.p_filesz, "ld-musl")
                       ? WLY_LINKAGE_FOREIGN
                       : WLY_LINKAGE_USUAL;
        }
    }
    return head.e_phnum ? WLY_LINKAGE_STATIC : WLY_LINKAGE_USUAL;
}

enum wly_linkage wly_linkage_of_file(const char *path)
{
    /* The dynamic linker, given as the command, has no interpreter itself. */
    const char *slash = strrchr(path, '/');
    if (strncmp(slash ? slash + 1 : path, "ld-linux", strlen("ld-linux")) == 0) {
        return WLY_LINKAGE_USUAL;
    }
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return WLY_LINKAGE_USUAL;
    }
    struct stat status;
    void *bytes = fstat(file, &status) == 0 && S_ISREG(status.st_mode)
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED) {
        return WLY_LINKAGE_USUAL;
    }
    enum wly_linkage linkage = wly_linkage_of(bytes, (size_t)status.st_size);
    munmap(bytes, (size_t)status.st_size);
    return linkage;
}

char *wly_find_command(const char *word)
{
    const char *directories = strchr(word, '/') ? NULL : getenv("PATH");
    while (directories && *directories) {
        int length = (int)strcspn(directories, ":");
        char *path = wly_format_text("%.*s/%s", length, directories, word);
        if (access(path, X_OK) == 0) {
            return path;
        }
        free(path);
        directories += length + (directories[length] == ':');
    }
    return access(word, X_OK) == 0 ? wly_copy_text(word) : NULL;
}

bool wly_gains_privileges(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
            (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0));
}
