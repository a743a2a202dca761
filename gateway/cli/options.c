#include "gateway/cli/options.h"

#include <errno.h>

#include "base/file.h"
#include "gateway/keeper/paths/caller.h"
#include "rules/spelling.h"

enum flag_kind { FLAG_SWITCH, FLAG_TEXT, FLAG_LIST, FLAG_SETTING };

struct flag {
    const char *name, *argument;
    enum option_group group;
    enum flag_kind kind;
    size_t offset; /* in struct options */
    const char *help;
};

static const struct flag flags[] = {
    {"policy", "FILE|NAME", OPTIONS_POLICY, FLAG_TEXT, offsetof(struct options, policy),
     "The policy file. A NAME, with no / or dot, is ~/.config/lychgate/NAME.yaml."},
    {"gateway", "SOCKET", OPTIONS_GATEWAY, FLAG_TEXT, offsetof(struct options, gateway.path),
     "Use the `lychgate serve` that listens there, with its policies, secrets and logs."},
    {"config", "FILE", OPTIONS_CONFIG, FLAG_TEXT, offsetof(struct options, config),
     "The gateway's config, with its sockets, policies and clients."},
    {"name", "TASK", OPTIONS_TASK, FLAG_TEXT, offsetof(struct options, name), "Name the task in its record."},
    {"label", "KEY=VALUE", OPTIONS_TASK, FLAG_LIST, offsetof(struct options, labels), "Add a label to its record."},
    {"audit", "FILE", OPTIONS_TASK, FLAG_TEXT, offsetof(struct options, audit),
     "Append the record to FILE, not to a new file in ~/.local/state/lychgate."},
    {"result", "FILE", OPTIONS_TASK, FLAG_TEXT, offsetof(struct options, result),
     "Write how the task ended to FILE, as JSON."},
    {"quiet", NULL, OPTIONS_TASK, FLAG_SWITCH, offsetof(struct options, is_quiet),
     "Print nothing but lychgate's own failure."},
    {"env-file", "FILE", OPTIONS_ENV_FILE, FLAG_TEXT, offsetof(struct options, env_file),
     "Write the clients' variables to FILE, and the CA to FILE.ca.pem, once all is ready."},
    {"netns", "PATH", OPTIONS_ATTACH, FLAG_TEXT, offsetof(struct options, netns),
     "Be the network of this namespace, which must have no other, until PATH goes."},
    {"pid", "PID", OPTIONS_ATTACH, FLAG_TEXT, offsetof(struct options, pid),
     "The same for the namespace of this process, until it ends."},
    {"interface", "IF", OPTIONS_ATTACH, FLAG_TEXT, offsetof(struct options, interface),
     "Take this interface from the host, and be the router and name server behind it."},
    {"address", "CIDR", OPTIONS_ATTACH, FLAG_TEXT, offsetof(struct options, address),
     "The gateway's address on that interface, such as 10.77.0.1/24."},
    {"listen", "ADDRESS:PORT", OPTIONS_LISTEN, FLAG_TEXT, offsetof(struct options, listen),
     "Listen there, not on a free port of 127.0.0.1. Port 0 picks a free one."},
    {"advertise", "HOST", OPTIONS_LISTEN, FLAG_TEXT, offsetof(struct options, advertise),
     "The name by which clients reach that address."},
    {"tls-cert", "FILE", OPTIONS_LISTEN, FLAG_TEXT, offsetof(struct options, tls_certificate),
     "Speak TLS on the listener, with this certificate and its issuers."},
    {"tls-key", "FILE", OPTIONS_LISTEN, FLAG_TEXT, offsetof(struct options, tls_key),
     "Its private key, unless that is in the same file."},
    {"denied", NULL, OPTIONS_TIMELINE, FLAG_SWITCH, offsetof(struct options, wants_denied), "Only denials."},
    {"event", "EVENT[,EVENT]", OPTIONS_TIMELINE, FLAG_LIST, offsetof(struct options, events),
     "Only these events, such as request or exec."},
    {"host", "HOST", OPTIONS_TIMELINE, FLAG_LIST, offsetof(struct options, hosts),
     "Only what concerns this host; * stands for any text."},
    {"task", "TASK", OPTIONS_TIMELINE, FLAG_TEXT, offsetof(struct options, task), "Only this task of a shared log."},
    {"since", "TIME", OPTIONS_TIMELINE, FLAG_TEXT, offsetof(struct options, since),
     "Only the last 10m, say, or all from 2027-01-02 or 2027-01-02T09:00:00Z."},
    {"color", NULL, OPTIONS_TIMELINE, FLAG_SWITCH, offsetof(struct options, wants_colour),
     "Use colour even where the output is no terminal."},
    {"against", "LOG|TASK", OPTIONS_AGAINST, FLAG_LIST, offsetof(struct options, against),
     "List the recorded requests that this policy would judge differently."},
    {"hash", "HASH", OPTIONS_VERIFY, FLAG_TEXT, offsetof(struct options, hash),
     "Require a line with this SHA-256, such as the last hash that a receiver got."},
    {"for", "TIME", OPTIONS_GRANT, FLAG_TEXT, offsetof(struct options, lasts),
     "End the grant after TIME, such as 10m."},
    {"json", NULL, OPTIONS_JSON, FLAG_SWITCH, offsetof(struct options, wants_json), "Print JSON."},
    {"help", NULL, OPTIONS_ALWAYS, FLAG_SWITCH, offsetof(struct options, wants_help), "Print this help."},
};

static const struct heading {
    unsigned groups;
    const char *text;
} headings[] = {
    {OPTIONS_POLICY, "Policy"},
    {OPTIONS_GATEWAY | OPTIONS_CONFIG, "Shared gateway"},
    {OPTIONS_SANDBOX, "Sandbox"},
    {OPTIONS_TASK, "Task"},
    {OPTIONS_ATTACH, "Network"},
    {OPTIONS_ENV_FILE | OPTIONS_LISTEN, "Clients"},
    {OPTIONS_TIMELINE, "Timeline"},
    {OPTIONS_GRANT, "Grant"},
    {OPTIONS_VERIFY | OPTIONS_AGAINST, "Checks"},
    {OPTIONS_JSON | OPTIONS_ALWAYS, "Output"},
};

/* Gives the table's flags and then the policy's, and false past the last. */
static bool flag_at(size_t index, struct flag *out)
{
    struct policy_flag key;
    if (index < COUNT(flags))
        *out = flags[index];
    else if (policy_flag_at(index - COUNT(flags), &key))
        *out = (struct flag){.name = key.name,
                             .argument = key.argument,
                             .group = key.is_sandbox ? OPTIONS_SANDBOX : OPTIONS_POLICY,
                             .kind = FLAG_SETTING,
                             .help = key.help};
    else
        return false;
    return true;
}

static bool refuse_flag(struct span typed, unsigned groups, struct error *error)
{
    struct spelling spelling = {.word = span_skip(typed, span_starts_with(typed, SPAN("--")) ? 2 : 1)};
    struct flag flag;
    for (size_t i = 0; flag_at(i, &flag); i++)
        if (flag.group & groups)
            spelling_offer(&spelling, flag.name);
    error_set(error, "--help lists this command's flags", "unknown flag %.*s", SPAN_ARG(typed));
    return spelling_is_close(&spelling) && error_set_fix(error, "did you mean --%s?", spelling.nearest);
}

static bool find_flag(struct span spelling, unsigned groups, struct flag *out, struct error *error)
{
    struct span name = span_equal(spelling, SPAN("-h")) ? SPAN("--help") : spelling;
    bool is_long = span_drop_prefix(&name, SPAN("--"));
    for (size_t i = 0; is_long && flag_at(i, out); i++)
        if (out->group & (groups | OPTIONS_ALWAYS) && span_equal(name, span_view_string(out->name)))
            return true;
    return refuse_flag(spelling, groups | OPTIONS_ALWAYS, error);
}

static bool store(const struct flag *flag, const char *value, struct options *options, struct error *error)
{
    void *field = (char *)options + flag->offset;
    const char **text = field;
    struct string_list *list = field;
    switch (flag->kind) {
    case FLAG_SWITCH:
        *(bool *)field = true;
        break;
    case FLAG_TEXT:
        if (*text)
            return error_set(error, "give it once", "--%s is given twice", flag->name);
        *text = value;
        break;
    case FLAG_LIST:
        string_list_add(list, value, &options->arena);
        break;
    case FLAG_SETTING:
        *ARENA_PUSH(&options->arena, options->input.settings, options->input.setting_count) =
            (struct policy_setting){flag->name, value};
        break;
    }
    return true;
}

/* Moves `*rest` past the flag and its value. */
static bool parse_flag(const char *const **rest, struct options *options, struct error *error)
{
    struct span spelling, attached;
    bool has_attached = span_split(span_view_string(*(*rest)++), '=', &spelling, &attached);
    struct flag flag = {0};
    if (!find_flag(spelling, options->groups, &flag, error))
        return false;
    if (!flag.argument && has_attached)
        return error_set(error, "leave out the = and what follows it", "--%s takes no value", flag.name);
    const char *value = has_attached ? attached.ptr : NULL;
    if (flag.argument && !has_attached && **rest && strncmp(**rest, "--", 2) != 0)
        value = *(*rest)++;
    if (flag.argument && (!value || !value[0])) {
        error_set(error, NULL, "--%s needs a value", flag.name);
        return error_set_fix(error, "write --%s %s", flag.name, flag.argument);
    }
    return store(&flag, value, options, error);
}

static bool has_separator(const char *const *arguments)
{
    while (*arguments && strcmp(*arguments, "--") != 0)
        arguments++;
    return *arguments;
}

bool options_parse(const char *const *arguments, unsigned groups, struct options *out, struct error *error)
{
    out->groups = groups;
    bool is_valid = true, takes_flags = true;
    struct error later_error;
    while (*arguments) {
        if (takes_flags && strcmp(*arguments, "--") == 0) {
            takes_flags = false;
            arguments++;
            while (arguments[out->separated_count])
                out->separated_count++;
        } else if (takes_flags && (*arguments)[0] == '-' && (*arguments)[1]) {
            is_valid &= parse_flag(&arguments, out, is_valid ? error : &later_error);
        } else {
            /* A word after an unknown flag may be its value, and not the start of the command line. */
            if (takes_flags && groups & OPTIONS_COMMAND_LINE)
                takes_flags = !is_valid && has_separator(arguments);
            string_list_add(&out->operands, *arguments++, &out->arena);
        }
    }
    return is_valid;
}

/* The spelling alone decides, so that a file that a task left in the current folder never passes for a name. */
bool options_names_policy_file(const struct options *options)
{
    return options->policy && strpbrk(options->policy, "/.");
}

static bool read_policy(struct options *options, struct error *error)
{
    const char *path = options->policy;
    bool is_name = path && !options_names_policy_file(options);
    if (is_name)
        path = arena_printf(&options->arena, "%s/%s.yaml", caller_find(&options->arena).config_folder, path).ptr;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (path && !file_read(path, POLICY_MAX_BYTES, &text, error)) {
        if (is_name && errno == ENOENT)
            error_set_fix(error, "create it, or write --policy ./%s for a file in this folder", options->policy);
        return false;
    }
    options->input.path = path;
    options->input.text = arena_copy(&options->arena, buffer_view(&text));
    return true;
}

bool options_load_policy(struct options *options, struct policy **out, struct error *error)
{
    bool is_read = options->gateway.path
                       ? gateway_connect(&options->gateway, options->policy, &options->input, &options->arena, error)
                       : read_policy(options, error);
    return is_read && policy_load(&options->input, out, error);
}

static const char *heading_text(const struct heading *heading, unsigned groups)
{
    return groups & OPTIONS_DRY_RUN && heading->groups == OPTIONS_TASK ? "Accepted as for run, with no effect"
                                                                       : heading->text;
}

struct option_list options_list(unsigned groups, struct arena *arena)
{
    struct option_list list = {0};
    struct flag flag;
    for (const struct heading *heading = headings; heading < headings + COUNT(headings); heading++)
        for (size_t index = 0; flag_at(index, &flag); index++)
            if (flag.group & heading->groups & (groups | OPTIONS_ALWAYS))
                *ARENA_PUSH(arena, list.items, list.count) =
                    (struct option_help){heading_text(heading, groups), flag.name, flag.argument, flag.help};
    return list;
}

void options_append_help(struct buffer *out, unsigned groups)
{
    enum { FLAG_COLUMNS = 26 };
    CLEANUP(arena_free) struct arena arena = {0};
    struct option_list list = options_list(groups, &arena);
    for (size_t i = 0; i < list.count; i++) {
        const struct option_help *flag = &list.items[i];
        if (i == 0 || flag->heading != flag[-1].heading)
            buffer_printf(out, "\n%s:\n", flag->heading);
        buffer_printf(out, "  --%s %-*s %s\n", flag->name, FLAG_COLUMNS - (int)strlen(flag->name),
                      flag->argument ? flag->argument : "", flag->text);
    }
}

void options_free(struct options *options)
{
    arena_free(&options->arena);
}
