#include "collect/attach/calls.h"

#include <string.h>

#define RETURN_ADDRESS_BYTES 8U

struct call {
    uint32_t wanted;
    uint64_t id;
    struct wly_sighting enclosing;
};

/* The calls that one return address will end: several, if one has jumped to another. Slots are
 * found by their address and not by their thread, so recursion and coroutines need nothing more. */
struct slot {
    uint64_t return_address;
    bool has_landing; /* its caller is probed, before the call and after */
    bool is_going_on; /* the next function to begin here is jumped to, not called */
    bool has_left;
    WLY_ARRAY(struct call) calls;
};

struct taking {
    struct wly_calls *calls;
    struct wly_traced_process *process;
    struct wly_traced_thread *thread;
    const struct wly_site *site;
    const struct wly_news *news;
};

static void write_record(const struct taking *taking, struct call call, enum wly_moment moment)
{
    wly_traced_write(&taking->calls->traced, taking->process, taking->thread, call.wanted, moment,
                     taking->news->time_ns, call.id);
}

static void begin_call(const struct taking *taking, struct slot *slot)
{
    const struct wly_site *site = taking->site;
    enum wly_id_source source = taking->calls->traced.wanteds->all.items[site->wanted].id;
    struct call call = {site->wanted, taking->news->tid, taking->thread->call};
    if (source != WLY_ID_THREAD) {
        call.id = source == WLY_ID_COUNTED ? ++taking->calls->count
                                           : wly_fetched(&site->id, taking->news->hit.id);
    }
    taking->calls->seen |= 1U << site->wanted;
    write_record(taking, call, WLY_AT_ENTRY);
    if (slot) {
        *WLY_APPEND(&slot->calls) = call;
    }
}

static void note_once(const struct taking *taking, uint32_t *noted, uint32_t wanted,
                      const char *rest)
{
    if (!(*noted >> wanted & 1)) {
        *noted |= 1U << wanted;
        wly_note(&wly_placer_notes(taking->calls->placer)->omissions,
                 wly_format_text("some calls of %s %s",
                                 taking->calls->traced.wanteds->all.items[wanted].name, rest));
    }
}

static void end_call(const struct taking *taking, struct call call, enum wly_moment moment)
{
    const struct wly_wanteds *wanteds = taking->calls->traced.wanteds;
    if (moment == WLY_AT_TAIL_CALL) {
        note_once(taking, &taking->calls->cut_short, call.wanted,
                  "are timed only up to their tail call, as their caller was not yet probed; "
                  "build it with -fno-optimize-sibling-calls, or name its caller");
    } else if (moment == WLY_NEVER_RETURNED) {
        note_once(taking, &taking->calls->unreturned, call.wanted,
                  "never returned, as after longjmp, and are not timed; name a function that does "
                  "return");
    }
    /* With an id from the program, a discard would hit whatever message has it by now. */
    if (moment != WLY_NEVER_RETURNED || wanteds->all.items[call.wanted].id == WLY_ID_COUNTED) {
        write_record(taking, call, moment);
    }
    if (taking->thread->deleting.wanted == call.wanted + 1) {
        taking->thread->deleting.wanted = 0;
    }
    wly_traced_resume(&taking->calls->traced, taking->thread, call.enclosing);
}

static struct slot *slot_at(const struct taking *taking, uint64_t address)
{
    return wly_map_get_pointer(&taking->process->slots, address, 0);
}

static void free_slot(struct slot *slot)
{
    free(slot->calls.items);
    free(slot);
}

static void end_slot(const struct taking *taking, uint64_t address, enum wly_moment moment)
{
    struct slot *slot = slot_at(taking, address);
    if (!slot) {
        return;
    }
    while (slot->calls.count) {
        end_call(taking, slot->calls.items[--slot->calls.count], moment);
    }
    wly_map_remove(&taking->process->slots, address, 0);
    free_slot(slot);
}

/* Whatever had the place is over. */
static struct slot *new_slot(const struct taking *taking, uint64_t address, uint64_t return_address)
{
    end_slot(taking, address, WLY_NEVER_RETURNED);
    struct slot *slot = wly_allocate(1, sizeof *slot);
    slot->return_address = return_address;
    wly_map_put(&taking->process->slots, address, 0, (uintptr_t)slot);
    return slot;
}

/* The one whose return address is on top of the stack, or NULL. */
static struct slot *current_slot(const struct taking *taking)
{
    struct slot *slot = slot_at(taking, taking->news->hit.stack);
    return slot && slot->return_address == taking->news->hit.top_of_stack ? slot : NULL;
}

/* One object's destruction is one call, though it passes two forms of its destructor. */
static bool goes_on_deleting(const struct taking *taking)
{
    const struct wly_site *site = taking->site;
    struct wly_traced_thread *thread = taking->thread;
    uint64_t object = taking->news->hit.id;
    if (site->destructor == WLY_DELETING_DESTRUCTOR) {
        thread->deleting.wanted = site->wanted + 1;
        thread->deleting.object = object;
        return false;
    }
    bool goes_on = site->destructor && thread->deleting.wanted == site->wanted + 1 &&
                   thread->deleting.object == object;
    thread->deleting.wanted = goes_on ? 0 : thread->deleting.wanted;
    return goes_on;
}

/* A function that jumps back to its own start, as a loop or a tail call, is still in one call. */
static void enter(const struct taking *taking)
{
    const struct wly_fetched_words *hit = &taking->news->hit;
    struct slot *slot = current_slot(taking);
    bool is_entry = taking->site->roles & WLY_ENTRY;
    if (slot && (slot->is_going_on || slot->has_landing)) {
        slot->is_going_on = false;
    } else if (is_entry) {
        slot = new_slot(taking, hit->stack, hit->top_of_stack);
    } else {
        end_slot(taking, hit->stack, WLY_NEVER_RETURNED);
        return;
    }
    for (size_t i = 0; i < slot->calls.count; i++) {
        is_entry &= slot->calls.items[i].wanted != taking->site->wanted;
    }
    if (is_entry && !goes_on_deleting(taking)) {
        begin_call(taking, slot);
    }
}

static void leave(const struct taking *taking, struct slot *slot)
{
    slot->has_left = true;
    if (slot->has_landing) {
        return;
    }
    if (!wly_map_get(&taking->process->callers, slot->return_address, 0)) {
        wly_map_put(&taking->process->callers, slot->return_address, 0, 1);
        wly_placer_note_caller(taking->calls->placer, taking->process->pid, slot->return_address);
    }
    end_slot(taking, taking->news->hit.stack, WLY_AT_TAIL_CALL);
}

static int ascending(const void *left, const void *right)
{
    return WLY_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The exception has ended every call between the place of its throw and that of its handler. */
static void catch_exception(const struct taking *taking)
{
    uint64_t *throws = taking->thread->throws;
    WLY_ARRAY(uint64_t) left = {0};
    WLY_MAP_EACH (slot, &taking->process->slots) {
        if (*throws && slot->key >= *throws && slot->key <= taking->news->hit.stack) {
            *WLY_APPEND(&left) = slot->key;
        }
    }
    if (left.count) {
        qsort(left.items, left.count, sizeof *left.items, ascending);
    }
    for (size_t i = 0; i < left.count; i++) {
        end_slot(taking, left.items[i], WLY_AT_THROW);
    }
    free(left.items);
    memmove(throws, throws + 1, sizeof taking->thread->throws - sizeof *throws);
    throws[WLY_COUNT_OF(taking->thread->throws) - 1] = 0;
}

/* By x86's code: the lowest bit negates, and the rest says which flags are tested. */
static bool is_taken(uint8_t condition, uint64_t flags)
{
    bool carry = flags & 1;
    bool parity = flags >> 2 & 1;
    bool zero = flags >> 6 & 1;
    bool sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1;
    const bool tests[] = {overflow,
                          carry,
                          zero,
                          carry || zero,
                          sign,
                          parity,
                          sign != overflow,
                          zero || sign != overflow};
    return !condition || tests[(condition - 1) / 2] != (condition - 1) % 2;
}

void wly_calls_take(struct wly_calls *calls, const struct wly_site *site,
                    const struct wly_news *hit)
{
    struct wly_traced_process *process = wly_traced_process_of(&calls->traced, hit->pid);
    struct taking taking = {calls, process, wly_traced_thread_of(process, hit->tid), site, hit};
    uint64_t below = hit->hit.stack - RETURN_ADDRESS_BYTES;
    if (site->roles & WLY_LANDING) {
        const struct slot *slot = slot_at(&taking, below);
        end_slot(&taking, below, slot && slot->has_left ? WLY_AT_RETURN : WLY_NEVER_RETURNED);
    }
    if (site->roles & (WLY_ENTRY | WLY_PASSAGE)) {
        enter(&taking);
    }
    if (site->roles & WLY_THROW) {
        uint64_t *throws = taking.thread->throws;
        memmove(throws + 1, throws, sizeof taking.thread->throws - sizeof *throws);
        *throws = hit->hit.stack;
    }
    if (site->roles & WLY_CATCH) {
        catch_exception(&taking);
    }
    if (site->roles & WLY_CALLING) {
        new_slot(&taking, below, hit->hit.instruction + site->call_bytes)->has_landing = true;
    }
    struct slot *slot = is_taken(site->condition, hit->hit.flags) ? current_slot(&taking) : NULL;
    if (slot && site->roles & WLY_RETURN) {
        end_slot(&taking, hit->hit.stack, WLY_AT_RETURN);
    } else if (slot && site->roles & WLY_GOING_ON) {
        slot->is_going_on = true;
    } else if (slot && site->roles & WLY_LEAVING) {
        leave(&taking, slot);
    }
    if (site->roles & WLY_MARK) {
        begin_call(&taking, NULL);
    }
}

void wly_calls_forget(struct wly_traced_process *process)
{
    WLY_MAP_EACH (slot, &process->slots) {
        free_slot((void *)(uintptr_t)slot->value);
    }
    WLY_MAP_EACH (slot, &process->threads) {
        struct wly_traced_thread *thread = (void *)(uintptr_t)slot->value;
        thread->call = (struct wly_sighting){0};
        thread->deleting.wanted = 0;
    }
    wly_map_free(&process->slots);
    process->slots = (struct wly_map){0};
}
