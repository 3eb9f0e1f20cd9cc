/* How C++ values become the words of a record. Include <whylate/record.h>, not this file. */
#ifndef WHYLATE_DETAIL_CPP_VALUES_H
#define WHYLATE_DETAIL_CPP_VALUES_H

#include <whylate/detail/write.h>

extern "C" struct whylate_recorder *whylate_recorder_default(void);

extern "C++" {
#include <type_traits>

namespace whylate_detail
{

template <class T> T &&any();

/* Overloads take the first of these that they can. */
struct last {
};
struct third : last {
};
struct second : third {
};
struct first : second {
};

template <class T> struct never : std::false_type {
};

/* std::string, std::string_view, and whatever looks like them. */
template <class T>
using if_view = typename std::enable_if<
    std::is_convertible<decltype(any<T>().data() + any<T>().size()), const char *>::value>::type;

template <class Number, class T>
WHYLATE_INLINE_ auto as_number(T &&value, first) -> decltype(static_cast<Number>(value))
{
    return static_cast<Number>(value);
}

template <class Number, class T>
WHYLATE_INLINE_ typename std::enable_if<std::is_integral<Number>::value, Number>::type
as_number(T *pointer, second)
{
    return static_cast<Number>(reinterpret_cast<uintptr_t>(pointer));
}

template <class Number, class T> WHYLATE_INLINE_ Number as_number(T &&, last)
{
    static_assert(never<T>::value, "whylate: this field takes a number, an enum or, as an integer, "
                                   "a pointer; strings go in WHYLATE_TEXT");
    return 0;
}

template <class T>
WHYLATE_INLINE_ auto as_id(T &&value, first) -> decltype(static_cast<uint64_t>(value))
{
    return static_cast<uint64_t>(value);
}

template <class T> WHYLATE_INLINE_ uint64_t as_id(T *pointer, second)
{
    static_assert(!std::is_same<typename std::remove_cv<T>::type, char>::value,
                  "whylate: a char pointer as an id may mean its address or its text; give a "
                  "void pointer or a std::string_view");
    return reinterpret_cast<uintptr_t>(pointer);
}

/* FNV-1a, and part of the interface: processes of different builds must agree. */
template <class T, class = if_view<T>> WHYLATE_INLINE_ uint64_t as_id(T &&text, third)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (const char *at = text.data(), *end = at + text.size(); at < end; at++) {
        hash = (hash ^ static_cast<unsigned char>(*at)) * UINT64_C(0x100000001B3);
    }
    return hash;
}

template <class T> WHYLATE_INLINE_ uint64_t as_id(T &&, last)
{
    static_assert(never<T>::value, "whylate: an id must be an integer, an enum, a pointer, a "
                                   "std::string or a std::string_view");
    return 0;
}

/* Scalars go by value, so that a bit-field or a constant without a definition will do. */
template <class T> using if_scalar = typename std::enable_if<std::is_scalar<T>::value, int>::type;
template <class T>
using if_other =
    typename std::enable_if<!std::is_scalar<typename std::decay<T>::type>::value, int>::type;

template <class Number, class T, if_scalar<T> = 0> WHYLATE_INLINE_ Number number(T value)
{
    return as_number<Number>(value, first());
}

template <class Number, class T, if_other<T> = 0> WHYLATE_INLINE_ Number number(T &&value)
{
    return as_number<Number>(value, first());
}

template <class T, if_scalar<T> = 0> WHYLATE_INLINE_ uint64_t id(T value)
{
    return as_id(value, first());
}

template <class T, if_other<T> = 0> WHYLATE_INLINE_ uint64_t id(T &&value)
{
    return as_id(value, first());
}

/* A view has no terminator. One byte past the limit is copied, so that the stamp can cut at a
 * character's boundary. As a temporary, this lasts until the stamp is done. */
struct terminated {
    terminated()
    {
        bytes[0] = '\0';
    }
    char bytes[WHYLATE_MAX_TEXT_BYTES + 2];
};

WHYLATE_INLINE_ uint64_t text(const char *value, terminated &&)
{
    return whylate_word_of_text(value);
}

template <class T, class = if_view<T>>
WHYLATE_INLINE_ uint64_t as_text(T &value, terminated &copy, first)
{
    size_t length = static_cast<size_t>(value.size());
    length = length < sizeof copy.bytes ? length : sizeof copy.bytes - 1;
    if (length) {
        __builtin_memcpy(copy.bytes, value.data(), length);
    }
    copy.bytes[length] = '\0';
    return whylate_word_of_text(copy.bytes);
}

template <class T> WHYLATE_INLINE_ uint64_t as_text(T &, terminated &, last)
{
    static_assert(never<T>::value, "whylate: WHYLATE_TEXT takes a C string, a std::string or a "
                                   "std::string_view");
    return 0;
}

/* NULL comes here as an integer, and is left to the overload above. */
template <class T, class = typename std::enable_if<!std::is_convertible<T, const char *>::value &&
                                                   !std::is_same<T, decltype(NULL)>::value>::type>
WHYLATE_INLINE_ uint64_t text(T &&value, terminated &&copy)
{
    return as_text(value, copy, first());
}

/* Whether a probe may be on. The first call settles that. */
WHYLATE_INLINE_ bool may_record()
{
    if (!__atomic_load_n(&whylate_undefined_gate, __ATOMIC_RELAXED)) {
        return false;
    }
    const uint8_t *gates = __atomic_load_n(&whylate_gates_by_site, __ATOMIC_RELAXED);
    return gates != &whylate_undefined_gate - WHYLATE_UNDEFINED_SITE ||
           whylate_recorder_default() || __atomic_load_n(&whylate_undefined_gate, __ATOMIC_RELAXED);
}

/* Stamps as it goes out of scope, however that happens. */
struct scope {
    ~scope()
    {
        if (is_on) {
            on_exit(id);
        }
    }
    scope(bool on, uint64_t message, void (*stamp)(uint64_t))
        : is_on(on), id(message), on_exit(stamp)
    {
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    const bool is_on;
    const uint64_t id;
    void (*const on_exit)(uint64_t);
};

} // namespace whylate_detail
}

#endif
