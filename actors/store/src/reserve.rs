//! The file that holds space on the disk, and gives it up when a write finds the disk full.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{FallocateFlags, fallocate, statvfs},
    io::Errno,
    process::{Resource, getrlimit},
};

const RESERVE_FILE: &str = "reserve";
/// The reserve is an eighth of the disk, up to this size: twice the longest write-ahead log.
const MAX_RESERVE_BYTES: u64 = 128 << 20;
/// Space is given up a little at a time, since whatever filled the disk may take that too.
const MAX_STEP_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Reserve {
    folder: PathBuf,
    /// The file's length while the disk has room.
    pub size: u64,
    /// The process's limit on the size of a file, which bounds the database as a disk would.
    pub max_file_bytes: u64,
}

impl Reserve {
    /// Sizes a folder's reserve, and creates nothing. `None` if the file system does not tell its size.
    pub fn of(folder: &Path) -> Option<Self> {
        let disk = statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
        let max_file_bytes = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let capacity = disk.f_blocks.saturating_mul(disk.f_frsize).min(max_file_bytes);
        Some(Self { folder: folder.into(), size: (capacity / 8).min(MAX_RESERVE_BYTES), max_file_bytes })
    }

    /// The space that is given up first, and that `refill` leaves free.
    pub fn step(&self) -> u64 {
        (self.size / 16).clamp(4096, MAX_STEP_BYTES)
    }

    /// The length to which the write-ahead log is kept, so that the reserve always has room for a checkpoint.
    pub fn max_wal_bytes(&self) -> u64 {
        self.size / 2
    }

    pub fn held(&self) -> u64 {
        self.length_of(RESERVE_FILE)
    }

    /// The length of a file in the data folder, or 0 if there is none.
    pub fn length_of(&self, name: &str) -> u64 {
        self.folder.join(name).metadata().map_or(0, |file| file.len())
    }

    /// The disk's free space, which does not include the reserve.
    pub fn available(&self) -> io::Result<u64> {
        let disk = statvfs(&self.folder)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Gives up to `bytes` back to the disk, but keeps at least `keep`. Returns whether it gave any.
    pub fn release(&self, bytes: u64, keep: u64) -> bool {
        let held = self.held();
        let left = held.saturating_sub(bytes).max(keep);
        // Some file systems reuse the space only after a sync.
        left < held && self.open().and_then(|file| file.set_len(left).and_then(|()| file.sync_all())).is_ok()
    }

    /// Makes sure that there is room for the small files that a boot creates.
    pub fn release_for_boot(&self) {
        if self.available().is_ok_and(|available| available < self.step() / 2) {
            self.release(self.step(), 0);
        }
    }

    /// Takes as much of the reserve as the disk has room for. It also fills any holes that a copy left in the file.
    pub fn refill(&self) -> io::Result<()> {
        let held = self.held();
        let length = (held + self.available()?.saturating_sub(self.step())).min(self.size);
        if length == 0 {
            return Ok(());
        }
        let mut file = self.open()?;
        match fallocate(&file, FallocateFlags::empty(), 0, length) {
            Err(Errno::OPNOTSUPP) => {
                file.seek(SeekFrom::End(0))?;
                io::copy(&mut io::repeat(0).take(length.saturating_sub(held)), &mut file).map(drop)
            }
            allocated => Ok(allocated?),
        }
    }

    fn open(&self) -> io::Result<File> {
        OpenOptions::new().create(true).write(true).truncate(false).mode(0o600).open(self.folder.join(RESERVE_FILE))
    }
}
