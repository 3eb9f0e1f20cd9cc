/* What the probe macros expand to. Include <whylate/record.h>, not this file.
 *
 * A field macro yields a parenthesised tuple. A probe goes over its tuples twice: once to describe
 * the event in static storage, and once to compute the values. */
#ifndef WHYLATE_DETAIL_MACROS_H
#define WHYLATE_DETAIL_MACROS_H

#include <whylate/event.h>

#ifdef __cplusplus
#define WHYLATE_NULL_ nullptr
#else
#define WHYLATE_NULL_ NULL
#endif

#define WHYLATE_FIELD_(type, name, value, unit, description, ...) \
    (type, name, value, unit, description, WHYLATE_NULL_)
#define WHYLATE_ENUM_FIELD_(name, value, labels, description, ...) \
    (ENUM, name, value, WHYLATE_NULL_, description, "" labels)

#define WHYLATE_CHILD_(id) WHYLATE_FIELD_(ID, "child", id, WHYLATE_NULL_, WHYLATE_NULL_, ~)

/* Calls `macro` with a name that nothing else has, and then the other arguments. */
#define WHYLATE_NAMED_(macro, ...) WHYLATE_NUMBERED_(macro, __COUNTER__, __VA_ARGS__)
#define WHYLATE_NUMBERED_(macro, number, ...) WHYLATE_PASTED_(macro, number, __VA_ARGS__)
#define WHYLATE_PASTED_(macro, number, ...) macro(whylate_scope_##number, __VA_ARGS__)

#define WHYLATE_PROBE_(...) WHYLATE_PLACED_PROBE_(INFERRED, __VA_ARGS__)
#define WHYLATE_STAGE_(place, space, name, ...)                                          \
    WHYLATE_PLACED_PROBE_(place, 0, 0, STAGE, space, WHYLATE_NULL_, WHYLATE_NULL_, name, \
                          __VA_ARGS__)
#define WHYLATE_NOW_(kind, space, name, ...) \
    WHYLATE_PROBE_(0, 0, kind, space, WHYLATE_NULL_, WHYLATE_NULL_, name, __VA_ARGS__)
#define WHYLATE_AT_(time, kind, space, name, ...)                                              \
    WHYLATE_PROBE_(WHYLATE_HEADER_GIVEN_TIME, time, kind, space, WHYLATE_NULL_, WHYLATE_NULL_, \
                   name, __VA_ARGS__)
#define WHYLATE_RANGE_(kind, name, id, channel, lo, hi)                          \
    WHYLATE_NOW_(kind, WHYLATE_NULL_, name, id, WHYLATE_U64("channel", channel), \
                 WHYLATE_U64("lo", lo), WHYLATE_U64("hi", hi))

#ifndef WHYLATE_DISABLE

#include <whylate/detail/write.h>

#ifdef __cplusplus
#include <whylate/detail/cpp_values.h>
#define WHYLATE_NUMBER_(type, value) ::whylate_detail::number<type>(value)
#define WHYLATE_WORD_ID(value) ::whylate_detail::id(value)
#define WHYLATE_WORD_TEXT(value) ::whylate_detail::text(value, ::whylate_detail::terminated())
#else
#define WHYLATE_NUMBER_(type, value) ((type)(value))
#define WHYLATE_WORD_ID(value) WHYLATE_WORD_U64(value)
#define WHYLATE_WORD_TEXT(value) whylate_word_of_text(value)
#endif

#define WHYLATE_TYPE_ID WHYLATE_TYPE_U64
#define WHYLATE_WORD_U64(value) WHYLATE_NUMBER_(uint64_t, value)
#define WHYLATE_WORD_I64(value) WHYLATE_CAST_(uint64_t, WHYLATE_NUMBER_(int64_t, value))
#define WHYLATE_WORD_ENUM(value) WHYLATE_WORD_I64(value)
#define WHYLATE_WORD_F64(value) whylate_word_of_f64(WHYLATE_NUMBER_(double, value))

/* NOLINTBEGIN(bugprone-macro-parentheses): `guard` is a name that is declared. */
#define WHYLATE_SCOPE_(guard, space, first, last, ...)                                      \
    const bool guard##_is_on = ::whylate_detail::may_record();                              \
    const ::whylate_detail::scope guard(                                                    \
        guard##_is_on, guard##_is_on ? WHYLATE_WORD_ID(WHYLATE_FIRST_(__VA_ARGS__, ~)) : 0, \
        [](uint64_t whylate_id_) { WHYLATE_NOW_(STAGE, space, last, whylate_id_); });       \
    if ((guard).is_on)                                                                      \
    WHYLATE_NOW_(STAGE, space, first, guard.id WHYLATE_EACH_(WHYLATE_AGAIN_, __VA_ARGS__))
#define WHYLATE_AGAIN_(...) , (__VA_ARGS__)
#define WHYLATE_ACTIVITY_SCOPE_(guard, name)                                           \
    const ::whylate_detail::scope guard(::whylate_detail::may_record(), 0,             \
                                        [](uint64_t) { WHYLATE_ACTIVITY_END(name); }); \
    if (guard.is_on)                                                                   \
    WHYLATE_ACTIVITY_BEGIN(name)
/* NOLINTEND(bugprone-macro-parentheses) */

#define WHYLATE_DESCRIBE_(type, name, value, unit, description, labels) \
    {"" name, WHYLATE_TYPE_##type, unit, description, labels},
#define WHYLATE_VALUE_(type, name, value, unit, description, labels) , WHYLATE_WORD_##type(value)

/* The values are computed within one expression, so a C++ temporary that owns text outlives the
 * copy. */
#ifdef __cplusplus
template <unsigned size>
WHYLATE_INLINE_ const uint64_t *whylate_words_(const uint64_t (&words)[size])
{
    return words;
}
#define WHYLATE_WORDS_(...) whylate_words_({__VA_ARGS__})
#else
#define WHYLATE_WORDS_(...) ((const uint64_t[]){__VA_ARGS__})
#endif

/* Acquire: whoever sees that a site is defined must also see where the gates are now. */
WHYLATE_INLINE_ unsigned whylate_site_gate_(struct whylate_probe *probe, int16_t *site,
                                            int *seen_site)
{
    __builtin_prefetch(&whylate_gate_pages[WHYLATE_FIRST_GATE_OFFSET]);
    *seen_site = __atomic_load_n(site, __ATOMIC_ACQUIRE);
    const uint8_t *gates = __atomic_load_n(&whylate_gates_by_site, __ATOMIC_ACQUIRE);
    unsigned gate = __atomic_load_n(&gates[*seen_site], __ATOMIC_RELAXED);
    /* In this order, so that neither off nor plainly on leaves the straight path to find out. */
    if (gate == 0) {
        return 0;
    }
    if (WHYLATE_LIKELY_(gate == WHYLATE_GATE_ON) || !(gate & WHYLATE_GATE_UNDEFINED)) {
        return gate;
    }
    gate = whylate_site_resolve(probe, site);
    *seen_site = __atomic_load_n(site, __ATOMIC_RELAXED);
    return gate;
}

#define WHYLATE_SITE_HEADER_(site, count) \
    (WHYLATE_CAST_(uint32_t, site) +      \
     ((WHYLATE_RECORD_HEAD_WORDS + (count)) << WHYLATE_HEADER_WORDS_SHIFT))

/* The variable arguments are the id and then the fields. */
#define WHYLATE_PLACED_PROBE_(place, flags, time, kind, space, child_space, cause, name, ...)      \
    do {                                                                                           \
        static const struct whylate_field whylate_fields_[] = {                                    \
            WHYLATE_EACH_(WHYLATE_DESCRIBE_, __VA_ARGS__){"", WHYLATE_TYPE_U64, "", "", ""}};      \
        static const struct whylate_event whylate_event_ = {"" name,                               \
                                                            WHYLATE_KIND_##kind,                   \
                                                            space,                                 \
                                                            child_space,                           \
                                                            whylate_fields_,                       \
                                                            WHYLATE_COUNT_(__VA_ARGS__),           \
                                                            WHYLATE_NULL_,                         \
                                                            cause,                                 \
                                                            WHYLATE_PLACE_##place,                 \
                                                            0};                                    \
        static struct whylate_probe whylate_probe_ = {&whylate_undefined_gate, 0, &whylate_event_, \
                                                      0};                                          \
        static int16_t whylate_site_ = WHYLATE_UNDEFINED_SITE;                                     \
        int whylate_seen_;                                                                         \
        unsigned whylate_gate_ =                                                                   \
            whylate_site_gate_(&whylate_probe_, &whylate_site_, &whylate_seen_);                   \
        if (whylate_gate_ & WHYLATE_GATE_ON) {                                                     \
            whylate_stamp_as(&whylate_probe_,                                                      \
                             WHYLATE_SITE_HEADER_(whylate_seen_, WHYLATE_COUNT_(__VA_ARGS__)),     \
                             whylate_gate_, flags, WHYLATE_WORD_U64(time),                         \
                             WHYLATE_WORDS_(WHYLATE_WORD_ID(WHYLATE_FIRST_(__VA_ARGS__, ~))        \
                                                WHYLATE_EACH_(WHYLATE_VALUE_, __VA_ARGS__)),       \
                             WHYLATE_COUNT_(__VA_ARGS__));                                         \
        }                                                                                          \
    } while (0)

#else

/* Arguments stay in dead code: they are checked and count as used, but never run. */
#define WHYLATE_UNUSED_(value) (0 ? (void)(value) : (void)0)
#define WHYLATE_ZERO_(value)    \
    __extension__({             \
        WHYLATE_UNUSED_(value); \
        0;                      \
    })
#define WHYLATE_SCOPE_(guard, space, first, last, ...) \
    WHYLATE_NOW_(STAGE, space, first, __VA_ARGS__)
#define WHYLATE_ACTIVITY_SCOPE_(guard, name) WHYLATE_ACTIVITY_BEGIN(name)
#define WHYLATE_MENTION_(type, name, value, unit, description, labels) WHYLATE_UNUSED_(value);
#define WHYLATE_PLACED_PROBE_(place, flags, time, kind, space, child_space, cause, name, ...) \
    do {                                                                                      \
        WHYLATE_UNUSED_(time);                                                                \
        WHYLATE_UNUSED_(WHYLATE_FIRST_(__VA_ARGS__, ~));                                      \
        WHYLATE_EACH_(WHYLATE_MENTION_, __VA_ARGS__)                                          \
    } while (0)

#endif

#define WHYLATE_FIRST_(first, ...) first

/* The number of arguments after the first. */
#define WHYLATE_COUNT_(...)                                                                        \
    WHYLATE_PICK_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, \
                  15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define WHYLATE_PICK_(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, \
                      _17, _18, _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, \
                      _32, count, ...)                                                           \
    count

/* Applies a macro to each tuple after the first argument. */
#define WHYLATE_EACH_(apply, ...) \
    WHYLATE_EACH_OF_(WHYLATE_COUNT_(__VA_ARGS__), apply, __VA_ARGS__, ~)
#define WHYLATE_EACH_OF_(count, ...) WHYLATE_EACH_PASTED_(count, __VA_ARGS__)
#define WHYLATE_EACH_PASTED_(count, apply, id, ...) WHYLATE_EACH_##count(apply, __VA_ARGS__)
#define WHYLATE_EACH_0(apply, ...)
#define WHYLATE_EACH_1(apply, field, ...) apply field WHYLATE_EACH_0(apply, __VA_ARGS__)
#define WHYLATE_EACH_2(apply, field, ...) apply field WHYLATE_EACH_1(apply, __VA_ARGS__)
#define WHYLATE_EACH_3(apply, field, ...) apply field WHYLATE_EACH_2(apply, __VA_ARGS__)
#define WHYLATE_EACH_4(apply, field, ...) apply field WHYLATE_EACH_3(apply, __VA_ARGS__)
#define WHYLATE_EACH_5(apply, field, ...) apply field WHYLATE_EACH_4(apply, __VA_ARGS__)
#define WHYLATE_EACH_6(apply, field, ...) apply field WHYLATE_EACH_5(apply, __VA_ARGS__)
#define WHYLATE_EACH_7(apply, field, ...) apply field WHYLATE_EACH_6(apply, __VA_ARGS__)
#define WHYLATE_EACH_8(apply, field, ...) apply field WHYLATE_EACH_7(apply, __VA_ARGS__)
#define WHYLATE_EACH_9(apply, field, ...) apply field WHYLATE_EACH_8(apply, __VA_ARGS__)
#define WHYLATE_EACH_10(apply, field, ...) apply field WHYLATE_EACH_9(apply, __VA_ARGS__)
#define WHYLATE_EACH_11(apply, field, ...) apply field WHYLATE_EACH_10(apply, __VA_ARGS__)
#define WHYLATE_EACH_12(apply, field, ...) apply field WHYLATE_EACH_11(apply, __VA_ARGS__)
#define WHYLATE_EACH_13(apply, field, ...) apply field WHYLATE_EACH_12(apply, __VA_ARGS__)
#define WHYLATE_EACH_14(apply, field, ...) apply field WHYLATE_EACH_13(apply, __VA_ARGS__)
#define WHYLATE_EACH_15(apply, field, ...) apply field WHYLATE_EACH_14(apply, __VA_ARGS__)
#define WHYLATE_EACH_16(apply, field, ...) apply field WHYLATE_EACH_15(apply, __VA_ARGS__)
#define WHYLATE_EACH_17(apply, field, ...) apply field WHYLATE_EACH_16(apply, __VA_ARGS__)
#define WHYLATE_EACH_18(apply, field, ...) apply field WHYLATE_EACH_17(apply, __VA_ARGS__)
#define WHYLATE_EACH_19(apply, field, ...) apply field WHYLATE_EACH_18(apply, __VA_ARGS__)
#define WHYLATE_EACH_20(apply, field, ...) apply field WHYLATE_EACH_19(apply, __VA_ARGS__)
#define WHYLATE_EACH_21(apply, field, ...) apply field WHYLATE_EACH_20(apply, __VA_ARGS__)
#define WHYLATE_EACH_22(apply, field, ...) apply field WHYLATE_EACH_21(apply, __VA_ARGS__)
#define WHYLATE_EACH_23(apply, field, ...) apply field WHYLATE_EACH_22(apply, __VA_ARGS__)
#define WHYLATE_EACH_24(apply, field, ...) apply field WHYLATE_EACH_23(apply, __VA_ARGS__)
#define WHYLATE_EACH_25(apply, field, ...) apply field WHYLATE_EACH_24(apply, __VA_ARGS__)
#define WHYLATE_EACH_26(apply, field, ...) apply field WHYLATE_EACH_25(apply, __VA_ARGS__)
#define WHYLATE_EACH_27(apply, field, ...) apply field WHYLATE_EACH_26(apply, __VA_ARGS__)
#define WHYLATE_EACH_28(apply, field, ...) apply field WHYLATE_EACH_27(apply, __VA_ARGS__)
#define WHYLATE_EACH_29(apply, field, ...) apply field WHYLATE_EACH_28(apply, __VA_ARGS__)
#define WHYLATE_EACH_30(apply, field, ...) apply field WHYLATE_EACH_29(apply, __VA_ARGS__)
#define WHYLATE_EACH_31(apply, field, ...) apply field WHYLATE_EACH_30(apply, __VA_ARGS__)
#define WHYLATE_EACH_32(apply, field, ...) apply field WHYLATE_EACH_31(apply, __VA_ARGS__)

#endif
