#include "gateway/keeper/workspace/installation.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define NODE_MODULES "/node_modules/"

/* Named one by one, since a prefix also holds settings with passwords: etc/npmrc, pip.conf, conf/settings.xml. */
static const char *const prefix_parts[] = {"bin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"};

/* Where people keep keys in a prefix, for when a part or a manager's folder of versions shows the place. */
static const char *const prefix_settings[] = {
    ".env",      ".condarc",  "condarc",         "condarc.d",        "conda-meta/state", "pip.conf",       "etc/conda",
    "etc/gemrc", "etc/npmrc", "bin/preactivate", "bin/postactivate", "ssl/private",      "conf/management"};

/* What else is needed in a prefix that has the first. */
static const char *const sdk_parts[][4] = {
    {"pkg/tool", "pkg/include", "src", "go.env"},
    {"lib/modules", "conf", "jmods", "release"},
};

/* pyenv, and rbenv and nodenv, which have its layout. Which version a shim runs is settled inside, since a project's
 * own files have a say in that. */
static const char *const manager_parts[] = {"bin",     "libexec", "shims",   "versions", "version",
                                            "plugins", "pyenv.d", "rbenv.d", "nodenv.d"};
/* These rewrite the shims after `pip install` and its like, which would then fail though it has done its work. */
static const char *const manager_hooks[] = {"pyenv.d/exec/pip-rehash.bash", "rbenv.d/exec/gem-rehash.bash"};
static const char *const manager_variables[] = {"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION"};

static const char *const rustup_proxies[] = {"rustup",    "cargo",        "rustc",         "rustdoc",      "rustfmt",
                                             "cargo-fmt", "cargo-clippy", "clippy-driver", "rust-analyzer"};
static const char *const uv_programs[] = {"uv", "uvx"};

static const char *const interpreters[] = {"node", "bun", "deno", "python", "python3", "uv", "ruby", "perl", "php"};

static const char *join(const struct installation *installation, const char *folder, const char *name)
{
    return route_tidy(folder, name, installation->view->arena);
}

static void add(const struct installation *installation, struct string_list *list, const char *item)
{
    string_list_add(list, item, installation->view->arena);
}

static bool has(const struct installation *installation, const char *folder, const char *name)
{
    return access(join(installation, folder, name), F_OK) == 0;
}

/* A task may once have written this folder, so a part that leads out of it is not one. */
static void add_parts(struct installation *installation, const char *folder, const char *const *names, size_t count)
{
    const char *real = view_trace(installation->view, folder).end;
    for (size_t i = 0; i < count; i++) {
        const char *part = join(installation, folder, names[i]), *end = view_trace(installation->view, part).end;
        if (route_is_within(end, real) && strcmp(end, real) != 0)
            add(installation, &installation->parts, part);
    }
}

static void add_covers(struct installation *installation, const char *folder, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (has(installation, folder, names[i]))
            add(installation, &installation->covers, join(installation, folder, names[i]));
}

/* Passes on the host's, if it is set. */
static const char *add_variable(struct installation *installation, const char *name)
{
    const char *value = getenv(name);
    if (value && value[0])
        add(installation, &installation->variables, arena_printf(installation->view->arena, "%s=%s", name, value).ptr);
    return value && value[0] ? value : NULL;
}

static struct string_list list_folder(const struct installation *installation, const char *path)
{
    struct string_list paths = {0};
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            add(installation, &paths, join(installation, path, entry->d_name));
    if (folder)
        closedir(folder);
    return paths;
}

/* A global package has its dependencies within it. Any other has them beside it. */
static bool add_node_package(struct installation *installation, const char *program)
{
    const char *modules = strstr(program, NODE_MODULES);
    if (!modules)
        return false;
    const char *name = modules + strlen(NODE_MODULES), *scope_end = name[0] == '@' ? strchr(name, '/') : NULL;
    bool is_global = span_ends_with((struct span){program, modules - program}, SPAN("/lib"));
    const char *end = is_global ? strchrnul(scope_end ? scope_end + 1 : name, '/') : name - 1;
    add(installation, &installation->parts,
        arena_copy(installation->view->arena, (struct span){program, end - program}).ptr);
    return true;
}

static struct string_list cover_versions(struct installation *installation, const char *folder)
{
    struct string_list versions = list_folder(installation, folder);
    for (size_t i = 0; i < versions.count; i++)
        add_covers(installation, versions.items[i], prefix_settings, COUNT(prefix_settings));
    return versions;
}

static bool is_manager(const struct installation *installation, const char *root)
{
    return has(installation, root, "shims") && has(installation, root, "versions");
}

static bool add_manager(struct installation *installation, const char *root)
{
    if (!is_manager(installation, root))
        return false;
    add_parts(installation, root, manager_parts, COUNT(manager_parts));
    add_covers(installation, root, manager_hooks, COUNT(manager_hooks));
    struct string_list versions = cover_versions(installation, join(installation, root, "versions"));
    for (size_t i = 0; i < versions.count; i++)
        cover_versions(installation, join(installation, versions.items[i], "envs"));
    for (size_t i = 0; i < COUNT(manager_variables); i++)
        add_variable(installation, manager_variables[i]);
    return true;
}

static bool is_local(const struct installation *installation, const char *folder)
{
    return span_ends_with(span_view_string(folder), SPAN("/.local")) ||
           strcmp(folder, view_trace(installation->view, "~/.local").end) == 0;
}

/* Not a folder in which many programs keep their data, nor a project's checkout. */
static bool is_prefix(const struct installation *installation, const char *folder)
{
    const struct view *view = installation->view;
    return (has(installation, folder, "lib") || has(installation, folder, "libexec")) &&
           !is_local(installation, folder) && !route_is_within(view->homes.source, folder) &&
           !view_is_too_wide(view, folder) && !has(installation, folder, ".git");
}

static bool add_prefix(struct installation *installation, const char *prefix)
{
    if (!is_prefix(installation, prefix))
        return false;
    add_parts(installation, prefix, prefix_parts, COUNT(prefix_parts));
    add_covers(installation, prefix, prefix_settings, COUNT(prefix_settings));
    for (size_t i = 0; i < COUNT(sdk_parts); i++)
        if (has(installation, prefix, sdk_parts[i][0]))
            add_parts(installation, prefix, sdk_parts[i], COUNT(sdk_parts[i]));
    if (has(installation, prefix, "pyvenv.cfg"))
        add(installation, &installation->programs, join(installation, prefix, "bin/python"));
    return true;
}

/* Where `pip install --user` puts the packages of the scripts in ~/.local/bin. */
static void add_user_packages(struct installation *installation, const char *prefix, const char *python)
{
    if (python && is_local(installation, prefix))
        add_parts(
            installation, prefix,
            &(const char *){arena_printf(installation->view->arena, "lib/%s/site-packages", basename(python)).ptr}, 1);
}

void installation_add(struct installation *installation, const char *program, const char *python)
{
    const char *prefix = join(installation, program, "../..");
    bool is_in_bin = strcmp(basename(join(installation, program, "..")), "bin") == 0;
    add(installation, &installation->parts, program);
    if (!add_node_package(installation, program) && !add_manager(installation, prefix) && is_in_bin &&
        !add_prefix(installation, prefix))
        add_user_packages(installation, prefix, python);
}

void installation_add_link(struct installation *installation, const char *link)
{
    const char *prefix = join(installation, link, "../..");
    if (has(installation, prefix, "pyvenv.cfg"))
        add_prefix(installation, prefix);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && file_is_same(&first, &second);
}

/* Of ~/.cargo come only these programs: the rest holds the registry's token. */
static void add_rustup(struct installation *installation, const char *bin)
{
    for (size_t i = 0; i < COUNT(rustup_proxies); i++)
        add(installation, &installation->programs, join(installation, bin, rustup_proxies[i]));
    const char *chosen = add_variable(installation, "RUSTUP_HOME");
    const char *folder = chosen ? chosen : join(installation, installation->view->caller->home, ".rustup");
    add_parts(installation, folder, (const char *[]){"toolchains", "settings.toml"}, 2);
    add_variable(installation, "RUSTUP_TOOLCHAIN");
}

static const char *find_uv_pythons(const struct installation *installation)
{
    const char *chosen = getenv("UV_PYTHON_INSTALL_DIR");
    return chosen ? chosen : join(installation, installation->view->caller->homes_folder, "../../uv/python");
}

/* Each Python by itself, so that uv can install others beside them. */
static void add_uv(struct installation *installation, const char *bin)
{
    for (size_t i = 0; i < COUNT(uv_programs); i++)
        add(installation, &installation->programs, join(installation, bin, uv_programs[i]));
    const char *folder = find_uv_pythons(installation);
    struct string_list pythons = list_folder(installation, folder);
    for (size_t i = 0; i < pythons.count; i++)
        add(installation, &installation->programs, join(installation, pythons.items[i], "bin/python3"));
    if (pythons.count)
        add(installation, &installation->variables,
            arena_printf(installation->view->arena, "UV_PYTHON_INSTALL_DIR=%s", folder).ptr);
}

void installation_add_toolchains(struct installation *installation, const char *path)
{
    struct span name = span_view_string(basename(path));
    if (span_is_among(name, uv_programs, COUNT(uv_programs)))
        add_uv(installation, join(installation, path, ".."));
    else if (span_is_among(name, rustup_proxies, COUNT(rustup_proxies)) &&
             is_same_file(path, join(installation, path, "../rustup")))
        add_rustup(installation, join(installation, path, ".."));
}

bool installation_is_common_interpreter(const struct installation *installation, const char *name)
{
    if (!strchr(name, '/'))
        return span_is_among(span_view_string(name), interpreters, COUNT(interpreters));
    const char *versions = join(installation, name, "../../..");
    return span_starts_with(span_view_string(basename(name)), SPAN("python")) &&
           strcmp(name, join(installation, name, ".")) == 0 &&
           (strcmp(versions, find_uv_pythons(installation)) == 0 ||
            (strcmp(basename(versions), "versions") == 0 &&
             is_manager(installation, join(installation, versions, ".."))));
}
