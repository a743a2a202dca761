#include "gateway/net/address_class.h"

#include "base/cursor.h"

/* clang-format off */
#define IPV4(a, b, c, d, bits) {{{[10] = 0xff, 0xff, a, b, c, d}}, 96 + (bits)}
#define IPV6(bits, ...) {{{__VA_ARGS__}}, bits}
/* clang-format on */

/* From IANA's registries of special-purpose addresses. The first match counts. */
static const struct {
    struct address_range range;
    const char *name;
} classes[] = {
    {IPV4(0, 0, 0, 0, 8), "unspecified"},
    {IPV4(10, 0, 0, 0, 8), "private"},
    {IPV4(100, 64, 0, 0, 10), "carrier-grade NAT"},
    {IPV4(127, 0, 0, 0, 8), "loopback"},
    {IPV4(168, 63, 129, 16, 32), "cloud-internal"}, /* Azure's host agent, in public space */
    {IPV4(169, 254, 0, 0, 16), "link-local"},
    {IPV4(172, 16, 0, 0, 12), "private"},
    {IPV4(192, 0, 0, 0, 24), "reserved"},
    {IPV4(192, 0, 2, 0, 24), "documentation"},
    {IPV4(192, 88, 99, 0, 24), "reserved"},
    {IPV4(192, 168, 0, 0, 16), "private"},
    {IPV4(198, 18, 0, 0, 15), "benchmarking"},
    {IPV4(198, 51, 100, 0, 24), "documentation"},
    {IPV4(203, 0, 113, 0, 24), "documentation"},
    {IPV4(224, 0, 0, 0, 4), "multicast"},
    {IPV4(240, 0, 0, 0, 4), "reserved"},
    {IPV4(0, 0, 0, 0, 0), NULL},
    {IPV6(128, 0), "unspecified"},
    {IPV6(128, [15] = 1), "loopback"},
    {IPV6(7, 0xfc), "private"},
    {IPV6(10, 0xfe, 0x80), "link-local"},
    {IPV6(8, 0xff), "multicast"},
    {IPV6(23, 0x20, 0x01), "reserved"}, /* Teredo among them */
    {IPV6(32, 0x20, 0x01, 0x0d, 0xb8), "documentation"},
    {IPV6(20, 0x3f, 0xff), "documentation"},
    {IPV6(3, 0x20), NULL},
};

static const struct {
    struct address_range range;
    size_t offset;
} wrappers[] = {
    {IPV6(96, 0x00, 0x64, 0xff, 0x9b), 12}, /* NAT64 */
    {IPV6(16, 0x20, 0x02), 2},              /* 6to4 */
};

struct address address_unwrap(const struct address *address)
{
    for (size_t i = 0; i < COUNT(wrappers); i++) {
        struct cursor inside = {.rest = {(const char *)address->bytes + wrappers[i].offset, 4}};
        if (address_range_contains(&wrappers[i].range, address))
            return address_from_ipv4((uint32_t)cursor_number(&inside, 4));
    }
    return *address;
}

const char *address_special_class(const struct address *address)
{
    struct address inner = address_unwrap(address);
    for (size_t i = 0; i < COUNT(classes); i++)
        if (address_range_contains(&classes[i].range, &inner))
            return classes[i].name;
    return "reserved";
}
