#include "gateway/keeper/guard/git_config.h"

/* Each also matches the end of a longer word, as in "oauth-token" or a helper's "echo password=…". */
static const struct span secret_keys[] = {SPAN_INIT("extraheader"), SPAN_INIT("password"), SPAN_INIT("smtppass"),
                                          SPAN_INIT("token")};

/* The text's end reads as a line's. */
static char take(struct span *rest)
{
    if (span_drop_prefix(rest, SPAN("\r\n")) || !rest->len)
        return '\n';
    char byte = rest->ptr[0];
    *rest = span_skip(*rest, 1);
    return byte;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct span skip_blanks(struct span text)
{
    while (text.len && is_blank(text.ptr[0]))
        text = span_skip(text, 1);
    return text;
}

static void skip_line(struct span *rest)
{
    while (take(rest) != '\n')
        continue;
}

static void read_name(struct span *rest, struct buffer *out)
{
    buffer_clear(out);
    while (rest->len && (ascii_is_letter(rest->ptr[0]) || ascii_is_digit(rest->ptr[0]) || rest->ptr[0] == '-'))
        buffer_append_byte(out, ascii_lower(take(rest)));
}

/* Up to and with the bracket that closes a section's header. Of the old form, [section.name], it gives ".name". */
static void read_subsection(struct span *rest, struct buffer *out)
{
    bool is_quoted = false;
    buffer_clear(out);
    for (char byte; (byte = take(rest)) != '\n' && (is_quoted || byte != ']');) {
        is_quoted ^= byte == '"';
        if (byte != '"' && (is_quoted || !is_blank(byte)))
            buffer_append_byte(out, byte == '\\' ? take(rest) : byte);
    }
}

static void append_escaped(struct buffer *out, char byte)
{
    size_t index = span_find_byte(SPAN("ntb"), byte);
    if (byte != '\n')
        buffer_append_byte(out, index == SPAN_NOT_FOUND ? byte : "\n\t\b"[index]);
}

static void read_value(struct span *rest, struct buffer *out)
{
    bool is_quoted = false;
    size_t blanks = 0;
    for (char byte; (byte = take(rest)) != '\n';) {
        if (!is_quoted && (byte == '#' || byte == ';')) {
            skip_line(rest);
            return;
        }
        if (!is_quoted && is_blank(byte)) {
            blanks += buffer_size(out) > 0;
            continue;
        }
        for (; blanks; blanks--)
            buffer_append_byte(out, ' ');
        if (byte == '\\')
            append_escaped(out, take(rest));
        else if (byte == '"')
            is_quoted = !is_quoted;
        else
            buffer_append_byte(out, byte);
    }
}

bool git_config_next(struct git_config *config)
{
    struct span *rest = &config->rest;
    span_drop_prefix(rest, SPAN("\xef\xbb\xbf"));
    while ((*rest = skip_blanks(*rest)).len) {
        if (span_drop_prefix(rest, SPAN("["))) {
            read_name(rest, &config->section);
            read_subsection(rest, &config->subsection);
            continue;
        }
        read_name(rest, &config->key);
        *rest = skip_blanks(*rest);
        if (span_drop_prefix(rest, SPAN("="))) {
            buffer_clear(&config->value);
            read_value(rest, &config->value);
            return true;
        }
        skip_line(rest);
        if (config->takes_lone_keys && buffer_size(&config->key)) {
            buffer_clear(&config->value);
            buffer_append_string(&config->value, "true");
            return true;
        }
    }
    return false;
}

bool git_config_is(const struct git_config *config, const char *section, const char *key)
{
    return span_equal(buffer_view(&config->section), span_view_string(section)) &&
           span_equal(buffer_view(&config->key), span_view_string(key));
}

void git_config_free(struct git_config *config)
{
    buffer_free(&config->section);
    buffer_free(&config->subsection);
    buffer_free(&config->key);
    buffer_free(&config->value);
}

static void append_quoted(struct buffer *out, const char *text)
{
    buffer_append_string(out, " \"");
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr("\"\\\n", *text) ? "\\" : "", *text == '\n' ? 'n' : *text);
    buffer_append_byte(out, '"');
}

void git_config_append_setting(struct buffer *out, const char *section, const char *subsection, const char *key,
                               const char *value)
{
    if (!value)
        return;
    buffer_printf(out, "[%s", section);
    if (subsection)
        append_quoted(out, subsection);
    buffer_printf(out, "]\n\t%s =", key);
    append_quoted(out, value);
    buffer_append_byte(out, '\n');
}

static bool sets_a_secret(struct span line)
{
    for (; line.len; line = span_skip(line, 1))
        for (size_t i = 0; i < COUNT(secret_keys); i++)
            if (span_starts_with_nocase(line, secret_keys[i]) &&
                span_starts_with(skip_blanks(span_skip(line, secret_keys[i].len)), SPAN("=")))
                return true;
    return false;
}

static bool ends_with_web_scheme(struct span text)
{
    text.len -= text.len && ascii_lower(text.ptr[text.len - 1]) == 's';
    return text.len >= 4 && span_equal_nocase(span_skip(text, text.len - 4), SPAN("http"));
}

/* Over HTTP the user goes too, since forges take a token in its place. */
static void append_without_credentials(struct buffer *out, struct span text)
{
    for (size_t at; (at = span_find(text, SPAN("://"))) != SPAN_NOT_FOUND;) {
        bool keeps_user = !ends_with_web_scheme(span_first(text, at));
        buffer_append(out, span_first(text, at + 3));
        text = span_skip(text, at + 3);
        struct span credentials = {0}, user, password;
        for (size_t i = 0; i < text.len && !span_has_byte(SPAN("/ \t\n\""), text.ptr[i]); i++)
            if (text.ptr[i] == '@')
                credentials = span_first(text, i + 1);
        if (keeps_user && span_split(credentials, ':', &user, &password))
            buffer_printf(out, "%.*s@", SPAN_ARG(user));
        else if (keeps_user)
            continue;
        text = span_skip(text, credentials.len);
    }
    buffer_append(out, text);
}

static struct span taken_from(struct span whole, struct span rest)
{
    return span_first(whole, whole.len - rest.len);
}

void git_config_append_masked(struct buffer *out, struct span text)
{
    CLEANUP(buffer_wipe) struct buffer unused = {0};
    for (struct span rest = text; rest.len; text = rest) {
        span_drop_prefix(&rest, SPAN("\xef\xbb\xbf"));
        bool is_header = span_starts_with(skip_blanks(rest), SPAN("["));
        if (is_header)
            read_subsection(&rest, &unused);
        else
            read_value(&rest, &unused);
        if (is_header || !sets_a_secret(taken_from(text, rest)))
            append_without_credentials(out, taken_from(text, rest));
        else
            buffer_append_byte(out, '\n');
    }
}
