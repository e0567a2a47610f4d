//! A path as the program wrote it. This module looks only at its text, and at no file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A guest's path may be any bytes. Unlike a [`Path`]'s components, it keeps a final `/` or `.`, which matter to
/// Linux.
#[derive(Clone, Copy)]
pub(in crate::host) struct GuestPath<'a>(&'a [u8]);

impl<'a> GuestPath<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Returns the last name, without the slashes that may follow it.
    pub fn last_name(self) -> &'a [u8] {
        self.0.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// Tells whether the last name is `.` or `..`.
    pub fn ends_in_dots(self) -> bool {
        matches!(self.last_name(), b"." | b"..")
    }

    pub fn ends_in_slash(self) -> bool {
        self.0.ends_with(b"/")
    }

    /// Tells whether the path can only be a folder's, as `a/` and `a/.` are.
    pub fn must_be_folder(self) -> bool {
        self.ends_in_slash() || self.ends_in_dots()
    }

    pub fn as_path(self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.0))
    }
}
