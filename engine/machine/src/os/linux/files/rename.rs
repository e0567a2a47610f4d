//! Renames a file or a folder.
//!
//! Open files and the working directory are remembered by their paths. When a folder moves, each such path that lies
//! within it must follow.

use super::host::ask_host;
use super::stat::Stat;
use crate::os::context::{Context, Served};
use crate::os::host::{FileRequest, Renaming};
use crate::os::linux::result::SysResult;

/// A folder's absolute path, before and after it is renamed.
struct Move {
    old: Vec<u8>,
    new: Vec<u8>,
}

impl Move {
    /// Gives the new form of an absolute path, if it is the folder or lies within it.
    fn apply(&self, path: &[u8]) -> Option<Vec<u8>> {
        let rest = path.strip_prefix(&self.old[..])?;
        matches!(rest, [] | [b'/', ..]).then(|| [&self.new, rest].concat())
    }
}

/// Has the host rename `from` to `to`, and brings the `held_paths` up to date.
pub(super) fn rename(
    cx: &mut Context,
    from: Vec<u8>,
    to: Vec<u8>,
    how: Renaming,
    held_paths: Vec<&mut Vec<u8>>,
) -> SysResult<u64> {
    let mut moves = Vec::from_iter(folder_move(cx, &from, &to)?);
    if how == Renaming::Exchange {
        moves.extend(folder_move(cx, &to, &from)?);
    }
    // The paths can only be made absolute while the old names stand.
    let mut absolute_paths = Vec::new();
    if !moves.is_empty() {
        for path in &held_paths {
            absolute_paths.push(resolve(cx, path)?);
        }
    }
    let result = ask_host(cx, FileRequest::Rename { from, to, how })??.value;
    for (path, absolute) in held_paths.into_iter().zip(absolute_paths) {
        let Some(absolute) = absolute else { continue };
        match moves.iter().find_map(|folder| folder.apply(&absolute)) {
            Some(moved) => *path = moved,
            // An empty path is the first working directory, which stays so unless it has moved.
            None if path.is_empty() => {}
            None => *path = absolute,
        }
    }
    Ok(result)
}

/// Describes the move from one path to another. It gives `None` unless `from` is a folder and the parent of `to`
/// exists.
fn folder_move(cx: &mut Context, from: &[u8], to: &[u8]) -> Served<Option<Move>> {
    let reply = ask_host(cx, FileRequest::DescribePath { path: from.to_vec(), follows: false })?;
    if !reply.is_ok_and(|reply| Stat::of_host_file(&reply).is_folder()) {
        return Ok(None);
    }
    let old = resolve_parent(cx, from)?;
    let new = resolve_parent(cx, to)?;
    Ok(old.zip(new).map(|(old, new)| Move { old, new }))
}

/// Makes a path absolute, but leaves its last name as it is, since renaming does not follow a link there.
fn resolve_parent(cx: &mut Context, path: &[u8]) -> Served<Option<Vec<u8>>> {
    let name_end = path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
    let name_start = path[..name_end].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    let Some(parent) = resolve(cx, &path[..name_start])? else { return Ok(None) };
    let parent = parent.strip_suffix(b"/").unwrap_or(&parent);
    Ok(Some([parent, &path[name_start..name_end]].join(&b'/')))
}

/// Has the host make a path absolute. It gives `None` if the path leads nowhere.
fn resolve(cx: &mut Context, path: &[u8]) -> Served<Option<Vec<u8>>> {
    let reply = ask_host(cx, FileRequest::Resolve(path.to_vec()))?;
    Ok(reply.ok().map(|reply| reply.bytes.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::host::FileType;
    use crate::os::testing::Bench;

    #[test]
    fn only_the_paths_within_a_renamed_folder_follow_it() {
        let mut bench = Bench::new();
        bench.answer(0, &[FileType::Folder as u8]);
        for absolute in ["/top", "/top", "/top/old/file", "/top/older", "/top"] {
            bench.answer(0, absolute.as_bytes());
        }
        bench.answer(0, b"");
        let mut held = ["old/file", "older", ""].map(Vec::from);
        let result =
            rename(&mut bench.context(), b"old/".into(), b"new".into(), Renaming::Replace, held.iter_mut().collect());
        assert_eq!(result, Ok(0));
        assert_eq!(held, ["/top/new/file", "/top/older", ""].map(Vec::from));
    }
}
