/* The fixed path on which a bare program name is looked up. */
#pragma once

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* 0, or an errno. Whether this account may run it is left to exec, since root may be the one to try. */
int program_check(const char *path);

/* A bare name's path, as a new string; or NULL. */
char *program_find(const char *name);
