/*
 * Preloaded, it makes the files under the folder REFUSE_UNDER lack what REFUSE lists: flock, ofd (locks),
 * mappings (shared ones), rings (the shared mappings that are made by a bare system call), and close_range.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sanitizer makes these calls before it is ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static bool is_listed(const char *feature)
{
    const char *list = getenv("REFUSE");
    return list && strstr(list, feature);
}

static bool is_refused(const char *feature, int fd, int cause)
{
    char link[64], path[PATH_MAX] = "";
    const char *folder = getenv("REFUSE_UNDER");
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    if (!is_listed(feature) || !folder || readlink(link, path, sizeof path - 1) < 0 ||
        strncmp(path, folder, strlen(folder)) != 0)
        return false;
    errno = cause;
    return true;
}

int flock(int fd, int operation)
{
    return is_refused("flock", fd, ENOLCK) ? -1 : NEXT(flock)(fd, operation);
}

UNCHECKED int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    bool locks = cmd == F_OFD_SETLK || cmd == F_OFD_SETLKW || cmd == F_OFD_GETLK;
    return locks && is_refused("ofd", fd, ENOLCK) ? -1 : NEXT(fcntl)(fd, cmd, argument);
}

UNCHECKED void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (flags & MAP_SHARED && is_refused("mappings", fd, ENODEV))
        return MAP_FAILED;
    return NEXT(mmap)(addr, len, prot, flags, fd, offset);
}

UNCHECKED long syscall(long sysno, ...)
{
    long a[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno == SYS_mmap && a[3] & MAP_SHARED &&
        (is_refused("rings", (int)a[4], ENODEV) || is_refused("mappings", (int)a[4], ENODEV)))
        return -1;
#ifdef SYS_close_range
    if (sysno == SYS_close_range && is_listed("close_range")) {
        errno = ENOSYS;
        return -1;
    }
#endif
    return NEXT(syscall)(sysno, a[0], a[1], a[2], a[3], a[4], a[5]);
}
