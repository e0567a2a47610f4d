//! What a client asks about a Linux program: its files, its signals, its list of libraries and its thread-local storage.
//!
//! Each answer is for the process of one core. This module parses no packet.

pub(crate) mod files;
pub(crate) mod signals;

use std::fmt::Write;
use std::sync::Arc;

use kscript_debugger::{Address, CoreId, Debugger, MappedObject};
use kscript_machine::RegionKind;
use kscript_remote::svr4::{Library, Memory};

use crate::registers;

/// Returns the auxiliary vector of a core's process. It is empty unless the program is one for Linux.
pub(crate) fn auxiliary_vector(debugger: &Debugger, core: CoreId) -> &[u8] {
    debugger.machine("an auxiliary vector").map_or(&[], |machine| machine.system().auxiliary_vector(core))
}

/// Tells whether a core runs the program that the client debugs, as against one of its child processes.
pub(crate) fn is_debugged(debugger: &Debugger, core: CoreId) -> bool {
    debugger.machine("a process").is_ok_and(|machine| machine.system().is_first_process(core))
}

pub(crate) fn pid(debugger: &Debugger, core: CoreId) -> u32 {
    debugger.machine("a process").map_or(0, |machine| machine.system().pid_of(core))
}

/// Returns the path of a core's executable. It is absolute, or a client would not fetch the file.
pub(crate) fn executable_path(debugger: &Debugger, core: CoreId) -> Vec<u8> {
    debugger.objects_of(core).first().map(absolute_path).unwrap_or_default()
}

/// Returns the object's path on this host, so that a client can read it directly, or else the guest's path for it.
fn absolute_path(object: &MappedObject) -> Vec<u8> {
    match object.file.host_path().and_then(|path| std::path::absolute(path).ok()) {
        Some(path) => path.into_os_string().into_encoded_bytes(),
        None if object.path.starts_with(b"/") => object.path.to_vec(),
        None => [b"/", &*object.path].concat(),
    }
}

fn with_memory<T>(debugger: &mut Debugger, core: CoreId, work: impl FnOnce(&mut Memory) -> Option<T>) -> Option<T> {
    let word = registers::pointer_size(debugger, core)?;
    let mut read = |address, bytes: &mut [u8]| {
        let found = debugger.read_mapped(core, Address(address), bytes.len() as u64);
        (found.len() == bytes.len()).then(|| bytes.copy_from_slice(&found)).is_some()
    };
    work(&mut Memory { word, read: &mut read })
}

/// Finds the word of a dynamic executable in which the linker puts the address of its `r_debug`.
pub(crate) fn debug_slot(debugger: &mut Debugger, core: CoreId) -> Option<u64> {
    let vector = auxiliary_vector(debugger, core).to_vec();
    let bias = debugger.objects_of(core).first()?.bias;
    with_memory(debugger, core, |memory| memory.debug_slot(&vector, bias))
}

/// Reads the dynamic linker's list, which starts with the executable. It is empty until the linker has made it.
fn link_map(debugger: &mut Debugger, core: CoreId) -> Vec<Library> {
    let rendezvous = debug_slot(debugger, core).and_then(|slot| with_memory(debugger, core, |it| it.rendezvous(slot)));
    rendezvous.map(|rendezvous| rendezvous.libraries).unwrap_or_default()
}

fn object_with_bias(objects: &[MappedObject], bias: u64) -> Option<&MappedObject> {
    objects.iter().find(|object| object.is_mapped && object.bias == bias)
}

/// Returns the bytes of the object that the program, the linker's list or this host calls `path`.
pub(crate) fn file(debugger: &mut Debugger, core: CoreId, path: &[u8]) -> Option<Arc<[u8]>> {
    let objects = debugger.objects_of(core);
    let named = objects.iter().rfind(|object| *object.path == *path || absolute_path(object) == path);
    let listed = || object_with_bias(&objects, link_map(debugger, core).iter().find(|it| it.name == path)?.bias);
    named.or_else(listed).map(|object| object.file.bytes())
}

/// Answers LLDB's `qMemoryRegionInfo` with the mapping, or the gap, from an address on.
pub(crate) fn region_info(debugger: &Debugger, core: CoreId, address: u64) -> Option<String> {
    let regions = debugger.machine("a list of mappings").ok()?.system().regions_of(core);
    let next = regions.get(regions.partition_point(|region| region.end().0 <= address));
    let Some(region) = next.filter(|region| region.start.0 <= address) else {
        return Some(format!("start:{address:x};size:{:x};", next.map_or(u64::MAX, |next| next.start.0) - address));
    };
    let allowed = match region.kind {
        RegionKind::Segment { write, execute } => [true, write, execute],
        RegionKind::Mapping { read, write, execute } => [read, write, execute],
        RegionKind::Local | RegionKind::Stack(_) | RegionKind::Buffer(_) => [true, true, false],
    };
    let permissions: String =
        "rwx".chars().zip(allowed).filter_map(|(letter, is_set)| is_set.then_some(letter)).collect();
    let objects = debugger.objects_of(core);
    let object = objects.iter().find(|object| object.is_mapped && object.span.contains(&address));
    let name = object.map_or(String::new(), |object| format!("name:{};", hex::encode(absolute_path(object))));
    Some(format!("start:{:x};size:{:x};permissions:{permissions};{name}", region.start.0, region.size))
}

/// Makes the document for `qXfer:libraries-svr4:read`. A client that does not fetch files `needs_host_paths`.
pub(crate) fn libraries_xml(debugger: &mut Debugger, core: CoreId, needs_host_paths: bool) -> String {
    let (libraries, objects) = (link_map(debugger, core), debugger.objects_of(core));
    let mut xml = String::from("<library-list-svr4 version=\"1.0\"");
    if let Some(executable) = libraries.first() {
        _ = write!(xml, " main-lm=\"{:#x}\"", executable.link_map);
    }
    xml.push('>');
    for Library { link_map, bias, name, dynamic } in libraries.iter().skip(1).filter(|it| !it.name.is_empty()) {
        // A client would look for a relative path from its own working directory.
        let object = object_with_bias(&objects, *bias).filter(|_| needs_host_paths || !name.starts_with(b"/"));
        let name = escaped(&object.map_or_else(|| name.clone(), absolute_path));
        _ = write!(
            xml,
            r#"<library name="{name}" lm="{link_map:#x}" l_addr="{bias:#x}" l_ld="{dynamic:#x}" lmid="0"/>"#
        );
    }
    xml + "</library-list-svr4>"
}

/// Writes a guest's name as the value of an XML attribute.
fn escaped(name: &[u8]) -> String {
    let escape = |letter: char| match letter {
        '<' | '>' | '&' | '"' | '\'' => format!("&#{};", u32::from(letter)),
        _ if letter.is_control() => "?".to_owned(),
        _ => letter.to_string(),
    };
    String::from_utf8_lossy(name).chars().map(escape).collect()
}

/// Finds a thread-local variable by its offset in the block of the object whose entry in the linker's list is at
/// `entry`. A program that has no such list gives 0 for its executable.
pub(crate) fn thread_local(debugger: &mut Debugger, core: CoreId, entry: u64, offset: u64) -> Option<Address> {
    let objects = debugger.objects_of(core);
    let object = match entry {
        0 => objects.first()?,
        _ => object_with_bias(&objects, link_map(debugger, core).iter().find(|it| it.link_map == entry)?.bias)?,
    };
    debugger.thread_local(core, Address(object.span.start), offset).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_attribute() {
        assert_eq!(escaped(b"/a\"/><\x1b&.so"), "/a&#34;/&#62;&#60;?&#38;.so");
    }
}
