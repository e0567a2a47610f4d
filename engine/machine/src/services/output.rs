//! What the guest has printed and dumped. The guest cannot read it back, so it is no part of the state.

use std::sync::Arc;

use crate::{CoreId, Fault, Time};

/// For all that is held at one time. Output that a front end has taken no longer counts.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dump {
    pub label: String,
    pub core: CoreId,
    pub time: Time,
    /// As scripts name it, such as `f32`.
    pub dtype: &'static str,
    pub bytes: Arc<Vec<u8>>,
}

impl Dump {
    fn cost(&self) -> u64 {
        (size_of::<Self>() + self.label.len() + self.bytes.len()) as u64
    }
}

#[derive(Default, Debug, PartialEq, Eq)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    dumps: Vec<Dump>,
    dumped_bytes: u64,
}

impl Output {
    pub fn dumps(&self) -> &[Dump] {
        &self.dumps
    }

    pub(super) fn check_room(&self, more: u64) -> Result<(), Fault> {
        let held = (self.stdout.len() + self.stderr.len()) as u64 + self.dumped_bytes;
        if held.saturating_add(more) <= MAX_BYTES {
            Ok(())
        } else {
            Err(Fault::Limit { what: "bytes of guest output", limit: MAX_BYTES })
        }
    }

    pub(super) fn print(&mut self, to_stderr: bool, bytes: &[u8]) -> Result<(), Fault> {
        self.check_room(bytes.len() as u64)?;
        if to_stderr { &mut self.stderr } else { &mut self.stdout }.extend_from_slice(bytes);
        Ok(())
    }

    pub(super) fn dump(&mut self, dump: Dump) -> Result<(), Fault> {
        self.check_room(dump.cost())?;
        self.dumped_bytes += dump.cost();
        self.dumps.push(dump);
        Ok(())
    }

    pub(crate) fn mark(&self) -> [usize; 3] {
        [self.stdout.len(), self.stderr.len(), self.dumps.len()]
    }

    pub(crate) fn truncate(&mut self, [stdout, stderr, dumps]: [usize; 3]) {
        self.stdout.truncate(stdout);
        self.stderr.truncate(stderr);
        self.dumps.truncate(dumps);
        self.dumped_bytes = self.dumps.iter().map(Dump::cost).sum();
    }
}
