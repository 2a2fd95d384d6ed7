//! The log, the clock and random bytes: the host's in the sandbox, and the machine's in a native test.

use crate::Timestamp;
use std::fmt;

/// Is the body of [`log!`](crate::log).
pub fn log_line(line: fmt::Arguments) {
    system::write(&format!("{line}\n"));
}

/// Fills `bytes` at random. It needs [`Capability::Random`](crate::Capability); without that the job stops.
pub fn fill_random(bytes: &mut [u8]) {
    system::random(bytes);
}

impl Timestamp {
    /// Returns the time in UTC. It needs [`Capability::Clock`](crate::Capability); without that the job stops.
    pub fn now() -> Timestamp {
        Timestamp::from_nanos(system::nanos())
    }
}

#[cfg(target_arch = "wasm32")]
mod system {
    const STDERR: u32 = 2;
    const REALTIME: u32 = 0;
    /// The host refuses a request for more.
    const MAX_RANDOM_BYTES: usize = 1 << 20;

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn fd_write(fd: u32, parts: &[usize; 2], count: usize, written: &mut usize) -> u32;
        fn clock_time_get(clock: u32, precision: u64, nanos: &mut i64) -> u32;
        fn random_get(bytes: *mut u8, len: usize) -> u32;
    }

    pub fn write(text: &str) {
        // SAFETY: the one part is `text`. A short write happens only far beyond the log's limit.
        unsafe { fd_write(STDERR, &[text.as_ptr() as usize, text.len()], 1, &mut 0) };
    }

    pub fn nanos() -> i64 {
        let mut nanos = 0;
        // SAFETY: the host writes only to `nanos`.
        unsafe { clock_time_get(REALTIME, 1, &mut nanos) };
        nanos
    }

    pub fn random(bytes: &mut [u8]) {
        for part in bytes.chunks_mut(MAX_RANDOM_BYTES) {
            // SAFETY: the host writes only to `part`.
            let errno = unsafe { random_get(part.as_mut_ptr(), part.len()) };
            assert_eq!(errno, 0, "the host gave no random bytes");
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod system {
    use std::hash::{BuildHasher, RandomState};
    use std::time::UNIX_EPOCH;

    pub fn write(text: &str) {
        eprint!("{text}");
    }

    pub fn nanos() -> i64 {
        UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64)
    }

    pub fn random(bytes: &mut [u8]) {
        let keys = RandomState::new();
        for (i, byte) in bytes.iter_mut().enumerate() {
            *byte = keys.hash_one(i) as u8;
        }
    }
}
