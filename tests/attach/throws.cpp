// Calls that exceptions leave, under C++ names. It ends with 0 only if every one was caught.
#include <unistd.h>

#include <stdexcept>
#include <string>

static volatile int sink;

namespace shop
{
struct Till {
    __attribute__((noinline)) int charge(int order)
    {
        if (order % 4 == 3) {
            usleep(order == 7 ? 100000 : 0);
            throw std::runtime_error("declined");
        }
        return total += order;
    }
    __attribute__((noinline)) int charge(const std::string &voucher)
    {
        sink = sink + static_cast<int>(voucher.size());
        return total;
    }
    int total = 0;
};

template <typename Value> __attribute__((noinline)) std::string label(Value value)
{
    return std::to_string(value);
}

namespace
{
__attribute__((noinline)) int forgive(Till &till, int order)
{
    try {
        return till.charge(order);
    } catch (const std::exception &) {
        sink = sink + 1;
        return 0;
    }
}
} // namespace
} // namespace shop

int main()
{
    shop::Till till;
    for (int order = 0; order < 20; order++) {
        shop::forgive(till, order);
    }
    int caught = sink;
    till.charge(shop::label(caught) + shop::label(0.5 * caught));
    return caught == 5 ? 0 : 1;
}
