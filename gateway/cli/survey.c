#include "gateway/cli/survey.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "gateway/keeper/process/child.h"
#include "rules/presets.h"

enum { ANSWER_MAX_BYTES = 4096 };

static const struct ecosystem {
    const char *preset;
    const char *markers[5];    /* files that a project of this kind has */
    const char *ask;           /* a line for the shell that prints the user's registry */
    const char *usual;         /* the registry that the preset has built in; NULL if it takes one as its parameter */
    const char *variable;      /* that names the registry inside, where the user's settings are not seen */
    bool links_to_other_paths; /* so that a mirror's whole host is needed */
} ecosystems[] = {
    {"npm", {"package.json"}, .ask = "npm config get registry --no-update-notifier", .variable = "npm_config_registry"},
    {"pypi",
     {"pyproject.toml", "requirements.txt", "setup.py", "Pipfile"},
     .ask = "printenv PIP_INDEX_URL || python3 -m pip config get global.index-url",
     .usual = "pypi.org/simple",
     .variable = "PIP_INDEX_URL",
     .links_to_other_paths = true},
    {"conda",
     {"environment.yml", "environment.yaml", "pixi.toml"},
     .ask = "printenv CONDA_CHANNEL_ALIAS || conda config --show channel_alias | cut -d' ' -f2",
     .variable = "CONDA_CHANNEL_ALIAS"},
    {"go", {"go.mod"}, .ask = "printenv GOPROXY || go env GOPROXY", .usual = "proxy.golang.org", .variable = "GOPROXY"},
    {"crates", .markers = {"Cargo.toml"}},
    {"maven", .markers = {"pom.xml", "build.gradle", "build.gradle.kts", "build.sbt"}},
    {"rubygems", .markers = {"Gemfile"}},
};

static const struct service {
    const char *preset, *variable;
    bool is_left_off; /* having the key says little about what this project needs */
} services[] = {
    {"anthropic", "ANTHROPIC_API_KEY", false}, {"openai", "OPENAI_API_KEY", false},
    {"gemini", "GEMINI_API_KEY", false},       {"openrouter", "OPENROUTER_API_KEY", false},
    {"huggingface", "HF_TOKEN", true},         {"slack", "SLACK_BOT_TOKEN", true},
};

static const struct forge {
    const char *preset, *host;
} forges[] = {{"github", "github.com"}, {"gitlab", "gitlab.com"}};

struct survey {
    struct suggestions suggestions;
    struct arena *arena;
};

static void add(struct survey *survey, struct suggestion item)
{
    *ARENA_PUSH(survey->arena, survey->suggestions.items, survey->suggestions.count) = item;
}

/* The first word that `script` prints, or nothing. It runs in "/", where no client reads the project's settings, and
 * gets the current folder as $1. */
static struct span ask_shell(const char *script, struct arena *arena)
{
    CLEANUP(memory_free) char *folder = get_current_dir_name();
    CLEANUP(buffer_free) struct buffer answer = {0};
    const char *argv[] = {"sh", "-c", arena_printf(arena, "exec 2>/dev/null; %s", script).ptr, "sh", folder, NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return SPAN("");
    struct child_program shell = {"/bin/sh", argv, (const char *const *)environ, .output = ends[1], .channel = -1};
    pid_t pid;
    bool is_started = child_start(&shell, &pid, &(struct error){0});
    fd_close(&ends[1]);
    bool is_read = is_started && fd_read_all(ends[0], ANSWER_MAX_BYTES, &answer);
    fd_close(&ends[0]);
    if (!is_started || child_reap(pid) != 0 || !is_read)
        return SPAN("");
    const char *text = buffer_view_string(&answer);
    return arena_copy(arena, (struct span){text, strcspn(text, " \r\n,|")});
}

/* What follows a URL's scheme and login, without a last slash. */
static struct span location_of(struct span url)
{
    size_t scheme_end = span_find(url, SPAN("://"));
    url = scheme_end == SPAN_NOT_FOUND ? url : span_skip(url, scheme_end + strlen("://"));
    for (size_t at; (at = span_find_byte(span_first(url, span_find_byte(url, '/')), '@')) != SPAN_NOT_FOUND;)
        url = span_skip(url, at + 1);
    return span_first(url, url.len - span_ends_with(url, SPAN("/")));
}

/* A preset's own check also keeps out whatever YAML or a rule would give a meaning to. */
static bool is_parameter_of(const char *preset, const char *parameter)
{
    CLEANUP(policy_free) struct policy *policy = NULL;
    return preset_load(&(struct policy_use){.name = preset, .parameter = parameter}, &policy, &(struct error){0});
}

/* NULL if the user has none but the usual one. */
static const char *find_registry(const struct ecosystem *ecosystem, struct arena *arena)
{
    struct span url = ecosystem->ask ? ask_shell(ecosystem->ask, arena) : SPAN(""), location = location_of(url);
    bool is_plain = span_starts_with(url, SPAN("http://"));
    if ((!is_plain && !span_starts_with(url, SPAN("https://"))) ||
        span_equal(location, span_view_string(ecosystem->usual)))
        return NULL;
    const char *registry = arena_printf(arena, "%s://%.*s", is_plain ? "http" : "https", SPAN_ARG(location)).ptr;
    return is_parameter_of("npm", registry) ? registry : NULL;
}

static void add_ecosystem(struct survey *survey, const struct ecosystem *ecosystem, const char *marker)
{
    struct arena *arena = survey->arena;
    const char *registry = find_registry(ecosystem, arena), *why = arena_printf(arena, "%s is here", marker).ptr;
    bool needs_registry = ecosystem->ask && !ecosystem->usual;
    if (!registry && needs_registry) {
        add(survey, (struct suggestion){SUGGEST_USE, arena_printf(arena, "%s=HOST", ecosystem->preset).ptr,
                                        arena_printf(arena, "%s; fill in your registry", why).ptr, true});
        return;
    }
    if (!registry) {
        add(survey, (struct suggestion){SUGGEST_USE, ecosystem->preset, why, false});
        return;
    }
    if (needs_registry) {
        add(survey, (struct suggestion){SUGGEST_USE, arena_printf(arena, "%s=%s", ecosystem->preset, registry).ptr, why,
                                        false});
    } else {
        const char *end =
            ecosystem->links_to_other_paths ? strchrnul(strstr(registry, "//") + 2, '/') : strchr(registry, '\0');
        add(survey,
            (struct suggestion){
                SUGGEST_ALLOW, arena_printf(arena, "GET,HEAD %.*s/**", (int)(end - registry), registry).ptr,
                arena_printf(arena, "%s, and this is your mirror, which may fetch from elsewhere", why).ptr, false});
    }
    add(survey, (struct suggestion){SUGGEST_ENV, arena_printf(arena, "%s=%s", ecosystem->variable, registry).ptr,
                                    "your own settings are not seen inside", false});
}

static void add_ecosystems(struct survey *survey)
{
    for (const struct ecosystem *ecosystem = ecosystems; ecosystem < ecosystems + COUNT(ecosystems); ecosystem++) {
        const char *const *marker = ecosystem->markers;
        while (*marker && access(*marker, F_OK) < 0)
            marker++;
        if (*marker)
            add_ecosystem(survey, ecosystem, *marker);
    }
}

static void add_remote(struct survey *survey)
{
    struct span url = ask_shell("git -C \"$1\" config --get remote.origin.url", survey->arena), host, port, path;
    /* Only after a scheme does a colon lead to a port. */
    span_split(location_of(url), span_contains(url, SPAN("://")) ? '/' : ':', &host, &path);
    span_split(host, ':', &host, &port);
    path.len -= span_ends_with(path, SPAN(".git")) ? strlen(".git") : 0;
    for (size_t i = 0; i < COUNT(forges); i++) {
        if (!span_equal_nocase(host, span_view_string(forges[i].host)))
            continue;
        const char *project = arena_copy(survey->arena, path).ptr;
        if (path.len && is_parameter_of(forges[i].preset, project))
            add(survey,
                (struct suggestion){SUGGEST_USE, arena_printf(survey->arena, "%s=%s", forges[i].preset, project).ptr,
                                    "the remote origin: the task may also push to it, over HTTPS", false});
    }
}

struct suggestions survey_project(struct arena *arena)
{
    struct survey survey = {.arena = arena};
    for (size_t i = 0; i < COUNT(services); i++)
        if (span_view_string(getenv(services[i].variable)).len)
            add(&survey, (struct suggestion){SUGGEST_USE, services[i].preset,
                                             arena_printf(arena, "%s is set", services[i].variable).ptr,
                                             services[i].is_left_off});
    add_remote(&survey);
    add_ecosystems(&survey);
    return survey.suggestions;
}
