/* The MCS tables and transport block sizes of TS 38.214, sections 5.1.3.1 and 5.1.3.2. */
#include "phy.h"

#include <math.h>

static const struct nr_mcs table_64qam[] = {
    {2, 120, 1.60F},  {2, 157, 1.61F},  {2, 193, 1.63F},  {2, 251, 1.65F},  {2, 308, 1.67F},
    {2, 379, 1.70F},  {2, 449, 1.73F},  {2, 526, 1.76F},  {2, 602, 1.79F},  {2, 679, 1.82F},
    {4, 340, 3.97F},  {4, 378, 4.27F},  {4, 434, 4.71F},  {4, 490, 5.16F},  {4, 553, 5.66F},
    {4, 616, 6.16F},  {4, 658, 6.50F},  {6, 438, 9.95F},  {6, 466, 10.97F}, {6, 517, 12.92F},
    {6, 567, 14.96F}, {6, 616, 17.06F}, {6, 666, 19.33F}, {6, 719, 21.85F}, {6, 772, 24.51F},
    {6, 822, 27.14F}, {6, 873, 29.94F}, {6, 910, 32.05F}, {6, 948, 34.28F},
};

static const struct nr_mcs table_256qam[] = {
    {2, 120, 1.60F},     {2, 193, 1.63F},   {2, 308, 1.67F},      {2, 449, 1.73F},
    {2, 602, 1.79F},     {4, 378, 4.27F},   {4, 434, 4.71F},      {4, 490, 5.16F},
    {4, 553, 5.66F},     {4, 616, 6.16F},   {4, 658, 6.50F},      {6, 466, 10.97F},
    {6, 517, 12.92F},    {6, 567, 14.96F},  {6, 616, 17.06F},     {6, 666, 19.33F},
    {6, 719, 21.85F},    {6, 772, 24.51F},  {6, 822, 27.14F},     {6, 873, 29.94F},
    {8, 682.5F, 56.48F}, {8, 711, 65.00F},  {8, 754, 78.58F},     {8, 797, 92.48F},
    {8, 841, 106.27F},   {8, 885, 118.74F}, {8, 916.5F, 126.36F}, {8, 948, 132.54F},
};

static const uint16_t small_sizes_bits[] = {
    24,   32,   40,   48,   56,   64,   72,   80,   88,   96,   104,  112,  120,  128,  136,  144,
    152,  160,  168,  176,  184,  192,  208,  224,  240,  256,  272,  288,  304,  320,  336,  352,
    368,  384,  408,  432,  456,  480,  504,  528,  552,  576,  608,  640,  672,  704,  736,  768,
    808,  848,  888,  928,  984,  1032, 1064, 1128, 1160, 1192, 1224, 1256, 1288, 1320, 1352, 1416,
    1480, 1544, 1608, 1672, 1736, 1800, 1864, 1928, 2024, 2088, 2152, 2216, 2280, 2408, 2472, 2536,
    2600, 2664, 2728, 2792, 2856, 2976, 3104, 3240, 3368, 3496, 3624, 3752, 3824,
};

enum {
    LARGEST_SMALL_BITS = 3824,
    BLOCK_CRC_BITS = 24,
    SMALL_CRC_BITS = 16
};

int wly_nr_mcs_count(int table)
{
    return table == 1 ? sizeof table_64qam / sizeof *table_64qam
                      : sizeof table_256qam / sizeof *table_256qam;
}

const struct nr_mcs *wly_nr_mcs(int table, int mcs)
{
    return table == 1 ? &table_64qam[mcs] : &table_256qam[mcs];
}

double wly_nr_bits_per_element(int table, int mcs)
{
    const struct nr_mcs *entry = wly_nr_mcs(table, mcs);
    return entry->modulation_order * (double)entry->rate_x1024 / 1024;
}

static uint32_t small_size_bits(double information_bits)
{
    double unit = ldexp(1, (int)fmax(3, ilogb(information_bits) - 6));
    double quantised = unit * floor(information_bits / unit);
    const uint16_t *size = small_sizes_bits;
    while (*size < quantised) {
        size++;
    }
    return *size;
}

static uint32_t large_size_bits(double information_bits, double rate)
{
    double unit = ldexp(1, ilogb(information_bits - 24) - 5);
    double quantised = fmax(3840, unit * round((information_bits - 24) / unit));
    double blocks = 1;
    if (rate <= 0.25) {
        blocks = ceil((quantised + 24) / 3816);
    } else if (quantised > 8424) {
        blocks = ceil((quantised + 24) / 8424);
    }
    return (uint32_t)(8 * blocks * ceil((quantised + 24) / (8 * blocks)) - 24);
}

static uint32_t size_bits(double information_bits, double rate)
{
    return information_bits <= LARGEST_SMALL_BITS ? small_size_bits(fmax(information_bits, 1))
                                                  : large_size_bits(information_bits, rate);
}

uint32_t whylate_nr_tbs_bits(int elements_per_prb, int prbs, int modulation_order, double rate,
                             int layers, int scaling)
{
    bool valid = elements_per_prb > 0 && prbs > 0 && prbs <= NR_MAX_PRBS && modulation_order > 0 &&
                 modulation_order <= 10 && rate >= 0.001 && rate <= 1 && layers > 0 &&
                 layers <= 8 && scaling >= 0 && scaling <= 2;
    if (!valid) {
        return 0;
    }
    int elements = (elements_per_prb < 156 ? elements_per_prb : 156) * prbs;
    return size_bits(ldexp(elements * modulation_order * layers * rate, -scaling), rate);
}

static bool takes_second_graph(uint32_t bits, double rate)
{
    return bits <= 292 || (bits <= LARGEST_SMALL_BITS && rate <= 0.67) || rate <= 0.25;
}

static struct nr_block cut_into_code_blocks(uint32_t bits, double rate)
{
    uint32_t largest_bits = takes_second_graph(bits, rate) ? 3840 : 8448;
    uint32_t checked_bits = bits + (bits > LARGEST_SMALL_BITS ? BLOCK_CRC_BITS : SMALL_CRC_BITS);
    if (checked_bits <= largest_bits) {
        return (struct nr_block){bits, 1, (float)checked_bits};
    }
    uint32_t room_bits = largest_bits - BLOCK_CRC_BITS;
    uint32_t count = (checked_bits + room_bits - 1) / room_bits;
    return (struct nr_block){bits, count, (float)checked_bits / (float)count + BLOCK_CRC_BITS};
}

struct nr_block wly_nr_block(int table, int mcs, double elements)
{
    double rate = wly_nr_mcs(table, mcs)->rate_x1024 / 1024;
    return cut_into_code_blocks(size_bits(elements * wly_nr_bits_per_element(table, mcs), rate),
                                rate);
}

struct nr_block wly_nr_lena_block(int table, int mcs, double elements)
{
    const uint32_t crc_bytes = BLOCK_CRC_BITS / 8;
    double rate = wly_nr_mcs(table, mcs)->rate_x1024 / 1024;
    uint32_t payload_bytes = (uint32_t)(elements * wly_nr_bits_per_element(table, mcs) / 8);
    uint32_t bytes = payload_bytes >= crc_bytes ? payload_bytes - crc_bytes : payload_bytes;
    uint32_t code_block_bytes = takes_second_graph(8 * payload_bytes, rate) ? 480 : 1056;
    if (bytes > code_block_bytes) {
        bytes = payload_bytes - crc_bytes * ((bytes + code_block_bytes - 1) / code_block_bytes);
    }
    return cut_into_code_blocks(8 * bytes, rate);
}

int wly_nr_redundant_mcs(int table, int mcs, int attempts)
{
    const struct nr_mcs *sent = wly_nr_mcs(table, mcs);
    while (mcs > 0 && wly_nr_mcs(table, mcs - 1)->modulation_order == sent->modulation_order &&
           wly_nr_mcs(table, mcs - 1)->rate_x1024 * (float)attempts > sent->rate_x1024) {
        mcs--;
    }
    return mcs;
}
