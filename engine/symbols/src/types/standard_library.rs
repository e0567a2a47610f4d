//! Recognises the classes of libstdc++ and libc++ by their names. It does not look at their members.

use super::model::Type;
use crate::base::spelling::{scopes, without_arguments};
use crate::dwarf::entry::Die;
use crate::dwarf::names::qualified::Names;
use crate::dwarf::units::Units;
use crate::elf::xlen::Xlen;

/// Identifies one of the standard library's class templates.
pub(crate) struct StandardClass {
    /// The innermost namespace tells the libraries apart: libc++ has `__1`, and libstdc++ has `std` or `__cxx11`.
    pub namespace: String,
    pub template: String,
}

impl StandardClass {
    /// Returns the size of a `std::string`, which clang often only declares. Any other class gives `None`.
    pub fn string_size(&self, xlen: Xlen) -> Option<u64> {
        match (&*self.namespace, &*self.template) {
            // libstdc++ has a pointer, a length, and 16 bytes for a short string.
            ("__cxx11", "basic_string") => Some(2 * xlen.bytes() + 16),
            ("__1", "basic_string") => Some(3 * xlen.bytes()),
            _ => None,
        }
    }
}

/// Identifies a record of the standard library. Strings of wide characters are left out, since they are not shown as
/// text.
pub(crate) fn standard_class(units: &Units, names: &Names, record: Die) -> Option<StandardClass> {
    let name = names.qualified(record);
    let is_wide_string = name.starts_with("std::basic_string<") && !is_string_name(&name);
    if !name.starts_with("std::") || is_wide_string {
        return None;
    }
    Some(StandardClass {
        namespace: units.name(names.parent(record)?)?,
        template: without_arguments(&units.name(record)?).to_owned(),
    })
}

fn is_string_name(name: &str) -> bool {
    name.starts_with("std::basic_string<char,") || name.starts_with("std::basic_string_view<char,")
}

/// Tells whether a type is `std::string` or `std::string_view`.
pub(crate) fn is_string(ty: &Type) -> bool {
    ty.record.is_some() && is_string_name(&ty.plain)
}

pub(crate) fn is_smart_pointer(ty: &Type) -> bool {
    ty.plain.starts_with("std::unique_ptr<") || ty.plain.starts_with("std::shared_ptr<")
}

/// Tells whether a type is one of the atomic types of C++ or Rust.
pub(crate) fn is_atomic(ty: &Type) -> bool {
    match scopes(&ty.plain)[..] {
        // A C++ library may put an inline namespace after `std`.
        ["std", .., "atomic" | "atomic_flag"] => true,
        ["core", "sync", "atomic", name] => name.starts_with("Atomic"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::model::Kind;

    #[test]
    fn only_the_standard_atomics_count() {
        let is_atomic = |name| is_atomic(&Type::new(name, Kind::Incomplete));
        assert!(is_atomic("std::atomic<int>") && is_atomic("std::__2::atomic_flag"));
        assert!(is_atomic("core::sync::atomic::AtomicU32"));
        assert!(!is_atomic("mine::atomic<int>") && !is_atomic("std::vector<std::atomic<int> >"));
    }
}
