//! `renameat2`. Descriptors and the working directory are kept as paths, which must follow a folder that moves.

use crate::os::{FileRequest, FileType, Renaming, Served};
use crate::{CoreId, Machine};

/// A folder's resolved path, before and after it is renamed.
struct Move {
    old: Vec<u8>,
    new: Vec<u8>,
}

impl Move {
    /// Where a resolved path ends up, if it is the folder or lies within it.
    fn apply(&self, path: &[u8]) -> Option<Vec<u8>> {
        let rest = path.strip_prefix(&self.old[..]).filter(|rest| matches!(rest, [] | [b'/', ..]))?;
        Some([&self.new, rest].concat())
    }
}

impl Machine {
    pub(super) fn rename(&mut self, id: CoreId, from: Vec<u8>, to: Vec<u8>, how: Renaming) -> Served<i64> {
        let mut moves = Vec::from_iter(self.folder_move(id, &from, &to)?);
        if how == Renaming::Exchange {
            moves.extend(self.folder_move(id, &to, &from)?);
        }
        // The paths can only be resolved while the old names stand.
        let mut resolved = Vec::new();
        if !moves.is_empty() {
            for path in Vec::from_iter(self.held_paths().map(|path| path.clone())) {
                resolved.push(self.resolve(id, path)?);
            }
        }
        let result = self.ask_file(id, FileRequest::Rename { from, to, how })?;
        for (path, resolved) in self.held_paths().zip(resolved) {
            // An empty path is the first working directory, which stays so unless it has moved.
            if let Some(resolved) = resolved.filter(|_| result == 0)
                && let Some(now) =
                    moves.iter().find_map(|it| it.apply(&resolved)).or((!path.is_empty()).then_some(resolved))
            {
                *path = now;
            }
        }
        Ok(result)
    }

    fn held_paths(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let process = &mut self.state.process;
        process.files.paths().chain([&mut process.directory])
    }

    /// It is `None` unless `from` is a folder, and `to` has one to be in.
    fn folder_move(&mut self, id: CoreId, from: &[u8], to: &[u8]) -> Served<Option<Move>> {
        let found = self.ask_bytes(id, FileRequest::DescribePath { path: from.to_vec(), follows: false })?;
        if !found.is_ok_and(|(_, kind)| kind.first() == Some(&(FileType::Folder as u8))) {
            return Ok(None);
        }
        Ok(self.resolve_name(id, from)?.zip(self.resolve_name(id, to)?).map(|(old, new)| Move { old, new }))
    }

    /// Resolves all of a path but its last name, since renaming does not follow a link there.
    fn resolve_name(&mut self, id: CoreId, path: &[u8]) -> Served<Option<Vec<u8>>> {
        let end = path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
        let start = path[..end].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let folder = self.resolve(id, path[..start].to_vec())?;
        Ok(folder.map(|folder| [folder.strip_suffix(b"/").unwrap_or(&folder), &path[start..end]].join(&b'/')))
    }

    fn resolve(&mut self, id: CoreId, path: Vec<u8>) -> Served<Option<Vec<u8>>> {
        Ok(self.ask_bytes(id, FileRequest::Resolve(path))?.ok().map(|(_, path)| path.to_vec()))
    }
}
