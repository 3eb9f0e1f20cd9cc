/* C++ values as ids and fields, and scope guards. It prints how many ids were evaluated. */
#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <string>
#if __cplusplus >= 201703L
#include <string_view>
#endif

#include <whylate/record.h>

enum class Mode : signed char {
    failed = -1,
    busy = 1
};

struct Packet {
    static const int declared_only = 3;
    unsigned bits : 4;
    explicit operator uint64_t() const
    {
        return 77;
    }
};

static unsigned evaluated;

static std::string request_name()
{
    evaluated++;
    return "foobar";
}

static void handle(bool fails)
{
    WHYLATE_SCOPE("handle.begin", "handle.done", request_name(), WHYLATE_U64("fails", fails));
    WHYLATE_SCOPE_IN("layer", "inner.begin", "inner.done", Mode::busy);
    WHYLATE_ACTIVITY_SCOPE("flush");
    if (fails) {
        throw std::runtime_error("no");
    }
}

int main()
{
    const Packet packet = {9};
    const std::atomic<int> counter(5);
    const Packet *at_4096 = reinterpret_cast<const Packet *>(4096);
    std::string accents = "x";
    for (int i = 0; i < 100; i++) {
        accents += "é";
    }
    WHYLATE_STAMP("pointer", at_4096, WHYLATE_U64("at", at_4096),
                  WHYLATE_ENUM("mode", Mode::failed, "failed=-1,busy=1"),
                  WHYLATE_TEXT("owned", std::string(40, 'a') + "b"), WHYLATE_TEXT("long", accents),
                  WHYLATE_TEXT("null", nullptr), WHYLATE_TEXT("old_null", NULL));
    WHYLATE_STAMP("as_before", packet, WHYLATE_U64("bits", packet.bits),
                  WHYLATE_I64("constant", Packet::declared_only), WHYLATE_F64("atomic", counter));
    WHYLATE_LINK(at_4096, std::string("a"));
#if __cplusplus >= 201703L
    WHYLATE_STAMP("view", std::string_view("foobarbaz", 6),
                  WHYLATE_TEXT("part", std::string_view("abcdef", 3)),
                  WHYLATE_TEXT("empty", std::string_view()));
#endif
    handle(false);
    try {
        handle(true);
    } catch (const std::runtime_error &) {
        WHYLATE_NOTE("caught", 0);
    }
    std::printf("%u\n", evaluated);
}
