/* Reads DNS queries and writes their answers (RFC 1035). */
#pragma once

#include "base/buffer.h"
#include "base/host.h"

enum { DNS_TYPE_A = 1, DNS_TYPE_PTR = 12, DNS_TYPE_SRV = 33, DNS_TYPE_SVCB = 64, DNS_TYPE_HTTPS = 65 };
enum dns_code { DNS_OK = 0, DNS_FORMAT_ERROR = 1, DNS_SERVER_FAILURE = 2, DNS_NO_SUCH_NAME = 3 };
enum { DNS_TYPE_TEXT_BYTES = sizeof "TYPE65535" };

struct dns_query {
    uint16_t id, flags, type;
    struct span question; /* as it came, to be echoed */
    char name[HOST_MAX_BYTES];
    size_t name_len; /* the labels joined by dots; a dot inside a label becomes a NUL, which no host name holds */
};

/* Accepts an ordinary query with one question of class IN. On failure `out` is still fit to be answered. */
MUST_USE bool dns_parse_query(struct span message, struct dns_query *out, struct error *error);

/* `address` is IPv4, or NULL for an empty answer. */
void dns_write_answer(struct buffer *out, const struct dns_query *query, enum dns_code code,
                      const struct address *address);

/* "AAAA", say, or "TYPE99" written into `space`. */
const char *dns_type_name(uint16_t type, char space[static DNS_TYPE_TEXT_BYTES]);
