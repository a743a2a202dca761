/* Declares the keys under `sandbox:`, and their flags. */
#include "base/text.h"
#include "rules/keys.h"

static const char *const mount_modes[] = {
    [POLICY_MOUNT_RO] = "ro",
    [POLICY_MOUNT_RW] = "rw",
    [POLICY_MOUNT_SCRATCH] = "scratch",
};

const char *policy_mount_mode_name(enum policy_mount_mode mode)
{
    return mount_modes[mode];
}

static bool parse_mount_mode(struct span text, enum policy_mount_mode *out)
{
    for (size_t mode = 0; mode < COUNT(mount_modes); mode++)
        if (span_equal_nocase(span_trim(text), span_view_string(mount_modes[mode]))) {
            *out = mode;
            return true;
        }
    return false;
}

static bool add_mount(struct loader *loader, const struct node *value, void *field)
{
    static const char fix[] = "write SOURCE[:TARGET][:ro|rw|scratch], with a TARGET that starts with /, ~ or .";
    struct policy_sandbox *sandbox = field;
    struct span text, source, rest, target, mode;
    if (!loader_text(loader, value, &text))
        return false;
    struct policy_mount *mount = ARENA_PUSH(loader->arena, sandbox->mounts, sandbox->mount_count);
    bool has_target = span_split(text, ':', &source, &rest) && !parse_mount_mode(rest, &mount->mode);
    bool has_bad_mode = span_split(rest, ':', &target, &mode) && !parse_mount_mode(mode, &mount->mode);
    /* A misspelt mode must not pass for a target. */
    bool has_bad_target = has_target && !(target.len && span_has_byte(SPAN("/~."), target.ptr[0]));
    if (!source.len || has_bad_mode || has_bad_target)
        return loader_fail(loader, value, fix, "\"%s\" is not a mount", text.ptr);
    mount->source = arena_copy(loader->arena, source).ptr;
    mount->target = has_target ? arena_copy(loader->arena, target).ptr : NULL;
    mount->place = loader_place(loader, value);
    return true;
}

static bool add_variable(struct loader *loader, const struct node *value, void *field)
{
    struct policy_sandbox *sandbox = field;
    struct span name, content;
    if (value->kind != NODE_TEXT)
        return loader_fail(loader, value, "write env: [NAME=VALUE, NAME]", "expected NAME or NAME=VALUE");
    bool has_value = span_split(value->text, '=', &name, &content);
    *ARENA_PUSH(loader->arena, sandbox->env, sandbox->env_count) = (struct policy_variable){
        .name = arena_copy(loader->arena, span_trim(name)).ptr,
        .value = has_value ? arena_copy(loader->arena, content).ptr : NULL,
        .place = loader_place(loader, value),
    };
    return loader_check_variable(loader, value, span_trim(name));
}

static bool add_published_port(struct loader *loader, const struct node *value, void *field)
{
    struct policy_sandbox *sandbox = field;
    struct span text, outside, inside;
    uint64_t host_port = 0, port = 0;
    if (!loader_text(loader, value, &text))
        return false;
    if (!span_split(text, ':', &outside, &inside))
        inside = outside;
    if (!span_parse_number(outside, UINT16_MAX, &host_port) || !span_parse_number(inside, UINT16_MAX, &port) ||
        !host_port || !port)
        return loader_fail(loader, value,
                           "write [HOSTPORT:]PORT, each from 1 to 65535; it opens on the host's loopback",
                           "\"%s\" is not a port to publish", text.ptr);
    size_t i = 0;
    while (i < sandbox->publish_count && sandbox->publish[i].host_port != host_port)
        i++;
    if (i == sandbox->publish_count)
        (void)ARENA_PUSH(loader->arena, sandbox->publish, sandbox->publish_count);
    sandbox->publish[i] = (struct policy_publish){host_port, port, loader_place(loader, value)};
    return true;
}

static bool parse_addresses(struct loader *loader, const struct node *value, void *field)
{
    enum { MAPPED_BITS = 96, FIRST_MULTICAST_OCTET = 224 };
    struct address_range *range = field;
    struct span text;
    if (!loader_text(loader, value, &text))
        return false;
    if (!address_range_parse(text, range) || !address_is_ipv4(&range->first) || range->prefix_bits < MAPPED_BITS + 8 ||
        range->prefix_bits > MAPPED_BITS + 24)
        return loader_fail(loader, value, "write one such as 28.0.0.0/16", "\"%s\" is not an IPv4 range from /8 to /24",
                           text.ptr);
    uint32_t first_octet = address_to_ipv4(&range->first) >> 24;
    return (first_octet && first_octet < FIRST_MULTICAST_OCTET && !address_is_loopback(&range->first)) ||
           loader_fail(loader, value, "write one such as 28.0.0.0/16", "the kernel gives %s a meaning of its own",
                       text.ptr);
}

static const char hidden_by_default[] =
    ".env\n .env[._-]*\n .envrc\n !.env*.example\n !.env*.sample\n !.env*.template\n !.env*.dist\n"
    ".netrc\n .npmrc\n .pypirc\n .git-credentials\n .aws\n .ssh";

static const char protected_by_default[] =
    ".git/config\n .git/config.worktree\n .git/hooks\n .git/commondir\n .git/gitdir\n"
    ".husky\n .pre-commit-config.yaml\n lefthook.yml\n lefthook-local.yml\n .envrc\n"
    ".vscode/tasks.json\n .vscode/settings.json\n .vscode/launch.json\n .vscode/mcp.json\n .idea\n .zed\n"
    ".devcontainer\n .devcontainer.json\n"
    ".mcp.json\n .claude/settings.json\n .claude/settings.local.json\n .claude/hooks\n .claude/commands\n"
    ".claude/agents\n .claude/skills\n .codex/config.toml\n .cursor/mcp.json\n .cursor/hooks.json\n"
    ".gemini/settings.json\n opencode.json\n .opencode";

static bool add_tool(struct loader *loader, const struct node *value, void *field)
{
    struct policy_sandbox *sandbox = field;
    struct policy_tool *tool = ARENA_PUSH(loader->arena, sandbox->tools, sandbox->tool_count);
    tool->place = loader_place(loader, value);
    return key_parse_string(loader, value, &tool->name);
}

static bool parse_home(struct loader *loader, const struct node *value, void *field)
{
    return key_parse_string(loader, value, field) &&
           (text_is_name(span_trim(value->text)) ||
            loader_fail(loader, value, TEXT_NAME_FIX, "that cannot name a home; it takes a name, not a path"));
}

#define FIELD(member) offsetof(struct policy_sandbox, member)

static const struct key keys[] = {
    {"mounts", add_mount, .is_list = true, .flag = "mount", .argument = "SPEC",
     .help = "Show a host path inside: SOURCE[:TARGET][:ro|rw|scratch]."},
    {NULL, add_mount, .flag = "write", .flag_value = ".:rw", .help = "Let the task write to the current folder."},
    {"workdir", key_parse_bool, FIELD(has_workdir), .default_text = "true", .flag = "no-workdir", .flag_value = "false",
     .help = "Leave the current folder out of the sandbox (workdir: false)."},
    {"hide", key_parse_hidden, FIELD(hide), .default_text = hidden_by_default,
     .help = "More files to show empty, from the top of each mount; !NAME takes one out."},
    {"protect", key_parse_protected, FIELD(protect), .default_text = protected_by_default,
     .help = "More paths to keep read-only in rw mounts; !NAME takes one out."},
    {"tools", add_tool, .is_list = true, .flag = "tool", .argument = "NAME",
     .help = "Bring in a program of the host, with its installation."},
    {"home", parse_home, FIELD(home), .flag = "home", .argument = "NAME",
     .help = "Keep the task's home for the next task that gives this name."},
    {"files", key_add_file, .section = &file_section, .is_list = true, .help = "Small files to make inside."},
    {"env", add_variable, .is_list = true, .flag = "env", .argument = "NAME[=VALUE]",
     .help = "Set a variable inside, or pass on the host's."},
    {"publish", add_published_port, .is_list = true, .flag = "publish", .argument = "[HOSTPORT:]PORT",
     .help = "Open a port of the sandbox on the host's loopback."},
    {"memory", key_parse_limit, FIELD(limits[LIMIT_MEMORY]), .flag = "memory", .argument = "SIZE",
     .help = "Stop the task if it needs more memory (half the machine's)."},
    {"cpus", key_parse_limit, FIELD(limits[LIMIT_CPUS]), .default_text = "none", .flag = "cpus", .argument = "NUMBER",
     .help = "Hold the task to the time of this many CPUs."},
    {"pids", key_parse_limit, FIELD(limits[LIMIT_PIDS]), .default_text = "4096", .flag = "pids", .argument = "COUNT",
     .help = "Allow this many processes and threads at once (4096)."},
    {"disk", key_parse_limit, FIELD(limits[LIMIT_DISK]), .default_text = "4G", .flag = "disk", .argument = "SIZE",
     .help = "Allow this much in all that is writable and thrown away (4G)."},
    {"timeout", key_parse_limit, FIELD(limits[LIMIT_TIMEOUT]), .flag = "timeout", .argument = "TIME",
     .help = "Stop the task after this long (1h, or none with a terminal)."},
    {"addresses", parse_addresses, FIELD(addresses), .default_text = "28.0.0.0/16",
     .help = "The range from which names get their addresses inside."},
    {"nested", key_parse_bool, FIELD(allows_nesting), .default_text = "false",
     .help = "Let the workload make user namespaces, for a sandbox of its own."},
};

const struct section sandbox_section = {"under sandbox:", keys, COUNT(keys)};
