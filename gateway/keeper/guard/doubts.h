/* Remembers the hidden paths whose names a task could have put in git's index, where they would pass for tracked.
 * A task can write all of a repository, so the notes are files in lychgate's state folder. */
#pragma once

#include "gateway/keeper/paths/view.h"

/* All zeros is none. */
struct doubts {
    const struct view *view;
    bool is_locked;
    int lock; /* on the state folder; shared by the running tasks that have notes */
};

/* Both drop the notes that have proved needless, unless a running task has some. `view` must last until the close. */
void doubts_open(struct doubts *doubts, const struct view *view);
void doubts_close(struct doubts *doubts);

/* Call it before the task starts. A task with no `rw` mount needs no note, and gets none. */
void doubts_raise(struct doubts *doubts, const char *path);

/* For a work tree whose index the task can write but whose files it cannot see. A later task may start in any of its
 * subfolders, so one note stands for the dotfiles in them all. */
void doubts_raise_subfolders(struct doubts *doubts, const char *top);
bool doubts_cover_subfolders(const struct doubts *doubts, const char *top);

/* Whether there is a note on `path` or a folder above it, or no place where there could be one. */
bool doubts_cover(const struct doubts *doubts, const char *path);
