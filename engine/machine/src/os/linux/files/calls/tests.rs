//! Tests of what the calls do between attempts, and of their layouts. The differential test against QEMU has the rest.

use super::status::{write_stat, write_statx};
use super::transfer::{Buffer, Copying, End, Manner};
use super::{extent, names, opening, transfer};
use crate::base::ProcessId;
use crate::os::host::errno::{EAGAIN, EINVAL, EPIPE, ESPIPE};
use crate::os::host::file::{FileType, FolderEntry, Status, Timestamp};
use crate::os::host::{Event, FileRequest, Request, open};
use crate::os::linux::files::Files;
use crate::os::linux::files::state::{FileKind, HostFile};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::testing::{Bench, DATA};
use crate::os::{Unserved, Wait};

fn asking(request: FileRequest) -> SysResult<u64> {
    Err(Unserved::Request(Request::File(request)).into())
}

fn open_on_host(files: &mut Files, bench: &mut Bench, file_type: FileType) -> u64 {
    let file = HostFile::new(7, 2, file_type, [].into(), true);
    files.add(&bench.context(), FileKind::Host(file), open::READ_WRITE).unwrap()
}

fn bytes(size: u64) -> [Buffer; 1] {
    [Buffer { address: DATA, size }]
}

#[test]
fn a_read_that_waits_for_the_host_changes_nothing_until_it_is_answered() {
    let (mut bench, mut files) = (Bench::new(), Files::new(1));
    let fd = open_on_host(&mut files, &mut bench, FileType::File);
    let buffers = [Buffer { address: DATA, size: 2 }, Buffer { address: DATA + 8, size: 4 }];
    for _ in 0..2 {
        let result = transfer::read(&mut files, &mut bench.context(), fd, &buffers, Manner::default());
        assert_eq!(result, asking(FileRequest::Read { handle: 7, offset: Some(0), size: 6 }));
    }
    bench.answer(0, b"abc");
    let mut cx = bench.context();
    assert_eq!(transfer::read(&mut files, &mut cx, fd, &buffers, Manner::default()), Ok(3));
    assert_eq!([DATA, DATA + 8].map(|address| cx.read_name(address).unwrap()), ["ab", "c"]);
    assert_eq!(extent::seek(&mut files, &mut cx, fd, 0, extent::SEEK_CUR), Ok(3));
    assert_eq!(extent::seek(&mut files, &mut cx, fd, -4, extent::SEEK_CUR), fail(EINVAL));
}

#[test]
fn the_hosts_file_is_closed_with_its_last_descriptor_in_any_process() {
    let (mut bench, mut files) = (Bench::new(), Files::new(1));
    let fd = open_on_host(&mut files, &mut bench, FileType::File);
    files.fork(ProcessId(0), ProcessId(1));
    assert_eq!(files.close(&mut bench.context(), fd), Ok(0));
    assert!(bench.outbox.events().is_empty());
    files.exit(&mut bench.context(), ProcessId(1));
    assert!(matches!(bench.outbox.next_event(), Some(Event::Request(_, Request::File(FileRequest::Close(7))))));
}

#[test]
fn a_write_that_the_host_has_carried_out_in_full_needs_no_answer() {
    let (mut bench, mut files) = (Bench::new(), Files::new(1));
    let fd = open_on_host(&mut files, &mut bench, FileType::Fifo);
    let mut write =
        |bench: &mut Bench| transfer::write(&mut files, &mut bench.context(), fd, &bytes(2), Manner::default());
    assert_eq!(write(&mut bench), asking(FileRequest::Send { handle: 7, bytes: vec![0; 2], waits: true }));
    bench.outbox.output_mut().confirm_sent();
    assert_eq!(write(&mut bench), Ok(2));
    bench.answer(-EPIPE, b"");
    assert_eq!(write(&mut bench), fail(EPIPE));
}

#[test]
fn a_copy_that_waits_for_the_host_draws_no_random_bytes() {
    let (mut bench, mut files) = (Bench::new(), Files::new(1));
    let to = open_on_host(&mut files, &mut bench, FileType::File);
    let from = opening::open_path(&mut files, &mut bench.context(), b"/dev/urandom", open::READ_ONLY, 0).unwrap();
    let [from, to] = [from, to].map(|fd| End { fd, offset_address: 0 });
    for _ in 0..2 {
        // These are the first bytes of SplitMix64 from the seed 0.
        let write = FileRequest::Write { handle: 7, offset: Some(0), bytes: vec![0xe2, 0x6e] };
        assert_eq!(transfer::copy(&mut files, &mut bench.context(), Copying::Send, from, to, 2), asking(write));
    }
}

#[test]
fn a_short_write_to_a_pipe_is_whole_and_a_long_one_blocks_after_what_fits() {
    let (mut bench, mut files) = (Bench::new(), Files::new(1));
    let mut cx = bench.context();
    opening::pipe(&mut files, &mut cx, DATA, 0).unwrap();
    let mut write = |buffers: &[Buffer], never_waits| {
        transfer::write(&mut files, &mut cx, 4, buffers, Manner { never_waits, ..Manner::default() })
    };
    assert_eq!(write(&bytes(4000).repeat(16), false), Ok(64_000));
    assert_eq!(write(&bytes(4000), true), fail(EAGAIN));
    let blocked = write(&bytes(4000).repeat(2), false);
    assert!(matches!(blocked, Err(Failure::Unserved(Unserved::Blocked(Wait { progress: 1536, .. })))), "{blocked:?}");
}

#[test]
fn a_descriptor_can_be_redirected_to_another_stream() {
    let (mut bench, mut files) = (Bench::new(), Files::new(1));
    let mut cx = bench.context();
    assert_eq!(opening::duplicate_to(&mut files, &mut cx, 2, 1, 0), Ok(1));
    assert_eq!(transfer::write(&mut files, &mut cx, 1, &bytes(1), Manner::default()), Ok(1));
    assert_eq!(extent::seek(&mut files, &mut cx, 1, 0, extent::SEEK_SET), fail(ESPIPE));
    assert_eq!([0, 1].map(|stream| bench.outbox.output().printed(stream).len()), [0, 1]);
}

#[test]
fn only_the_paths_within_a_renamed_folder_follow_it() {
    let moved = ["/top/old/file", "/top/old", "/top/older"]
        .map(|path| names::moved_path(path.as_bytes(), b"/top/old", b"/new"));
    assert_eq!(moved, [Some(b"/new/file"[..].into()), Some(b"/new"[..].into()), None]);
}

#[test]
fn a_listing_goes_on_from_where_the_buffer_was_full() {
    let entries = [(".", FileType::Folder), ("a.txt", FileType::File)].map(|(name, file_type)| FolderEntry {
        name: name.into(),
        file_type,
        inode: 2,
    });
    let (first, position) = names::records(&entries, 0, 40).unwrap();
    assert_eq!((&first[16..], position), (&b"\x18\0\x04.\0\0\0\0"[..], 1));
    let (second, position) = names::records(&entries, position, 40).unwrap();
    assert_eq!((second.len(), &second[18..25], position), (32, &b"\x08a.txt\0"[..], 2));
    assert_eq!(names::records(&entries, position, 40), Ok((Vec::new(), 2)));
    assert_eq!(names::records(&entries, 0, 23), Err(Errno(EINVAL)));
}

#[test]
fn the_mode_the_size_and_the_time_lie_where_linuxs_headers_put_them() {
    let status = Status { modified: Timestamp { seconds: 77, nanoseconds: 0 }, ..Status::plain(0o40755, 513) };
    let mut bench = Bench::new();
    let mut cx = bench.context();
    write_stat(&mut cx, status, DATA).unwrap();
    assert_eq!([16, 48, 64, 88].map(|offset| cx.read_fields(DATA + offset, 2).unwrap()), [[0o40755], [513], [2], [77]]);
    write_statx(&mut cx, status, DATA).unwrap();
    assert_eq!(
        [28, 40, 48, 112].map(|offset| cx.read_fields(DATA + offset, 2).unwrap()),
        [[0o40755], [513], [2], [77]]
    );
}
