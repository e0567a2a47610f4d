//! Takes over the descriptors that kscript itself inherited, such as its standard streams and a make jobserver's pipe.
//!
//! Rust opens every file with `O_CLOEXEC`, and a descriptor that survived `execve` cannot have that flag. So the flag
//! tells the descriptors that nothing in this process owns from those that something does.
#![allow(unsafe_code)]

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::{FdFlags, fcntl_getfd};

const STDERR: RawFd = 2;

/// One of the descriptors that this process inherited. It stays open for as long as the process lives.
pub(in crate::host) struct Inherited(RawFd);

impl Inherited {
    /// Lists the inherited descriptors in order, each with a duplicate of it.
    pub fn all() -> Vec<(Self, File)> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        // The listing stays open to the end, since its own descriptor is among those that it names.
        let mut listing = rustix::fs::open("/dev/fd", flags, Mode::empty()).and_then(Dir::new).ok();
        let names = listing.iter_mut().flatten().map_while(Result::ok);
        let mut numbers: Vec<RawFd> = names.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok()).collect();
        numbers.extend(0..=STDERR);
        numbers.sort_unstable();
        numbers.dedup();
        // All are picked out before any is duplicated, so that no duplicate is taken for one of them.
        numbers
            .retain(|&number| fcntl_getfd(Self(number).borrow()).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC)));
        let duplicate = |inherited: Self| inherited.borrow().try_clone_to_owned().ok().map(|fd| (inherited, fd.into()));
        numbers.into_iter().map(Self).filter_map(duplicate).collect()
    }

    pub fn number(&self) -> u32 {
        self.0 as u32
    }

    fn borrow(&self) -> BorrowedFd<'_> {
        // SAFETY: Nothing closes an inherited descriptor. Any other is borrowed only to read its flags, which changes
        // nothing, and which merely fails if another thread has closed it meanwhile.
        unsafe { BorrowedFd::borrow_raw(self.0) }
    }

    /// Lets go of the file, so that a program at the other end of a pipe sees it closed. Standard error is kept for
    /// kscript's own messages.
    pub fn release(self) {
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null")
            && self.0 != STDERR
        {
            // SAFETY: The descriptor is open and has no other owner. It is pointed at another file, and never closed.
            let mut own = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(self.0) });
            _ = rustix::io::dup2(null, &mut own);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::IntoRawFd;

    use super::*;

    #[test]
    fn only_a_descriptor_without_close_on_exec_is_inherited_and_releasing_it_ends_its_pipe() {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let number = rustix::io::dup(&writer).unwrap().into_raw_fd();
        let own = std::os::fd::AsRawFd::as_raw_fd(&writer);
        let mut all = Inherited::all();
        assert!(all.iter().all(|(inherited, _)| inherited.0 != own));
        let (inherited, mut copy) = all.extract_if(.., |(inherited, _)| inherited.0 == number).next().unwrap();
        copy.write_all(b"token").unwrap();
        drop((writer, copy));
        inherited.release();
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(text, "token");
    }
}
