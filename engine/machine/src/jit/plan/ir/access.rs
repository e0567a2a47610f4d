//! The plan of a scalar load or store, and of the TLB lookup that finds its bytes.

/// How many lookups a block can keep for its later accesses, and how many streams a loop can have.
pub const SAVED_LOOKUPS: usize = 8;

/// Accesses that lie further apart than this would too often lie in two pages, and so be declined.
const MAX_SPAN_BYTES: i32 = 128;
const STACK_POINTER: u8 = 2;
const FRAME_POINTER: u8 = 8;

/// A load or a store of `bytes` bytes, at the address in the register `base` plus `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub transfer: Transfer,
    pub base: u8,
    pub offset: i32,
    pub bytes: u8,
    pub lookup: Lookup,
}

/// Which way the data goes, and the register at the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    LoadInteger { rd: u8, is_signed: bool },
    LoadFloat { rd: u8 },
    StoreInteger { rs2: u8 },
    StoreFloat { rs2: u8 },
}

/// How an access finds its bytes on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The access looks a span up in the TLB, and is declined on a miss. The span may also cover later accesses.
    New { span: Span, saved: Option<SavedLookup> },
    /// The access reuses the lookup that an earlier access of the block made for this span.
    Saved { span: Span, slot: usize },
    /// The access belongs to the stream with this number, whose page was looked up before the loop.
    Stream(usize),
    /// The store makes a lookup of its own, which also serves for the unguarded bytes of a page with a watch or code.
    Guarded,
}

/// Where a lookup is kept for later accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedLookup {
    pub slot: usize,
    /// The index in the block of the last instruction that uses the lookup.
    pub last_use: u8,
}

/// The bytes from `start` to `end` past an integer register, all of which one TLB lookup must find in one page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub base: u8,
    pub start: i32,
    pub end: i32,
    /// Whether the page must be writable. A writable page is readable too.
    pub is_written: bool,
}

/// Accesses of a loop that move together, by the same number of bytes in each iteration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    /// The bytes that one iteration accesses, counted from the base's value at the top of the loop.
    pub span: Span,
    pub stride: i32,
}

impl Access {
    /// An access with a TLB lookup of its own.
    pub fn new(transfer: Transfer, base: u8, offset: i32, bytes: u8) -> Self {
        let span = span_of(transfer, base, offset, bytes);
        Self { transfer, base, offset, bytes, lookup: Lookup::New { span, saved: None } }
    }

    /// The bytes that this access itself touches.
    pub fn span(&self) -> Span {
        span_of(self.transfer, self.base, self.offset, self.bytes)
    }
}

fn span_of(transfer: Transfer, base: u8, offset: i32, bytes: u8) -> Span {
    let is_written = matches!(transfer, Transfer::StoreInteger { .. } | Transfer::StoreFloat { .. });
    Span { base, start: offset, end: offset + i32::from(bytes), is_written }
}

impl Span {
    /// Returns this span grown to cover another, unless one lookup for this kind of access cannot serve both.
    pub fn extended_to(self, other: Self) -> Option<Self> {
        let both = Self { start: self.start.min(other.start), end: self.end.max(other.end), ..self };
        let is_allowed = self.is_written || !other.is_written;
        (self.base == other.base && is_allowed && both.end - both.start <= MAX_SPAN_BYTES).then_some(both)
    }

    /// Whether a lookup of this span also serves another.
    pub fn covers(self, other: Self) -> bool {
        self.extended_to(other) == Some(self)
    }

    /// Whether the span is likely to be on the guest's stack, whose page seldom changes. A wrong guess costs only time.
    pub fn is_on_stack(self) -> bool {
        self.base == STACK_POINTER || self.base == FRAME_POINTER && self.start < 0
    }
}
