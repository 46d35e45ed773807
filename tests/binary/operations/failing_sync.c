/* Preloaded into a server: its syncs fail with EIO for as long as the file that SYNC_FAULT names exists. */

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int unless_faulty(long call, int file) {
    if (access(getenv("SYNC_FAULT"), F_OK) == 0) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(call, file);
}

int fsync(int file) { return unless_faulty(SYS_fsync, file); }

int fdatasync(int file) { return unless_faulty(SYS_fdatasync, file); }
