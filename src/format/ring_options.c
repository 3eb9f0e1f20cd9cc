#include "format/ring_options.h"

#include <string.h>

#define MAX_SIZE_BYTES (UINT64_C(1) << 40)

bool wly_parse_size(const char *text, size_t *bytes)
{
    static const char *const suffixes[][3] = {
        {"", "B", "B"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9' && number <= MAX_SIZE_BYTES; text++) {
        number = number * 10 + (uint64_t)(*text - '0');
    }
    text += strspn(text, " ");
    for (unsigned unit = 0; unit < 4 && number; unit++) {
        for (unsigned spelling = 0; spelling < 3; spelling++) {
            if (strcasecmp(text, suffixes[unit][spelling]) == 0 &&
                number <= MAX_SIZE_BYTES >> (10 * unit)) {
                *bytes = number << (10 * unit);
                return true;
            }
        }
    }
    return false;
}

bool wly_parse_when_full(const char *text, enum whylate_when_full *when_full)
{
    static const char *const names[] = {[WHYLATE_FULL_OVERWRITE] = "overwrite",
                                        [WHYLATE_FULL_DROP] = "drop",
                                        [WHYLATE_FULL_WAIT] = "wait"};
    for (unsigned policy = WHYLATE_FULL_OVERWRITE; policy <= WHYLATE_FULL_WAIT; policy++) {
        if (strcasecmp(text, names[policy]) == 0) {
            *when_full = (enum whylate_when_full)policy;
            return true;
        }
    }
    return false;
}

void wly_role_setting_name(char name[WLY_SETTING_NAME_BYTES], const char *setting, const char *role,
                           size_t role_length)
{
    char *out = stpcpy(stpcpy(name, setting), "_");
    for (size_t i = 0; i < role_length && i < WHYLATE_MAX_ROLE_BYTES; i++) {
        /* Not toupper(), which follows the host's locale. */
        int letter =
            role[i] >= 'a' && role[i] <= 'z' ? role[i] - 'a' + 'A' : (unsigned char)role[i];
        bool is_plain = (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
        *out++ = (char)(is_plain ? letter : '_');
    }
    *out = '\0';
}
