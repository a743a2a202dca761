#include "rules/rule.h"

#include <idn2.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "rules/method.h"

#define ANY_PATH SPAN("/**")

static const char grammar_fix[] =
    "write [METHOD[,METHOD]] [scheme://]host[:port][/path], such as GET example.com/docs/**";

static const struct {
    const char *name;
    uint16_t default_port;
} schemes[] = {
    [SCHEME_HTTPS] = {"https", 443}, [SCHEME_HTTP] = {"http", 80},
    [SCHEME_TCP] = {"tcp", 0},       [SCHEME_PASSTHROUGH] = {"passthrough", 443},
    [SCHEME_ANY] = {"", 443},
};

const char *scheme_name(enum scheme scheme)
{
    return schemes[scheme].name;
}

uint16_t scheme_default_port(enum scheme scheme)
{
    return schemes[scheme].default_port;
}

enum scheme scheme_from_name(struct span name)
{
    enum scheme scheme = SCHEME_HTTPS;
    while (scheme < SCHEME_ANY && !span_equal_nocase(name, span_view_string(schemes[scheme].name)))
        scheme++;
    return scheme;
}

struct host_set host_set_view(const struct host *host)
{
    if (host->is_address)
        return (struct host_set){.kind = HOST_SET_RANGE, .range = {host->address, 128}};
    return (struct host_set){.kind = HOST_SET_NAME, .name = host_view(host)};
}

bool host_set_is_localhost(const struct host_set *hosts)
{
    return hosts->kind == HOST_SET_NAME && span_equal(hosts->name, SPAN("localhost"));
}

bool host_set_is_loopback(const struct host_set *hosts)
{
    if (hosts->kind != HOST_SET_RANGE)
        return host_set_is_localhost(hosts);
    /* An aligned range that starts at a loopback address ends within the loopback block. */
    return address_is_loopback(&hosts->range.first);
}

static bool is_ascii(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] & 0x80)
            return false;
    return true;
}

bool rule_parse_authority(struct span text, struct host *out, uint16_t *port, struct error *error)
{
    if (is_ascii(text) || span_has_byte(text, '\0'))
        return host_parse_authority(text, out, port, error);
    CLEANUP(buffer_free) struct buffer name = {0};
    CLEANUP(memory_free) char *ascii = NULL;
    struct span port_part = span_skip(text, span_find_byte(text, ':'));
    buffer_append(&name, span_first(text, text.len - port_part.len));
    int status = idn2_to_ascii_8z(buffer_view_string(&name), &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (status != IDN2_OK)
        return error_set(error, "write the name in its xn-- form", "not a valid Unicode name: %s",
                         idn2_strerror(status));
    buffer_clear(&name);
    buffer_printf(&name, "%s%.*s", ascii, SPAN_ARG(port_part));
    return host_parse_authority(buffer_view(&name), out, port, error);
}

struct span rule_encode_path(struct span path, struct arena *arena)
{
    if (is_ascii(path))
        return path;
    CLEANUP(buffer_free) struct buffer encoded = {0};
    for (size_t i = 0; i < path.len; i++)
        (path.ptr[i] & 0x80 ? percent_encode : buffer_append)(&encoded, (struct span){path.ptr + i, 1});
    return arena_copy(arena, buffer_view(&encoded));
}

static bool refuse_method(struct span name, struct error *error)
{
    const char *fix = grammar_fix;
    if (span_equal(name, SPAN("*")))
        fix = "leave it out: a rule with no method is for any";
    else if (span_has_byte(name, '.'))
        fix = "write a rule for each host, with its methods first, and %20 for a space in its path";
    return error_set(error, fix, "\"%.*s\" is not an HTTP method", SPAN_ARG(name));
}

/* Each `take_` function reads its part from the front of `rest`. */

static bool take_methods(struct span *rest, struct rule *rule, struct error *error)
{
    size_t end = rest->len;
    while (end && rest->ptr[end - 1] != ' ' && rest->ptr[end - 1] != '\t')
        end--;
    struct span name, names = span_trim(span_first(*rest, end));
    *rest = span_skip(*rest, end);
    rule->methods = names.len ? 0 : METHODS_ALL;
    while (span_next(&names, ',', &name)) {
        uint32_t method = method_from_name(span_trim(name));
        if (method == METHOD_OTHER)
            return refuse_method(span_trim(name), error);
        rule->methods |= method;
    }
    if (rule->role == RULE_DENY && rule->methods & METHOD_GET)
        rule->methods |= METHOD_HEAD | METHOD_WS;
    return true;
}

static bool take_scheme(struct span *rest, struct rule *rule, struct error *error)
{
    struct span name = span_first(*rest, span_find(*rest, SPAN("://")));
    if (name.len == rest->len || span_has_byte(name, '/')) {
        rule->scheme = rule->role == RULE_DENY ? SCHEME_ANY : SCHEME_HTTPS;
        return true;
    }
    *rest = span_skip(*rest, name.len + strlen("://"));
    rule->scheme = scheme_from_name(name);
    return rule->scheme != SCHEME_ANY ||
           error_set(error, "use https, http, tcp or passthrough; for WebSocket write WS example.com/path",
                     "unknown scheme \"%.*s\"", SPAN_ARG(name));
}

static size_t count_digits(struct span text)
{
    size_t count = 0;
    while (count < text.len && ascii_is_digit(text.ptr[count]))
        count++;
    return count;
}

/* Whether `rest` starts with "ADDRESS/BITS", where an IPv6 address may be in brackets. */
static bool find_range(struct span rest, struct span *address, struct span *bits, struct span *after)
{
    struct address unused;
    span_split(rest, '/', address, after);
    bool has_brackets = span_drop_prefix(address, SPAN("["));
    bool closes_late = has_brackets && !span_ends_with(*address, SPAN("]"));
    address->len -= has_brackets && !closes_late;
    *bits = span_first(*after, count_digits(*after));
    *after = span_skip(*after, bits->len);
    if (!bits->len || (closes_late && !span_drop_prefix(after, SPAN("]"))))
        return false;
    return (!after->len || after->ptr[0] == ':' || after->ptr[0] == '/') && address_parse(*address, &unused);
}

/* Reads ":PORT", or nothing, behind a stand-in for a name, so that one parser reads every port. */
static bool parse_port(struct span text, struct arena *arena, struct rule *rule, struct error *error)
{
    struct host unused;
    return host_parse_authority(arena_printf(arena, "any%.*s", SPAN_ARG(text)), &unused, &rule->port, error);
}

static struct span take_until_path(struct span *rest)
{
    struct span taken = span_first(*rest, span_find_byte(*rest, '/'));
    *rest = span_skip(*rest, taken.len);
    return taken;
}

/* What people write in the place of a host. The first that fits is told. */
static const struct slip {
    struct span sign;
    bool is_at_start;
    const char *cause, *fix;
} slips[] = {
    {SPAN_INIT("-"), true, "a host name cannot start with '-'", "put a space after a list's dash"},
    {SPAN_INIT("."), true, "a host name cannot start with a dot",
     "write *.example.com for the names below example.com"},
    {SPAN_INIT("?"), false, "a rule cannot hold a query", "leave it out: the query takes no part"},
    {SPAN_INIT("@"), false, "a rule cannot hold a login", "leave it out, and put the key under credentials:"},
    {SPAN_INIT(","), false, "a rule is for one host and one port", "write a rule for each"},
    {SPAN_INIT(":*"), false, "a port cannot be a wildcard",
     "write a rule for each port; a deny rule with no port is for all"},
    {SPAN_INIT("*"), false, "a * can stand only for the whole first part of a name",
     "write *.example.com for the names below example.com, or * for any name"},
};

static bool check_slips(struct span text, struct error *error)
{
    if (!text.len)
        return error_set(error, grammar_fix, "the host is missing");
    /* A shell has cut the rule at its space, or YAML at its comma. Taken for a host, it would leave a hole. */
    if (method_from_name(span_first(text, span_find_byte(text, ','))) != METHOD_OTHER)
        return error_set(error, "put quotes around the whole rule, as in 'GET,HEAD example.com'",
                         "a method with no host");
    for (const struct slip *slip = slips; slip < slips + COUNT(slips); slip++)
        if ((slip->is_at_start ? span_starts_with : span_contains)(text, slip->sign))
            return error_set(error, slip->fix, "%s", slip->cause);
    return true;
}

static bool parse_name(struct span text, struct arena *arena, struct rule *rule, struct error *error)
{
    bool is_wildcard = span_drop_prefix(&text, SPAN("*."));
    struct host host = {0};
    if (!check_slips(text, error) || !rule_parse_authority(text, &host, &rule->port, error))
        return false;
    if (is_wildcard && host.is_address)
        return error_set(error, "write a range, such as 192.0.2.0/24", "an address cannot have a wildcard");
    rule->hosts = host_set_view(&host);
    rule->hosts.name = arena_copy(arena, rule->hosts.name);
    if (is_wildcard)
        rule->hosts.kind = HOST_SET_BELOW;
    return true;
}

static bool take_authority(struct span *rest, struct arena *arena, struct rule *rule, struct error *error)
{
    struct span address, bits, after;
    if (find_range(*rest, &address, &bits, &after)) {
        rule->hosts.kind = HOST_SET_RANGE;
        if (!address_range_parse(arena_printf(arena, "%.*s/%.*s", SPAN_ARG(address), SPAN_ARG(bits)),
                                 &rule->hosts.range))
            return error_set(error, "start a range at its first address; before a path of digits, write the port",
                             "not a valid address range");
        *rest = after;
        return parse_port(take_until_path(rest), arena, rule, error);
    }
    struct span authority = take_until_path(rest);
    if (!span_equal(authority, SPAN("*")) && !span_starts_with(authority, SPAN("*:")))
        return parse_name(authority, arena, rule, error);
    rule->hosts.kind = HOST_SET_BELOW;
    return parse_port(span_skip(authority, 1), arena, rule, error);
}

/* Any reading of the path must have the same wildcards as the path itself. */
static bool hides_a_star(struct span path)
{
    CLEANUP(buffer_free) struct buffer once = {0}, twice = {0};
    for (struct span piece; span_has_byte(path, '%') && span_next(&path, '*', &piece); buffer_clear(&once)) {
        percent_decode(&once, piece);
        percent_decode(&twice, buffer_view(&once));
    }
    return span_has_byte(buffer_view(&twice), '*');
}

static bool check_path(struct span path, struct error *error)
{
    for (size_t i = 0; i < path.len; i++) {
        if (path.ptr[i] == '?' || path.ptr[i] == '#')
            return error_set(error, "leave it out: the query takes no part", "a path cannot hold '%c'", path.ptr[i]);
        if (path.ptr[i] < ' ' || path.ptr[i] == 0x7f)
            return error_set(error, grammar_fix, "a path cannot hold a control character");
    }
    struct span head = span_first(path, span_find(path, SPAN("**"))), tail = span_skip(path, head.len);
    if (tail.len && (!span_ends_with(head, SPAN("/")) || (tail.len > 2 && tail.ptr[2] != '/')))
        return error_set(error, "write /docs/** for /docs and all below it", "** must be a whole segment");
    if (span_contains(span_skip(tail, 2), SPAN("**")))
        return error_set(error, "use * for each single segment", "a path can have only one **");
    return !hides_a_star(path) || error_set(error, "write a plain *", "a path cannot hold an encoded *");
}

static bool parse_parts(struct span rest, struct arena *arena, struct rule *rule, struct error *error)
{
    if (!take_methods(&rest, rule, error) || !take_scheme(&rest, rule, error) ||
        !take_authority(&rest, arena, rule, error))
        return false;
    rule->path = rest.len ? rule_encode_path(rest, arena) : ANY_PATH;
    if (!rule->port && rule->role != RULE_DENY)
        rule->port = scheme_default_port(rule->scheme);

    if (rule->path.len > RULE_MAX_BYTES)
        return error_set(error, "end it with /**", "the path is longer than %d bytes once encoded", RULE_MAX_BYTES);
    if (scheme_is_relayed(rule->scheme) && (rest.len || rule->methods != METHODS_ALL))
        return error_set(error, "leave out the method and the path, or use https://",
                         "%s:// is relayed unopened, so no method or path is seen", scheme_name(rule->scheme));
    if (!rule->port && rule->role != RULE_DENY)
        return error_set(error, "add one, as in tcp://db.example.com:5432", "tcp:// needs a port");
    return check_path(rule->path, error);
}

bool rule_parse(struct span text, enum rule_role role, struct arena *arena, struct rule *out, struct error *error)
{
    text = span_trim(text);
    if (!text.len || text.len > RULE_MAX_BYTES)
        return error_set(error, grammar_fix, "a rule needs 1 to %d bytes", RULE_MAX_BYTES);
    text = arena_copy(arena, text);
    out->text = text.ptr;
    out->role = role;
    out->hosts = (struct host_set){0};
    if (parse_parts(text, arena, out, error))
        return true;
    /* What stands before an @ may be a password. */
    const char *login_end = strrchr(out->text, '@');
    return error_wrap(error, "rule \"%s%.200s\"", login_end ? "…" : "", login_end ? login_end : out->text);
}

bool rule_is_whole_host(const struct rule *rule)
{
    return rule->methods == METHODS_ALL && span_equal(rule->path, ANY_PATH) &&
           !(rule->terms && rule->terms->query.count);
}

/* Higher is more specific. The fields are, from the top: host, path, methods, port, scheme, loudness. */
static uint64_t specificity(const struct rule *rule)
{
    const struct host_set *hosts = &rule->hosts;
    uint64_t score = hosts->kind == HOST_SET_NAME ? HOST_MAX_BYTES + 1 : hosts->name.len + hosts->range.prefix_bits;
    size_t stars = 0;
    for (size_t i = 0; i < rule->path.len; i++)
        stars += rule->path.ptr[i] == '*';
    /* The slash before a "**" is not required of a path, so it does not count. */
    bool is_deep = span_contains(rule->path, SPAN("**"));
    score = score << 16 | (rule->path.len - stars - is_deep);
    score = score << 16 | (RULE_MAX_BYTES - stars);
    score = score << 8 | (32 - __builtin_popcount(rule->methods));
    return score << 3 | (rule->port != 0) << 2 | (rule->scheme != SCHEME_ANY) << 1 | !rule->is_quiet;
}

const struct rule *rule_more_specific(const struct rule *a, const struct rule *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    uint64_t of_a = specificity(a), of_b = specificity(b);
    return of_a > of_b || (of_a == of_b && strcmp(a->text, b->text) <= 0) ? a : b;
}
