#include "gateway/proxy/hello.h"

#include "base/cursor.h"

enum { RECORD_HANDSHAKE = 22, CLIENT_HELLO = 1, VERSION_AND_RANDOM_BYTES = 34, SERVER_NAME = 0, NAME_TYPE_HOST = 0 };

bool hello_sniff(struct span start)
{
    return start.ptr[0] == RECORD_HANDSHAKE;
}

/* Servers differ on which of two names they take, so there must be just one. */
static bool read_server_name(struct span extension, struct host *name)
{
    struct cursor outer = {.rest = extension};
    struct cursor list = {.rest = cursor_counted(&outer, 2)};
    uint64_t type = cursor_number(&list, 1);
    struct span text = cursor_counted(&list, 2);
    return type == NAME_TYPE_HOST && outer.rest.len == 0 && list.rest.len == 0 &&
           host_parse(text, name, &(struct error){0});
}

static enum hello_status read_body(struct span body, struct host *name)
{
    struct cursor cursor = {.rest = body};
    cursor_bytes(&cursor, VERSION_AND_RANDOM_BYTES);
    cursor_counted(&cursor, 1); /* session */
    cursor_counted(&cursor, 2); /* ciphers */
    cursor_counted(&cursor, 1); /* compression */
    struct cursor extensions = {.rest = cursor.rest.len ? cursor_counted(&cursor, 2) : SPAN("")};

    enum hello_status status = HELLO_UNNAMED;
    while (extensions.rest.len) {
        uint64_t type = cursor_number(&extensions, 2);
        struct span extension = cursor_counted(&extensions, 2);
        if (type != SERVER_NAME)
            continue;
        if (status == HELLO_NAMED || !read_server_name(extension, name))
            return HELLO_MALFORMED;
        status = HELLO_NAMED;
    }
    return cursor.failed || cursor.rest.len || extensions.failed ? HELLO_MALFORMED : status;
}

enum hello_status hello_read(struct span records, struct host *name)
{
    CLEANUP(buffer_free) struct buffer handshake = {0};
    for (struct cursor cursor = {.rest = span_first(records, HELLO_MAX_BYTES)};;) {
        if (cursor.rest.len && !hello_sniff(cursor.rest))
            return HELLO_MALFORMED;
        cursor_bytes(&cursor, 3); /* type and version */
        buffer_append(&handshake, cursor_counted(&cursor, 2));
        if (cursor.failed)
            return records.len < HELLO_MAX_BYTES ? HELLO_MORE : HELLO_TOO_LARGE;

        struct cursor message = {.rest = buffer_view(&handshake)};
        if (cursor_number(&message, 1) != CLIENT_HELLO)
            return HELLO_MALFORMED;
        struct span body = cursor_counted(&message, 3);
        if (!message.failed)
            return read_body(body, name);
    }
}
