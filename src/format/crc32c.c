#include <string.h>

#include "format/chunk.h"

#define REVERSED_POLYNOMIAL 0x82F63B78U
#define STEP(crc) ((crc) >> 1 ^ ((crc)&1 ? REVERSED_POLYNOMIAL : 0))
#define NIBBLE(n) STEP(STEP(STEP(STEP(n##U))))

static uint32_t update_portably(uint32_t crc, const uint8_t *data, size_t bytes)
{
    static const uint32_t table[16] = {NIBBLE(0),  NIBBLE(1),  NIBBLE(2),  NIBBLE(3),
                                       NIBBLE(4),  NIBBLE(5),  NIBBLE(6),  NIBBLE(7),
                                       NIBBLE(8),  NIBBLE(9),  NIBBLE(10), NIBBLE(11),
                                       NIBBLE(12), NIBBLE(13), NIBBLE(14), NIBBLE(15)};
    for (size_t i = 0; i < bytes; i++) {
        crc ^= data[i];
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return crc;
}

#if defined(__x86_64__)
#define HAS_CRC_INSTRUCTION() __builtin_cpu_supports("sse4.2")
#define CRC_OF_WORD(crc, word) __asm__("crc32q %1, %q0" : "+r"(crc) : "r"(word))
#else
#include <sys/auxv.h>
#define HAS_CRC_INSTRUCTION() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#define CRC_OF_WORD(crc, word) \
    __asm__(".arch_extension crc\n crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word))
#endif

uint32_t wly_crc32c(uint32_t crc, const void *data, size_t bytes)
{
    const uint8_t *at = data;
    uint64_t state = ~crc;
    if (HAS_CRC_INSTRUCTION()) {
        for (uint64_t word; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
            memcpy(&word, at, sizeof word);
            CRC_OF_WORD(state, word);
        }
    }
    return ~update_portably((uint32_t)state, at, bytes);
}
