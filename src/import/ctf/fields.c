#include "import/ctf/fields.h"

#include <stdio.h>

static bool is_a(bt_field_class_type type, bt_field_class_type other)
{
    return bt_field_class_type_is(type, other);
}

static bool is_short_byte_array(const bt_field *field)
{
    const bt_field_class *class = bt_field_borrow_class_const(field);
    const bt_field_class *element = bt_field_class_array_borrow_element_field_class_const(class);
    return bt_field_class_array_static_get_length(class) <= WLY_CTF_MAX_HEX_BYTES &&
           is_a(bt_field_class_get_type(element), BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER) &&
           bt_field_class_integer_get_field_value_range(element) <= 8;
}

static void write_hex(const bt_field *array, char *text)
{
    for (uint64_t i = 0; i < bt_field_array_get_length(array); i++) {
        uint64_t byte = bt_field_integer_unsigned_get_value(
            bt_field_array_borrow_element_field_by_index_const(array, i));
        *text++ = "0123456789abcdef"[byte >> 4 & 15];
        *text++ = "0123456789abcdef"[byte & 15];
    }
    *text = '\0';
}

/* The value's type, or 0 if it is none that a record can hold. */
static int read_value(const bt_field *field, uint64_t *word, char *hex)
{
    bt_field_class_type type = bt_field_get_class_type(field);
    if (is_a(type, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER)) {
        *word = bt_field_integer_unsigned_get_value(field);
        return WHYLATE_TYPE_U64;
    }
    if (is_a(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)) {
        *word = (uint64_t)bt_field_integer_signed_get_value(field);
        return WHYLATE_TYPE_I64;
    }
    if (type == BT_FIELD_CLASS_TYPE_BOOL) {
        *word = (uint64_t)bt_field_bool_get_value(field);
        return WHYLATE_TYPE_U64;
    }
    if (is_a(type, BT_FIELD_CLASS_TYPE_REAL)) {
        double real = type == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL
                          ? bt_field_real_single_precision_get_value(field)
                          : bt_field_real_double_precision_get_value(field);
        memcpy(word, &real, sizeof real);
        return WHYLATE_TYPE_F64;
    }
    if (type == BT_FIELD_CLASS_TYPE_STRING) {
        *word = (uintptr_t)bt_field_string_get_value(field);
        return WHYLATE_TYPE_TEXT;
    }
    if (type == BT_FIELD_CLASS_TYPE_STATIC_ARRAY && is_short_byte_array(field)) {
        write_hex(field, hex);
        *word = (uintptr_t)hex;
        return WHYLATE_TYPE_TEXT;
    }
    return 0;
}

static const char *member_name(struct wly_source *source, const bt_field_class *class,
                               uint64_t index, const char *outer)
{
    const char *inner = bt_field_class_structure_member_get_name(
        bt_field_class_structure_borrow_member_by_index_const(class, index));
    char name[256];
    snprintf(name, sizeof name, "%s%s%s", outer, *outer ? "." : "", inner);
    return wly_source_keep_text(source, name);
}

static void read_structure(struct wly_ctf_fields *fields, const bt_field *structure,
                           const char *outer, struct wly_source *source)
{
    const bt_field_class *class = structure ? bt_field_borrow_class_const(structure) : NULL;
    uint64_t count = class ? bt_field_class_structure_get_member_count(class) : 0;
    for (uint64_t i = 0; i < count && fields->count < WHYLATE_MAX_FIELDS; i++) {
        const bt_field *field = bt_field_structure_borrow_member_field_by_index_const(structure, i);
        const char *name = source ? member_name(source, class, i, outer) : "";
        int type = read_value(field, &fields->values[fields->count], fields->hex[fields->count]);
        if (type) {
            fields->fields[fields->count++] = (struct whylate_field){.name = name, .type = type};
        } else if (bt_field_get_class_type(field) == BT_FIELD_CLASS_TYPE_STRUCTURE) {
            read_structure(fields, field, name, source);
        }
    }
}

void wly_ctf_read_fields(struct wly_ctf_fields *fields, const bt_event *event,
                         struct wly_source *source)
{
    fields->count = 0;
    read_structure(fields, bt_event_borrow_payload_field_const(event), "", source);
    read_structure(fields, bt_event_borrow_specific_context_field_const(event), "context", source);
}

static const bt_field *find_member(const bt_field *structure, const char *name,
                                   bt_field_class_type type)
{
    const bt_field *field =
        structure ? bt_field_structure_borrow_member_field_by_name_const(structure, name) : NULL;
    return field && is_a(bt_field_get_class_type(field), type) ? field : NULL;
}

int64_t wly_ctf_integer(const bt_field *structure, const char *name, int64_t absent)
{
    const bt_field *field = find_member(structure, name, BT_FIELD_CLASS_TYPE_INTEGER);
    uint64_t word = (uint64_t)absent;
    char unused[2 * WLY_CTF_MAX_HEX_BYTES + 1];
    if (field) {
        read_value(field, &word, unused);
    }
    return (int64_t)word;
}

const char *wly_ctf_text(const bt_field *structure, const char *name, const char *absent)
{
    const bt_field *field = find_member(structure, name, BT_FIELD_CLASS_TYPE_STRING);
    return field ? bt_field_string_get_value(field) : absent;
}
