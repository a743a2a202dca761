/* The folder in which each running task has its control socket. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"
#include "gateway/keeper/paths/caller.h"

/* A socket's name is the task's, this, and random digits, since tasks can share a name. */
#define TASK_ID_SEPARATOR '@'

/* Opens the caller's runtime folder, and makes it if its parent is there. Fails unless it is the caller's alone. */
MUST_USE bool runtime_folder_open(const struct caller *caller, int *out, struct error *error);

/* A new name for a socket of that task. */
const char *runtime_folder_name_socket(const char *task, struct arena *arena);

/* Gives a non-blocking connection, or -1 and errno. A socket whose task has died is removed. */
int runtime_folder_connect(int runtime_folder, const char *name);

/* The sockets' names, in order. */
struct string_list runtime_folder_list(int runtime_folder, struct arena *arena);

/* Whether a connection that `listener` accepted comes from our own user, and from no sandbox. */
MUST_USE bool runtime_folder_admits(int listener, int connection);
