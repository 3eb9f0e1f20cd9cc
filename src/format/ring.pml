/* A model of the protocol in ring.h, for spin. tests/record/test_ring_model.py runs it:
 *
 *     spin [-DWAITS] [-DWITHOUT=WRITER_FENCE] -run ring.pml
 *
 * Memory is as weak as AArch64's. The writer's stores wait in a buffer and reach memory in any
 * order, and the reader's loads run in any order, except where a fence, a release or an acquire
 * forbids it. WITHOUT takes one of those away, and each must then be missed.
 *
 * Every word that the writer stores is unique, so a stale or too new one is recognised. A writer
 * that is killed is one that is never scheduled again, so those runs are covered too.
 */
#define BLOCKS 2
#define WORDS 3 /* in a block: a marker and two records */
#define BLOCKS_WRITTEN 5

#define WRITER_FENCE 1    /* start_block() */
#define FILL_RELEASE 2    /* whylate_writer_publish(), wly_ring_commit() */
#define STARTED_RELEASE 3 /* start_block() */
#define READER_FENCE 4    /* copy_block() */
#define FILL_ACQUIRE 5    /* copy_block() */
#define STARTED_ACQUIRE 6 /* wly_ring_reader_poll() */
#ifndef WITHOUT
#define WITHOUT 0
#endif

/* Addresses. */
#define STARTED 0
#define FILL(block) (1 + (block) % BLOCKS * (2 + WORDS))
#define SEQUENCE(block) (FILL(block) + 1)
#define WORD(block, i) (FILL(block) + 2 + (i))
#define ADDRESSES (1 + BLOCKS * (2 + WORDS))

#define VALUE(block, i) ((block) * WORDS + (i) + 1)

byte memory[ADDRESSES], buffered[ADDRESSES];
short in_buffer; /* a bit for each address */
byte blocks_read;
bool has_written_all;

#define IS_BUFFERED(address) (in_buffer >> (address) & 1)
#define COMMIT(address) \
    d_step { IS_BUFFERED(address) -> memory[address] = buffered[address]; \
             buffered[address] = 0; in_buffer = in_buffer & ~(1 << (address)) }

active proctype store_buffer()
{
end:
    do
    :: COMMIT(0) :: COMMIT(1) :: COMMIT(2) :: COMMIT(3) :: COMMIT(4) :: COMMIT(5)
    :: COMMIT(6) :: COMMIT(7) :: COMMIT(8) :: COMMIT(9) :: COMMIT(10)
    od
}

/* Stores to one address keep their order. */
inline store(address, value)
{
    d_step {
        !IS_BUFFERED(address) -> buffered[address] = value;
        in_buffer = in_buffer | 1 << (address)
    }
}

/* Earlier stores reach memory before later ones. */
#define RELEASE(name) (WITHOUT == name || in_buffer == 0)

active proctype writer()
{
    byte block, i;
    for (block : 0 .. BLOCKS_WRITTEN - 1) {
#ifdef WAITS
        block - blocks_read < BLOCKS;
#endif
        store(SEQUENCE(block), 0);
        RELEASE(WRITER_FENCE);
        store(WORD(block, 0), VALUE(block, 0));
        RELEASE(FILL_RELEASE);
        store(FILL(block), 1);
        in_buffer == 0;
        store(SEQUENCE(block), block + 1);
        RELEASE(STARTED_RELEASE);
        store(STARTED, block + 1);
        for (i : 1 .. WORDS - 1) {
            store(WORD(block, i), VALUE(block, i));
            RELEASE(FILL_RELEASE);
            store(FILL(block), i + 1)
        }
    }
    in_buffer == 0;
    has_written_all = true
}

/* A bit for each load of one round. */
#define GOT_STARTED 1
#define GOT_FILL 2
#define GOT_SEQUENCE 4
#define GOT_WORD(i) (8 << (i))
#define GOT_WORDS (((1 << WORDS) - 1) * 8)
#define AFTER(name, loads) (WITHOUT == name || (got & (loads)) == (loads))
#define AFTER_STARTED AFTER(STARTED_ACQUIRE, GOT_STARTED)
#define AFTER_FILL (AFTER_STARTED && AFTER(FILL_ACQUIRE, GOT_FILL))
#define LOAD(bit, may, into, address) \
    d_step { !(got & (bit)) && (may) -> into = memory[address]; got = got | (bit) }

active proctype reader()
{
    byte block, from, words_read, words_lost;
    byte got, started, fill, sequence, copy[WORDS], i;
    bool is_last_round;
    do
    :: is_last_round = has_written_all;
       do
       :: LOAD(GOT_STARTED, true, started, STARTED)
       :: LOAD(GOT_FILL, AFTER_STARTED, fill, FILL(block))
       :: LOAD(GOT_WORD(0), AFTER_FILL, copy[0], WORD(block, 0))
       :: LOAD(GOT_WORD(1), AFTER_FILL, copy[1], WORD(block, 1))
       :: LOAD(GOT_WORD(2), AFTER_FILL, copy[2], WORD(block, 2))
       :: LOAD(GOT_SEQUENCE, AFTER_FILL && AFTER(READER_FENCE, GOT_FILL | GOT_WORDS), sequence,
               SEQUENCE(block))
       :: got == (GOT_STARTED | GOT_FILL | GOT_SEQUENCE | GOT_WORDS) -> break
       od;
       skip; /* spin cannot break straight into a d_step */
       d_step {
           if
           :: block >= started -> skip
           :: block < started && sequence != block + 1 ->
              /* Only a block that the writer has come round to is given up. */
              assert(memory[STARTED] >= block + BLOCKS);
              words_lost = words_lost + WORDS - from;
              block++;
              from = 0
           :: block < started && sequence == block + 1 ->
              assert(fill >= from);
              for (i : from .. fill - 1) {
                  assert(copy[i] == VALUE(block, i))
              }
              words_read = words_read + fill - from;
              from = fill;
              if
              :: block + 1 < started -> assert(fill == WORDS); block++; from = 0
              :: else
              fi
           fi;
           is_last_round = is_last_round && block + 1 == started && from == WORDS;
           got = 0; started = 0; fill = 0; sequence = 0; i = 0;
           copy[0] = 0; copy[1] = 0; copy[2] = 0
       }
       blocks_read = block;
       if
       :: is_last_round -> break
       :: else
       fi
    od;
    assert(words_read + words_lost == BLOCKS_WRITTEN * WORDS);
#ifdef WAITS
    assert(words_lost == 0)
#else
    assert(words_read >= BLOCKS * WORDS)
#endif
}
