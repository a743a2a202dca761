/* Knows how programs are installed, and so which files belong to one. Paths are spelled like a route's end. */
#pragma once

#include "gateway/keeper/paths/view.h"

/* Start from all zeros, with `view` set. The lists live in its arena, and may repeat themselves. */
struct installation {
    const struct view *view;
    struct string_list parts;     /* files, folders and links; they need not exist, and the way to one may have links */
    struct string_list covers;    /* within those: where a password could lie, and hooks that would write to them */
    struct string_list programs;  /* that it needs, each with an installation of its own */
    struct string_list variables; /* NAME=value */
};

/* For a program that lies outside the system's folders. `python` is the path of the Python that runs it, or NULL. */
void installation_add(struct installation *installation, const char *program, const char *python);

/* For a link on the way to a program, which may be a virtual environment's Python. */
void installation_add_link(struct installation *installation, const char *link);

/* For a program, as it was found, that keeps toolchains elsewhere. It may be one of the system's. */
void installation_add_toolchains(struct installation *installation, const char *path);

/* Whether an untrusted "#!" line may ask for this interpreter: a well-known one by its bare name, or a Python that uv
 * or pyenv manages by its path. */
bool installation_is_common_interpreter(const struct installation *installation, const char *name);
