#include "gateway/keeper/workspace/shebang.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "gateway/keeper/paths/programs.h"

/* The kernel's own limit. */
enum { LINE_MAX_BYTES = 256 };

static const char *find_interpreter(char *line, struct arena *arena)
{
    line[strcspn(line, "\r\n")] = '\0';
    char *rest;
    const char *word = strtok_r(line, " \t", &rest);
    if (!word || word[0] != '/')
        return NULL;
    if (strcmp(basename(word), "env") == 0)
        while ((word = strtok_r(NULL, " \t", &rest)) && (word[0] == '-' || strchr(word, '=')))
            continue;
    return word ? arena_copy(arena, span_view_string(word)).ptr : NULL;
}

bool shebang_read(const char *path, struct arena *arena, const char **interpreter)
{
    char line[LINE_MAX_BYTES + 1] = "";
    CLEANUP(fd_close)
    int fd = programs_can_run(path) ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0 || read(fd, line, LINE_MAX_BYTES) < 0)
        return false;
    bool is_script = memcmp(line, "#!", 2) == 0;
    *interpreter = is_script ? find_interpreter(line + 2, arena) : NULL;
    return is_script || memcmp(line, ELFMAG, SELFMAG) == 0;
}
