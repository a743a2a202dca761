/* Tells the addresses of the public internet from all others. */
#pragma once

#include "base/address.h"

/* NULL for a public address, else what it is: "loopback", say. An IPv4 address inside a mapped, NAT64 or 6to4 one is
 * judged as itself. */
const char *address_special_class(const struct address *address);

/* The IPv4 address inside a NAT64 or 6to4 one; any other address as it is. */
struct address address_unwrap(const struct address *address);
