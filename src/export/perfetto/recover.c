/* A packet is kept if it is all there, its fields are well formed, and any compressed block in it
 * passes its checksum. The last two catch a tail that a power cut filled with zeros. */
#include "export/perfetto/recover.h"

#include <errno.h>
#include <zlib.h>

#include "base/error.h"
#include "export/perfetto/proto.h"

enum {
    PACKET_TAG = WLY_TRACE_PACKET << 3 | WLY_WIRE_BYTES,
    WIRE_FIXED32 = 5,
    MAX_VARINT_BYTES = 10,
    MAX_PACKET_BYTES = 256 << 20, /* Perfetto's own limit */
    STEP_BYTES = 1 << 16
};

enum verdict {
    WHOLE,
    TORN,
    DAMAGED
};

static bool take_varint(const char **at, const char *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)*(*at)++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return false;
}

static bool inflates(const char *bytes, size_t count)
{
    z_stream stream = {.next_in = (Bytef *)bytes, .avail_in = (uInt)count};
    int status = inflateInit2(&stream, MAX_WBITS + 32 /* a zlib or a gzip header */);
    while (status == Z_OK && stream.total_out < MAX_PACKET_BYTES) {
        Bytef discarded[STEP_BYTES];
        stream.next_out = discarded;
        stream.avail_out = sizeof discarded;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool is_well_formed(const char *at, const char *end)
{
    while (at < end) {
        uint64_t tag = 0;
        uint64_t value = 0;
        if (!take_varint(&at, end, &tag) || tag >> 3 == 0) {
            return false;
        }
        unsigned type = tag & 7;
        uint64_t length = type == WLY_WIRE_FIXED64 ? 8 : type == WIRE_FIXED32 ? 4 : 0;
        if (!length && ((type != WLY_WIRE_VARINT && type != WLY_WIRE_BYTES) ||
                        !take_varint(&at, end, &value))) {
            return false;
        }
        length = type == WLY_WIRE_BYTES ? value : length;
        if (length > (uint64_t)(end - at) ||
            (tag == (WLY_PACKET_COMPRESSED << 3 | WLY_WIRE_BYTES) && !inflates(at, length))) {
            return false;
        }
        at += length;
    }
    return true;
}

/* Reads in steps, so that a false length takes no more memory than the file has bytes. */
static bool read_more(FILE *input, struct wly_bytes *packet, size_t count)
{
    for (size_t got = 1; count && got; count -= got) {
        size_t step = WLY_MIN(count, STEP_BYTES);
        got = fread(wly_bytes_room(packet, step), 1, step, input);
        packet->count += got;
    }
    return count == 0;
}

/* Leaves in `packet` whatever it read. */
static enum verdict read_packet(FILE *input, struct wly_bytes *packet)
{
    packet->count = 0;
    if (!read_more(input, packet, 1)) {
        return TORN;
    }
    if (packet->items[0] != PACKET_TAG) {
        return DAMAGED;
    }
    do {
        if (!read_more(input, packet, 1)) {
            return TORN;
        }
    } while (packet->items[packet->count - 1] & 0x80 && packet->count <= MAX_VARINT_BYTES);
    size_t header_bytes = packet->count;
    const char *at = packet->items + 1;
    uint64_t length = 0;
    if (!take_varint(&at, packet->items + header_bytes, &length) || length > MAX_PACKET_BYTES) {
        return DAMAGED;
    }
    if (!read_more(input, packet, length)) {
        return TORN;
    }
    return is_well_formed(packet->items + header_bytes, packet->items + packet->count) ? WHOLE
                                                                                       : DAMAGED;
}

int wly_perfetto_recover(FILE *input, const char *path, FILE *output, struct wly_recovery *recovery,
                         struct whylate_error *error)
{
    *recovery = (struct wly_recovery){0};
    struct wly_bytes packet = {0};
    enum verdict verdict;
    while ((verdict = read_packet(input, &packet)) == WHOLE) {
        fwrite(packet.items, 1, packet.count, output);
        recovery->kept_bytes += packet.count;
    }
    recovery->is_damaged = verdict == DAMAGED;
    bool is_no_trace = recovery->is_damaged && !recovery->kept_bytes;
    while (packet.count && !is_no_trace) {
        recovery->dropped_bytes += packet.count;
        packet.count = 0;
        read_more(input, &packet, STEP_BYTES);
    }
    free(packet.items);
    if (ferror(input)) {
        return wly_fail(error, "%s: cannot read: %s; give the trace's file", path, strerror(errno));
    }
    if (is_no_trace) {
        return wly_fail(error,
                        "%s: it does not begin as a Perfetto trace does; unpack it first if it is "
                        "compressed",
                        path);
    }
    return 0;
}
