use std::fs::File;
use std::ops::Range;

/// Asks the file system to set room aside for a range of a file, whose length stays as it is.
///
/// This only makes later writes quicker, so a refusal is no error.
pub fn reserve(file: &File, range: Range<u64>) {
    #[cfg(target_os = "linux")]
    {
        let flags = rustix::fs::FallocateFlags::KEEP_SIZE;
        rustix::fs::fallocate(file, flags, range.start, range.end - range.start).ok();
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, range);
}
