/* The inline part of an asynchronous FIFO. Include <whylate/sim.h>, not this file.
 *
 * A call would cost as much as the operation, so ticks compile the circuit in, and this layout is
 * part of the binary interface. src/sim/fifo.h describes the circuit. */
#ifndef WHYLATE_DETAIL_FIFO_H
#define WHYLATE_DETAIL_FIFO_H

#include <stdbool.h>

#include <whylate/detail/write.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHYLATE_FIFO_SAMPLES_ 128U
#define WHYLATE_FIFO_OUTPUT_FREE_ UINT64_MAX
#define WHYLATE_FIFO_READER_OFFSET_ 704 /* in a FIFO, which begins with its writer's side */

struct whylate_fifo;

struct whylate_fifo_side {
    const uint64_t *cycle; /* its unit's, whose address also tells the unit */
    /* The edge after the latest write or read. Taking the output sets it to OUTPUT_FREE_. */
    uint64_t acted_until;
    uint64_t count; /* of writes or reads; its low bits are the binary pointer */
    uint32_t gray;
    uint32_t pointer_mask;
    uint32_t blocking_difference; /* between the two Gray pointers: the top two bits, or none */
    uint32_t stages;

    /* An entry is a transaction id and then the payload. The storage has one entry more than the
     * depth, so that the reader's latest stays as it is, and serves as the output register. */
    uint64_t *entry; /* of the latest write or read */
    uint64_t *first_entry, *last_entry;
    size_t entry_words;
    size_t payload_bytes;

    void *trace; /* NULL unless traced */
    uint32_t samples[WHYLATE_FIFO_SAMPLES_];

    /* `cycle` if a payload is one word and moving it records nothing, and else no unit's. One
     * comparison then stands for three. */
    const uint64_t *plain_cycle;
};

/* The cycle of the unit whose tick this thread is in, or was last in during a run. */
extern __thread const uint64_t *whylate_ticking_cycle __attribute__((tls_model("initial-exec")));

__attribute__((cold)) void whylate_fifo_fail_on_misuse(const struct whylate_fifo_side *side);
void whylate_fifo_record_refusal(const struct whylate_fifo_side *writer, uint64_t transaction);
void whylate_fifo_record_take(const struct whylate_fifo_side *reader);
bool whylate_fifo_write_word_slow(struct whylate_fifo *fifo, uint64_t transaction, uint64_t word);
void whylate_fifo_copy_slow(void *to, const void *from, size_t bytes);

WHYLATE_INLINE_ struct whylate_fifo_side *whylate_fifo_side_(struct whylate_fifo *fifo,
                                                             size_t offset)
{
    void *side = WHYLATE_CAST_(char *, WHYLATE_CAST_(void *, fifo)) + offset;
    return WHYLATE_CAST_(struct whylate_fifo_side *, side);
}

/* Fails the simulation unless this is the tick of the side's unit. */
WHYLATE_INLINE_ bool whylate_fifo_may_use_(const struct whylate_fifo_side *side)
{
    if (WHYLATE_UNLIKELY_(side->cycle != whylate_ticking_cycle)) {
        whylate_fifo_fail_on_misuse(side);
        return false;
    }
    return true;
}

/* Before edge `stages` this finds a slot that is still zero, like a chain after reset. */
WHYLATE_INLINE_ uint32_t whylate_fifo_last_stage_(const struct whylate_fifo_side *side,
                                                  uint64_t cycle)
{
    return side->samples[(WHYLATE_CAST_(uint32_t, cycle) - side->stages) % WHYLATE_FIFO_SAMPLES_];
}

/* The flag as registered at edge `cycle`, provided that the side has not acted since. */
WHYLATE_INLINE_ bool whylate_fifo_blocked_after_(const struct whylate_fifo_side *side,
                                                 uint64_t cycle)
{
    return (side->gray ^ whylate_fifo_last_stage_(side, cycle)) == side->blocking_difference;
}

WHYLATE_INLINE_ uint32_t whylate_fifo_gray_of_(const struct whylate_fifo_side *side, uint64_t count)
{
    const uint32_t pointer = WHYLATE_CAST_(uint32_t, count) & side->pointer_mask;
    return pointer ^ (pointer >> 1);
}

WHYLATE_INLINE_ uint64_t *whylate_fifo_entry_after_(const struct whylate_fifo_side *side,
                                                    uint64_t *entry)
{
    return WHYLATE_UNLIKELY_(entry == side->last_entry) ? side->first_entry
                                                        : entry + side->entry_words;
}

/* Moves the pointer on. */
WHYLATE_INLINE_ void whylate_fifo_act_(struct whylate_fifo_side *side, uint64_t cycle)
{
    side->entry = whylate_fifo_entry_after_(side, side->entry);
    side->gray = whylate_fifo_gray_of_(side, ++side->count);
    side->acted_until = cycle + 1;
}

/* A copy of a constant size needs no call. `object_bytes` is the compiler's idea of the caller's
 * payload, which is most likely the declared size; where it has none, one word is. */
WHYLATE_INLINE_ void whylate_fifo_copy_(void *to, const void *from, size_t bytes,
                                        size_t object_bytes)
{
    const size_t likely_bytes = object_bytes == SIZE_MAX ? sizeof(uint64_t) : object_bytes;
    if (WHYLATE_LIKELY_(bytes == likely_bytes && from)) {
        __builtin_memcpy(to, from, likely_bytes);
    } else {
        whylate_fifo_copy_slow(to, from, bytes);
    }
}

/* Does all of a write but the payload's copy. */
WHYLATE_INLINE_ bool whylate_fifo_accept_(struct whylate_fifo_side *writer, uint64_t cycle,
                                          uint64_t transaction)
{
    if (WHYLATE_UNLIKELY_(writer->acted_until > cycle ||
                          whylate_fifo_blocked_after_(writer, cycle - 1))) {
        if (writer->trace) {
            whylate_fifo_record_refusal(writer, transaction);
        }
        return false;
    }
    whylate_fifo_act_(writer, cycle);
    *writer->entry = transaction;
    return true;
}

WHYLATE_INLINE_ bool whylate_fifo_write_any_(struct whylate_fifo *fifo, uint64_t transaction,
                                             const void *payload)
{
    struct whylate_fifo_side *writer = whylate_fifo_side_(fifo, 0);
    if (!whylate_fifo_may_use_(writer) ||
        !whylate_fifo_accept_(writer, *writer->cycle, transaction)) {
        return false;
    }
    whylate_fifo_copy_(writer->entry + 1, payload, writer->payload_bytes,
                       __builtin_object_size(payload, 1));
    return true;
}

/* A payload of one word stays in a register: the rare case gets a copy. */
WHYLATE_INLINE_ bool whylate_fifo_write_(struct whylate_fifo *fifo, uint64_t transaction,
                                         const void *payload)
{
    struct whylate_fifo_side *writer = whylate_fifo_side_(fifo, 0);
    uint64_t word;
    if (__builtin_object_size(payload, 0) != sizeof word ||
        __builtin_object_size(payload, 2) != sizeof word || !payload) {
        return whylate_fifo_write_any_(fifo, transaction, payload);
    }
    __builtin_memcpy(&word, payload, sizeof word);
    if (WHYLATE_UNLIKELY_(writer->plain_cycle != whylate_ticking_cycle)) {
        return whylate_fifo_write_word_slow(fifo, transaction, word);
    }
    if (!whylate_fifo_accept_(writer, *whylate_ticking_cycle, transaction)) {
        return false;
    }
    /* Atomic, or the compiler joins it to the id in a vector, whose loads then stall. */
    __atomic_store_n(&writer->entry[1], word, __ATOMIC_RELAXED);
    return true;
}

WHYLATE_INLINE_ bool whylate_fifo_read_(struct whylate_fifo *fifo)
{
    struct whylate_fifo_side *reader = whylate_fifo_side_(fifo, WHYLATE_FIFO_READER_OFFSET_);
    if (!whylate_fifo_may_use_(reader)) {
        return false;
    }
    const uint64_t cycle = *reader->cycle;
    if (WHYLATE_UNLIKELY_(reader->acted_until != WHYLATE_FIFO_OUTPUT_FREE_ ||
                          whylate_fifo_blocked_after_(reader, cycle - 1))) {
        return false;
    }
    whylate_fifo_act_(reader, cycle);
    return true;
}

WHYLATE_INLINE_ bool whylate_fifo_take_any_(struct whylate_fifo *fifo, uint64_t *transaction,
                                            void *payload)
{
    struct whylate_fifo_side *reader = whylate_fifo_side_(fifo, WHYLATE_FIFO_READER_OFFSET_);
    if (!whylate_fifo_may_use_(reader) || WHYLATE_UNLIKELY_(reader->acted_until > *reader->cycle)) {
        return false;
    }
    if (WHYLATE_UNLIKELY_(reader->trace)) {
        whylate_fifo_record_take(reader);
    }
    reader->acted_until = WHYLATE_FIFO_OUTPUT_FREE_;
    if (transaction) {
        *transaction = *reader->entry;
    }
    if (payload) {
        whylate_fifo_copy_(payload, reader->entry + 1, reader->payload_bytes,
                           __builtin_object_size(payload, 1));
    }
    return true;
}

WHYLATE_INLINE_ bool whylate_fifo_take_(struct whylate_fifo *fifo, uint64_t *transaction,
                                        void *payload)
{
    struct whylate_fifo_side *reader = whylate_fifo_side_(fifo, WHYLATE_FIFO_READER_OFFSET_);
    if (__builtin_object_size(payload, 1) != sizeof(uint64_t) || !payload ||
        WHYLATE_UNLIKELY_(reader->plain_cycle != whylate_ticking_cycle)) {
        return whylate_fifo_take_any_(fifo, transaction, payload);
    }
    if (WHYLATE_UNLIKELY_(reader->acted_until > *whylate_ticking_cycle)) {
        return false;
    }
    const uint64_t *entry = reader->entry;
    reader->acted_until = WHYLATE_FIFO_OUTPUT_FREE_;
    if (transaction) {
        *transaction = entry[0];
    }
    __builtin_memcpy(payload, entry + 1, sizeof(uint64_t));
    return true;
}

/* Variadic for the commas of compound literals. The functions exist too, for other languages. */
#define whylate_fifo_write(...) whylate_fifo_write_(__VA_ARGS__)
#define whylate_fifo_read(...) whylate_fifo_read_(__VA_ARGS__)
#define whylate_fifo_take(...) whylate_fifo_take_(__VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
