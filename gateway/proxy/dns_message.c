#include "gateway/proxy/dns_message.h"

#include <stdio.h>

#include "base/cursor.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    OTHER_COUNTS_BYTES = 6,
    LABEL_MAX_BYTES = 63,
    CLASS_IN = 1,
    POINTER_TO_QUESTION = 0xc00c,
    TTL_SECONDS = 300,
};

static const char *const type_names[] = {
    [1] = "A",    [2] = "NS",    [5] = "CNAME", [6] = "SOA",   [10] = "NULL",  [12] = "PTR",  [15] = "MX",
    [16] = "TXT", [28] = "AAAA", [33] = "SRV",  [64] = "SVCB", [65] = "HTTPS", [255] = "ANY",
};

static bool read_name(struct cursor *cursor, struct dns_query *query, struct error *error)
{
    for (struct span label; (label = cursor_counted(cursor, 1)).len;) {
        /* A longer "label" is a compression pointer, which has nothing to point to here. */
        if (label.len > LABEL_MAX_BYTES)
            return error_set(error, NULL, "a part of the name is longer than %d bytes", LABEL_MAX_BYTES);
        if (query->name_len + (query->name_len > 0) + label.len > HOST_MAX_BYTES)
            return error_set(error, NULL, "the name is longer than %d bytes", HOST_MAX_BYTES);
        if (query->name_len)
            query->name[query->name_len++] = '.';
        for (size_t i = 0; i < label.len; i++)
            query->name[query->name_len++] = label.ptr[i] == '.' ? '\0' : label.ptr[i];
    }
    return true;
}

bool dns_parse_query(struct span message, struct dns_query *out, struct error *error)
{
    struct cursor cursor = {.rest = message};
    *out = (struct dns_query){.id = (uint16_t)cursor_number(&cursor, 2)};
    out->flags = (uint16_t)cursor_number(&cursor, 2);
    uint64_t question_count = cursor_number(&cursor, 2);
    cursor_bytes(&cursor, OTHER_COUNTS_BYTES);

    struct span start = cursor.rest;
    if (out->flags & (FLAG_RESPONSE | FLAGS_OPCODE) || question_count != 1)
        return error_set(error, NULL, "the message is not a query with one question");
    if (!read_name(&cursor, out, error))
        return false;
    out->type = (uint16_t)cursor_number(&cursor, 2);
    if (cursor_number(&cursor, 2) != CLASS_IN)
        return error_set(error, NULL, "the question is cut short, or not of class IN");
    out->question = span_first(start, start.len - cursor.rest.len);
    return true;
}

void dns_write_answer(struct buffer *out, const struct dns_query *query, enum dns_code code,
                      const struct address *address)
{
    unsigned echoed_flags = query->flags & (FLAGS_OPCODE | FLAG_RECURSION_DESIRED);
    buffer_append_big_endian(out, query->id, 2);
    buffer_append_big_endian(out, FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | echoed_flags | code, 2);
    buffer_append_big_endian(out, query->question.len > 0, 2);
    buffer_append_big_endian(out, address != NULL, 2);
    buffer_append_big_endian(out, 0, 4);
    buffer_append(out, query->question);
    if (!address)
        return;
    buffer_append_big_endian(out, POINTER_TO_QUESTION, 2);
    buffer_append_big_endian(out, DNS_TYPE_A, 2);
    buffer_append_big_endian(out, CLASS_IN, 2);
    buffer_append_big_endian(out, TTL_SECONDS, 4);
    buffer_append_big_endian(out, 4, 2);
    buffer_append_big_endian(out, address_to_ipv4(address), 4);
}

const char *dns_type_name(uint16_t type, char space[static DNS_TYPE_TEXT_BYTES])
{
    if (type < COUNT(type_names) && type_names[type])
        return type_names[type];
    snprintf(space, DNS_TYPE_TEXT_BYTES, "TYPE%u", type);
    return space;
}
