/* What the peers share: the two clocks on an exact integer lattice, and the report. */
#pragma once

#include <chrono>
#include <cinttypes>
#include <cstdio>

/* 914 MHz, 1326 MHz and 137 ps in steps of 1 / (457 * 663) ps. No two edges coincide. */
constexpr uint64_t write_period = 663 * 500000;
constexpr uint64_t read_period = 457 * 500000;
constexpr uint64_t read_phase = 137 * 457 * 663;

using host_clock = std::chrono::steady_clock;

inline void report(host_clock::time_point start, uint64_t edges, uint64_t checksum)
{
    const std::chrono::duration<double> elapsed = host_clock::now() - start;
    std::printf("{\"seconds\": %.9f, \"edges\": %" PRIu64 ", \"checksum\": %" PRIu64 "}\n",
                elapsed.count(), edges, checksum);
}
