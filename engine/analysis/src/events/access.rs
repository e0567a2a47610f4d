//! Describes one access to memory for the checks, whoever makes it. It must not know any check.

use std::ops::Range;

use kscript_machine::Access;

use crate::calls::Frame;
use crate::report::Style;

/// An access to adjacent bytes, by an instruction, a transfer or a system call.
pub struct MemoryAccess {
    pub access: Access,
    pub bytes: Range<u64>,
    pub style: Style,
    pub shape: Shape,
}

/// An access by an instruction that is aligned and allowed, lies within one page and moves no tainted value. No atomic
/// has accessed its bytes.
pub struct PlainAccess {
    pub pc: u64,
    pub access: Access,
    pub address: u64,
    pub size: usize,
    /// It is made this many times, each `stride` bytes after the last. All of them lie in one page.
    pub count: usize,
    pub stride: usize,
    /// Whether it is a scalar access, and not to one of the running function's own temporaries.
    pub is_variable: bool,
    /// Whether its bytes are all read-only.
    pub is_constant: bool,
}

/// What an access consists of.
#[derive(Clone, Copy)]
pub enum Shape {
    /// The access is that of an ordinary scalar load or store.
    Scalar {
        is_aligned: bool,
        /// Whether the access is to one of the running function's own temporaries.
        is_stack_temporary: bool,
        /// Whether the load reads a whole aligned word, as code that goes through text does. Such a load cannot fault
        /// if one of its bytes does not, so it may reach past the end of its object.
        may_overhang: bool,
    },
    /// The access is to adjacent lanes of a vector.
    Lanes { element_bytes: u64 },
    /// The machine makes the access for a call.
    Service,
    /// The access is any other run of bytes.
    Bytes,
}

impl MemoryAccess {
    /// Describes an access that is made in `frame`. In a library, that may give it another style than its own.
    #[inline(always)]
    pub fn new(frame: &Frame, access: Access, bytes: Range<u64>, style: Style, shape: Shape) -> Self {
        let reads_printed_text = frame.is_printing && frame.string_depth > 0 && access == Access::Read;
        let style = match style {
            Style::Transfer { .. } | Style::Free => style,
            Style::Atomic if frame.atomic_size != 0 => style,
            _ if reads_printed_text => Style::Bulk,
            _ if !frame.acts_for_user => Style::Hidden,
            Style::Word | Style::Flag if !frame.is_user_code => Style::Bulk,
            _ => style,
        };
        Self { access, bytes, style, shape }
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn style_of_word(frame: Frame, access: Access) -> Style {
        MemoryAccess::new(&frame, access, 0..4, Style::Word, Shape::Bytes).style
    }

    #[test]
    fn a_librarys_word_is_bulk_for_the_user_and_hidden_otherwise() {
        let memcpy = Frame { acts_for_user: true, ..Frame::default() };
        assert_eq!(style_of_word(Frame { is_user_code: true, ..memcpy }, Access::Write), Style::Word);
        assert_eq!(style_of_word(memcpy, Access::Write), Style::Bulk);
        assert_eq!(style_of_word(Frame::default(), Access::Write), Style::Hidden);
    }

    #[test]
    fn printf_reads_the_users_text_but_writes_its_own_buffer() {
        let copy_in_printf = Frame { is_printing: true, string_depth: 1, ..Frame::default() };
        assert_eq!(style_of_word(copy_in_printf, Access::Read), Style::Bulk);
        assert_eq!(style_of_word(copy_in_printf, Access::Write), Style::Hidden);
    }
}
