#include "base/host.h"

#include "base/encoding.h"

enum { LABEL_MAX_BYTES = 63 };

static const char name_fix[] = "write a name such as api.example.com, or an IP address";

static bool is_number(struct span label)
{
    bool is_hex = span_starts_with_nocase(label, SPAN("0x"));
    for (size_t i = is_hex ? 2 : 0; i < label.len; i++)
        if (is_hex ? hex_digit_value(label.ptr[i]) < 0 : !ascii_is_digit(label.ptr[i]))
            return false;
    return true;
}

static bool check_label(struct span label, struct error *error)
{
    if (label.len == 0 || label.len > LABEL_MAX_BYTES)
        return error_set(error, name_fix, "each part of a host name needs 1 to %d characters", LABEL_MAX_BYTES);
    for (size_t i = 0; i < label.len; i++) {
        char byte = label.ptr[i];
        if (ascii_is_letter(byte) || ascii_is_digit(byte) || byte == '-' || byte == '_')
            continue;
        if (byte > ' ' && byte <= '~')
            return error_set(error, name_fix, "a host name cannot hold '%c'", byte);
        return error_set(error, name_fix, "a host name cannot hold the byte 0x%02x", (uint8_t)byte);
    }
    return true;
}

static bool parse_address(struct span text, struct host *out, struct error *error)
{
    if (span_starts_with(text, SPAN("[")) && span_ends_with(text, SPAN("]")))
        text = span_skip(span_first(text, text.len - 1), 1);
    struct address address;
    if (!address_parse(text, &address))
        return error_set(error, "write an address such as 192.0.2.1 or [2001:db8::1]", "not a valid IP address");
    *out = host_from_address(&address);
    return true;
}

bool host_parse(struct span text, struct host *out, struct error *error)
{
    if (span_has_byte(text, ':'))
        return parse_address(text, out, error);
    struct span name = span_ends_with(text, SPAN(".")) ? span_first(text, text.len - 1) : text;
    if (name.len > HOST_MAX_BYTES)
        return error_set(error, name_fix, "a host name has at most %d characters", HOST_MAX_BYTES);

    struct span label, rest = name;
    for (bool more = true; more;) {
        more = span_split(rest, '.', &label, &rest);
        if (!check_label(label, error))
            return false;
    }
    if (is_number(label))
        return parse_address(text, out, error);

    *out = (struct host){.len = (uint8_t)name.len};
    for (size_t i = 0; i < name.len; i++)
        out->text[i] = ascii_lower(name.ptr[i]);
    return true;
}

bool host_parse_authority(struct span text, struct host *out, uint16_t *port, struct error *error)
{
    size_t bracket = span_starts_with(text, SPAN("[")) ? span_find_byte(text, ']') : SPAN_NOT_FOUND;
    struct span host = span_first(text, bracket != SPAN_NOT_FOUND ? bracket + 1 : span_find_byte(text, ':'));
    struct span rest = span_skip(text, host.len);
    uint64_t number = 0;
    if (rest.len && !(span_drop_prefix(&rest, SPAN(":")) && span_parse_number(rest, UINT16_MAX, &number) && number))
        return error_set(error, "write host:port, with an IPv6 address in brackets",
                         "the port is not a number from 1 to 65535");
    *port = (uint16_t)number;
    return host_parse(host, out, error);
}

struct host host_from_address(const struct address *address)
{
    struct host host = {.is_address = true, .address = *address};
    host.len = (uint8_t)address_format(address, host.text).len;
    return host;
}

bool host_equal(const struct host *a, const struct host *b)
{
    return span_equal(host_view(a), host_view(b));
}

bool host_is_localhost(const struct host *host)
{
    return span_equal(host_view(host), SPAN("localhost"));
}

bool host_is_loopback(const struct host *host)
{
    return host_is_localhost(host) || (host->is_address && address_is_loopback(&host->address));
}

void host_append_authority(struct buffer *out, const struct host *host, uint16_t port)
{
    if (host->is_address && !address_is_ipv4(&host->address))
        buffer_printf(out, "[%s]", host->text);
    else
        buffer_append(out, host_view(host));
    if (port)
        buffer_printf(out, ":%u", port);
}
