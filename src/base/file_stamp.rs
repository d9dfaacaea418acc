//! Noticing that a file has been saved.

use std::{fs, os::unix::fs::MetadataExt, path::Path, time::SystemTime};

/// Differs after nearly every save, however the editor makes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileStamp {
    modified: SystemTime,
    length: u64,
    inode: u64,
}

impl FileStamp {
    /// Nothing if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            modified: metadata.modified().ok()?,
            length: metadata.len(),
            inode: metadata.ino(),
        })
    }
}

pub struct SaveWatch {
    reported: Option<FileStamp>,
    last_seen: Option<FileStamp>,
}

impl SaveWatch {
    /// The stamp must be from before the file was read.
    pub fn since(stamp: Option<FileStamp>) -> Self {
        Self {
            reported: stamp,
            last_seen: stamp,
        }
    }

    /// True once for each save, when two looks in a row agree, since a program may still be writing.
    pub fn is_due(&mut self, stamp: Option<FileStamp>) -> bool {
        let is_steady = std::mem::replace(&mut self.last_seen, stamp) == stamp;
        is_steady && stamp.is_some() && std::mem::replace(&mut self.reported, stamp) != stamp
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_is_reported_once_it_has_ended() {
        let stamp = |length| {
            Some(FileStamp {
                modified: SystemTime::UNIX_EPOCH,
                length,
                inode: 1,
            })
        };
        let mut watch = SaveWatch::since(stamp(1));
        let looks = [stamp(1), None, None, stamp(2), stamp(3), stamp(3), stamp(3)];
        assert_eq!(
            looks.map(|look| watch.is_due(look)),
            [false, false, false, false, false, true, false]
        );
    }
}
