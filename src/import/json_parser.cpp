#include "import/json_parser.h"

#include <algorithm>
#include <cstdint>
#include <functional>

#include <boost/json/basic_parser_impl.hpp>

namespace
{

using Error = boost::system::error_code;
using Text = boost::json::string_view;

/* The members that basic_parser asks of a handler. */
struct Handler {
    static constexpr size_t max_object_size = SIZE_MAX, max_array_size = SIZE_MAX;
    static constexpr size_t max_key_size = SIZE_MAX, max_string_size = SIZE_MAX;

    const wly_json_events *events;
    void *context;
    mutable const char *seen, *end; /* of the input at hand: behind its latest text, and its end */

    bool bracket(void (*event)(void *, bool), bool is_object) const
    {
        event(context, is_object);
        return true;
    }
    bool part(Text text) const
    {
        events->part(context, text.data(), text.size());
        return true;
    }
    bool whole(wly_json_kind kind, Text text) const
    {
        if (std::less_equal<const char *>()(seen, text.data()) &&
            std::less<const char *>()(text.data(), end)) {
            seen = text.data() + text.size();
        }
        events->text(context, kind, text.data(), text.size());
        return true;
    }

    // clang-format off
    // NOLINTBEGIN(readability-named-parameter)
    static bool on_document_begin(Error &) { return true; }
    static bool on_document_end(Error &) { return true; }
    static bool on_comment_part(Text, Error &) { return true; }
    static bool on_comment(Text, Error &) { return true; }
    bool on_object_begin(Error &) const { return bracket(events->begin, true); }
    bool on_object_end(size_t, Error &) const { return bracket(events->end, true); }
    bool on_array_begin(Error &) const { return bracket(events->begin, false); }
    bool on_array_end(size_t, Error &) const { return bracket(events->end, false); }
    bool on_key_part(Text text, size_t, Error &) const { return part(text); }
    bool on_string_part(Text text, size_t, Error &) const { return part(text); }
    bool on_number_part(Text text, Error &) const { return part(text); }
    bool on_key(Text text, size_t, Error &) const { return whole(WLY_JSON_KEY, text); }
    bool on_string(Text text, size_t, Error &) const { return whole(WLY_JSON_STRING, text); }
    bool on_int64(int64_t, Text text, Error &) const { return whole(WLY_JSON_NUMBER, text); }
    bool on_uint64(uint64_t, Text text, Error &) const { return whole(WLY_JSON_NUMBER, text); }
    bool on_double(double, Text text, Error &) const { return whole(WLY_JSON_NUMBER, text); }
    bool on_bool(bool is, Error &) const { return whole(WLY_JSON_BOOLEAN, is ? "true" : "false"); }
    bool on_null(Error &) const { return whole(WLY_JSON_NULL, ""); }
    // NOLINTEND(readability-named-parameter)
    // clang-format on
};

} // namespace

struct wly_json_parser : boost::json::basic_parser<Handler> {
    using basic_parser::basic_parser;
};

wly_json_parser *wly_json_parser_new(const wly_json_events *events, void *context)
{
    boost::json::parse_options options;
    options.max_depth = WLY_JSON_MAX_NESTING;
    options.allow_comments = options.allow_trailing_commas = options.allow_invalid_utf8 = true;
    return new wly_json_parser(options, Handler{events, context, nullptr, nullptr});
}

void wly_json_parser_free(wly_json_parser *parser)
{
    delete parser;
}

void wly_json_parser_reset(wly_json_parser *parser)
{
    parser->reset();
}

bool wly_json_parse(wly_json_parser *parser, const char **at, const char *end)
{
    Error error;
    Handler &handler = parser->handler();
    handler.seen = *at;
    handler.end = end;
    auto bytes = static_cast<size_t>(end - *at);
    size_t taken = parser->write_some(true, *at, bytes, error);
    if (taken <= bytes) {
        *at += taken;
    } else { /* Boost 1.81 loses its place in a comment before a value, and at a "/" there */
        *at = error ? std::find(handler.seen, end, '/') : end;
    }
    if (parser->done()) {
        parser->reset();
    }
    return !error;
}
