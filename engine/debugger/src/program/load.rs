//! Gets a program's ELF from the host: reads it, or has it built from source. It also finds the ELF's dynamic
//! loader, and knows no symbol.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::text::printable;
use kscript_machine::Image;
use kscript_sdk::{Build, is_source};

use crate::error::{Error, Result, refuse};
use crate::host::{HostOptions, read_loader, sysroot_text};

const MAX_FILE_SIZE: u64 = 2 << 30;

fn unusable<T>(path: &Path, why: &'static str) -> Result<T> {
    Err(Error::Files { path: path.to_owned(), why })
}

/// Opens a regular file of a bounded size, so that a device or a pipe cannot make a read hang or exhaust memory. It
/// also returns the size.
fn open_file(path: &Path) -> Result<(File, usize)> {
    let metadata = std::fs::metadata(path).map_err(failure(path))?;
    if metadata.is_dir() {
        unusable(path, "it is a folder")
    } else if !metadata.is_file() {
        unusable(path, "it is not a regular file")
    } else if metadata.len() > MAX_FILE_SIZE {
        unusable(path, "it is larger than the limit of 2 GiB")
    } else {
        Ok((File::open(path).map_err(failure(path))?, metadata.len() as usize))
    }
}

fn failure(path: &Path) -> impl Fn(std::io::Error) -> Error {
    |cause| Error::Read { path: path.to_owned(), cause }
}

/// Reads a regular file of a bounded size.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let (file, size) = open_file(path)?;
    let mut bytes = Vec::with_capacity(size);
    file.take(MAX_FILE_SIZE).read_to_end(&mut bytes).map_err(failure(path))?;
    Ok(bytes)
}

/// Reads an ELF straight into the form in which it is kept, since a second copy of a large one would delay its start.
fn read_elf(path: &Path) -> Result<Arc<[u8]>> {
    let (mut file, size) = open_file(path)?;
    let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, size).collect();
    file.read_exact(Arc::make_mut(&mut bytes)).map_err(failure(path))?;
    Ok(bytes)
}

/// Returns the ELF's bytes and the compiler's warnings. `files` is one ELF, or sources to build with `flags`.
pub(crate) fn obtain_elf(files: &[PathBuf], flags: &[OsString]) -> Result<(Arc<[u8]>, String)> {
    if files.is_empty() {
        return refuse!("there is no file to load");
    }
    let Some(binary) = files.iter().find(|file| !is_source(file)) else {
        let built = kscript_sdk::compile_cached(&Build { sources: files.to_vec(), flags: flags.to_vec() })?;
        return Ok((built.elf.into(), built.warnings));
    };
    if files.len() > 1 {
        unusable(binary, "several files must all be C, C++ or assembly source")
    } else if !flags.is_empty() {
        unusable(binary, "`flags` are for the compiler, but this is not a source file")
    } else {
        Ok((read_elf(binary)?, String::new()))
    }
}

/// Makes an image ready to run on the simulator. It is told its path, and is given the dynamic loader that it names,
/// which is looked for only where the program itself may look.
pub(crate) fn prepare_image(
    image: &mut Image,
    path: &Path,
    host: &HostOptions,
    mounts: &[(PathBuf, PathBuf)],
) -> Result<()> {
    let host_path = path.canonicalize().ok().filter(|_| !is_source(path));
    image.set_path(path.as_os_str().as_encoded_bytes(), host_path);
    if host.is_whole_host {
        image.treat_as_linux();
    }
    if !image.has_c_library() {
        return Ok(());
    }
    let place = sysroot_text(host);
    image.set_search_place(&place);
    let Some(loader) = image.loader_path().map(<[u8]>::to_vec) else { return Ok(()) };
    let file = read_loader(host, mounts, &loader).map_err(|error| Error::Loader(error.to_string()))?;
    image.set_loader(file.into()).map_err(|cause| {
        let loader = String::from_utf8_lossy(&loader);
        Error::Loader(format!("cannot use the program's loader `{}`: {cause} ({place})", printable(&loader)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_elf_among_sources_is_the_file_that_is_blamed() {
        let error = obtain_elf(&["a.c".into(), "b.elf".into()], &[]).unwrap_err();
        assert!(matches!(error, Error::Files { path, .. } if path == Path::new("b.elf")));
    }

    #[test]
    fn a_folder_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        assert!(matches!(read_file(folder.path()), Err(Error::Files { why: "it is a folder", .. })));
    }
}
