//! Tests of the host's side as the machine sees it, through requests alone.

use std::fs;
use std::os::unix::fs::symlink;

use kscript_machine::errno::{EBUSY, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, ENOTEMPTY};
use kscript_machine::file::{FileType, FolderEntry, IN_KERNEL, Opening, Status, Target};
use kscript_machine::{Time, open};

use super::*;

/// A folder that holds `file` and `folder`, mounted at `/top/data`. The folder `folder` is also at `/top/data/a/b`.
struct Mounted {
    host: Host,
    root: tempfile::TempDir,
    time: u64,
}

fn at(time: u64) -> Position {
    let mut position = Position::default();
    position.time = Time(time);
    position
}

fn path(text: &str) -> Target {
    Target::Path { path: text.into(), follows: true }
}

impl Mounted {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("file"), "old").unwrap();
        fs::create_dir(root.path().join("folder")).unwrap();
        let mounts =
            [("/top/data".into(), root.path().into()), ("/top/data/a/x/../b".into(), root.path().join("folder"))];
        let options = HostOptions { sysroot: Some(root.path().join("absent")), is_whole_host: false };
        Self { host: Host::new(Setting { mounts: &mounts, options, ..Setting::default() }).unwrap(), root, time: 0 }
    }

    fn ask(&mut self, request: FileRequest) -> Answer {
        self.time += 1;
        match self.host.respond(&request, at(self.time), &Interrupt::default()).unwrap() {
            Response::Answer(answer) => answer,
            other => panic!("{other:?}"),
        }
    }

    fn open(&mut self, text: &str, flags: u32) -> std::result::Result<u64, i64> {
        match self.ask(FileRequest::Open { target: path(text), flags, permissions: 0o644 }).value.unwrap() {
            error @ ..0 => Err(-error),
            value => Ok(Opening::decode(value as u64).handle),
        }
    }

    fn describe(&mut self, text: &str) -> Option<(Status, String)> {
        let answer = self.ask(FileRequest::Describe(path(text)));
        Status::decode(&answer.bytes).map(|(status, path)| (status, String::from_utf8_lossy(path).into()))
    }

    fn list(&mut self, text: &str) -> Vec<(String, FileType)> {
        let entries = FolderEntry::decode(&self.ask(FileRequest::List(text.into())).bytes);
        entries.into_iter().map(|entry| (String::from_utf8(entry.name).unwrap(), entry.file_type)).collect()
    }
}

#[test]
fn with_copy_on_write_a_change_spares_the_host_and_can_be_undone() {
    let mut mounted = Mounted::new();
    let handle = mounted.open("/top/data/file", open::READ_WRITE).unwrap();
    mounted.host.copy_on_write();
    mounted.ask(FileRequest::Write { handle, offset: None, bytes: b"er".into() });
    assert_eq!(mounted.host.read_file("/top/data/file").unwrap(), b"older");
    assert_eq!(fs::read(mounted.root.path().join("file")).unwrap(), b"old");
    mounted.host.go_back(at(2));
    assert_eq!(mounted.host.read_file("/top/data/file").unwrap(), b"old");
}

#[test]
fn only_the_first_file_that_a_mount_would_have_given_is_warned_of() {
    let (mut mounted, other) = (Mounted::new(), tempfile::NamedTempFile::new().unwrap());
    let unmounted = other.path().to_str().unwrap();
    let warnings = ["/top/data/absent", "/etc/passwd", "/nowhere", unmounted, unmounted].map(|text| {
        assert_eq!(mounted.open(text, open::READ_ONLY), Err(ENOENT), "{text}");
        mounted.host.take_warning()
    });
    let expected = format!("the program tried to open `{unmounted}`, which is in none of its mounts");
    assert_eq!(warnings, [None, None, None, Some(expected), None]);
}

#[test]
fn opening_and_removing_fail_as_linux_documents() {
    let mut mounted = Mounted::new();
    for (text, flags, errno) in [
        ("file/", open::READ_ONLY, ENOTDIR),
        ("file", open::DIRECTORY, ENOTDIR),
        ("file", open::CREATE | open::EXCLUSIVE, EEXIST),
        ("folder", open::WRITE_ONLY, EISDIR),
        ("new/", open::CREATE, EISDIR),
    ] {
        assert_eq!(mounted.open(&format!("/top/data/{text}"), flags), Err(errno), "{text}");
    }
    for (text, errno) in [("", EBUSY), ("/data", EBUSY), ("/data/folder/.", EINVAL), ("/data/folder/..", ENOTEMPTY)] {
        let removal = FileRequest::Remove { path: format!("/top{text}").into(), is_folder: true };
        assert_eq!(mounted.ask(removal).value, Some(-errno), "{text}");
    }
}

#[test]
fn the_innermost_mount_holds_a_path_and_the_folders_on_the_way_to_it_exist() {
    let mut mounted = Mounted::new();
    let inodes = ["/top/data/folder", "/top", "/top/data/a", "/top/data/a/b"]
        .map(|text| mounted.describe(text).unwrap().0.inode);
    assert_eq!(inodes, [2, 3, 4, 2]);
    assert_eq!(mounted.describe("/top/database"), None);
    let names = [".", "..", "a", "file", "folder"];
    let types = names.map(|name| (name.into(), if name == "file" { FileType::File } else { FileType::Folder }));
    assert_eq!(mounted.list("/top/data"), types);
}

#[test]
fn a_link_is_followed_within_the_programs_own_view() {
    let mut mounted = Mounted::new();
    let on_host = mounted.root.path().join("file");
    let links = [
        ("up", "../data/file"),
        ("absolute", "/top/data/file"),
        ("hosts", on_host.to_str().unwrap()),
        ("loop", "loop"),
        ("kernels", "/proc/self"),
    ];
    for (name, target) in links {
        symlink(target, mounted.root.path().join(name)).unwrap();
    }
    for name in ["up", "absolute"] {
        assert_eq!(mounted.describe(&format!("/top/data/{name}")).unwrap().1, "/top/data/file");
    }
    assert_eq!(["hosts", "loop"].map(|name| mounted.open(&format!("/top/data/{name}"), 0)), [Err(ENOENT), Err(ELOOP)]);
    let answer = mounted.ask(FileRequest::Describe(path("/top/data/kernels/fd/")));
    assert_eq!((answer.value, &answer.bytes[..]), (Some(-IN_KERNEL), &b"/proc/self/fd/"[..]));
}

#[test]
fn a_mapped_file_keeps_the_bytes_that_it_had_when_the_program_overwrites_it() {
    let mut mounted = Mounted::new();
    fs::write(mounted.root.path().join("file"), vec![1; 1 << 20]).unwrap();
    let handle = mounted.open("/top/data/file", open::READ_WRITE).unwrap();
    let old = mounted.ask(FileRequest::Map(handle)).file.unwrap();
    mounted.ask(FileRequest::Write { handle, offset: Some(500_000), bytes: vec![2] });
    let new = mounted.ask(FileRequest::Map(handle)).file.unwrap();
    mounted.open("/top/data/file", open::WRITE_ONLY | open::TRUNCATE).unwrap();
    assert_eq!([old, new].map(|contents| (contents.bytes()[500_000], contents.bytes()[900_000])), [(1, 1), (2, 1)]);
}
