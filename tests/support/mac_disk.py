"""A stand-in for a Mac's disk: a name keeps its spelling, and is found in any case or Unicode form.

As a program, this serves one folder at a mount point, through FUSE. It runs in fusepy's own venv.
"""

import errno
import os
import sys
import unicodedata

import fuse

_STATUS = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size", "st_blocks")
_SPACE = ("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree", "f_namemax")


def key(name):
    return unicodedata.normalize("NFD", name).casefold()


def asked_by_git():
    _, _, pid = fuse.fuse_get_context()
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("git")
    except OSError:
        return False


class MacDisk(fuse.Operations):
    """Works in the current folder. Only the calls that git and wtsafe need are here."""

    use_ns = True
    # Without these, the kernel answers "not supported" itself.
    getxattr = listxattr = setxattr = removexattr = None

    def stored(self, path):
        """Where `path` is, or would be made."""
        if os.path.lexists(f".{path}"):
            return f".{path}"
        parent, name = os.path.split(path)
        folder = self.stored(parent)
        spellings = {key(each): each for each in os.listdir(folder)}
        return os.path.join(folder, spellings.get(key(name), name))

    def getattr(self, path, fh=None):
        status = os.lstat(self.stored(path)) if fh is None else os.fstat(fh)
        answer = {field: getattr(status, field) for field in _STATUS}
        for field in ("st_atime", "st_mtime", "st_ctime"):
            answer[field] = getattr(status, f"{field}_ns")
        return answer

    def readdir(self, path, fh):
        names = os.listdir(self.stored(path))
        # A Mac's git composes the names that it reads. Linux's can't, so that is done for it.
        if asked_by_git():
            names = [unicodedata.normalize("NFC", name) for name in names]
        return [".", "..", *names]

    def rename(self, old, new):
        source, target = self.stored(old), self.stored(new)
        os.rename(source, target)
        # The new spelling wins, also over a file that is replaced.
        os.rename(target, os.path.join(os.path.dirname(target), os.path.basename(new)))

    def access(self, path, amode):
        if not os.access(self.stored(path), amode):
            raise OSError(errno.EACCES, path)

    def statfs(self, path):
        space = os.statvfs(".")
        return {field: getattr(space, field) for field in _SPACE}

    def utimens(self, path, times=None):
        if times is None:
            os.utime(self.stored(path), follow_symlinks=False)
        else:
            os.utime(self.stored(path), ns=times, follow_symlinks=False)

    def create(self, path, mode, fi=None):
        return os.open(self.stored(path), os.O_CREAT | os.O_RDWR, mode)

    def open(self, path, flags):
        return os.open(self.stored(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def truncate(self, path, length, fh=None):
        os.truncate(self.stored(path) if fh is None else fh, length)

    def release(self, path, fh):
        os.close(fh)

    def link(self, target, source):
        os.link(self.stored(source), self.stored(target), follow_symlinks=False)

    def symlink(self, target, source):
        os.symlink(source, self.stored(target))

    def readlink(self, path):
        return os.readlink(self.stored(path))

    def mkdir(self, path, mode):
        os.mkdir(self.stored(path), mode)

    def rmdir(self, path):
        os.rmdir(self.stored(path))

    def unlink(self, path):
        os.unlink(self.stored(path))

    def chmod(self, path, mode):
        os.chmod(self.stored(path), mode)


if __name__ == "__main__":
    storage, mount_point = sys.argv[1:]
    os.chdir(storage)
    os.umask(0)  # the kernel has applied the caller's
    # The kernel takes two spellings for two files, so it must remember nothing about either.
    no_cache = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    fuse.FUSE(MacDisk(), mount_point, foreground=True, nothreads=True, use_ino=True, **no_cache)
