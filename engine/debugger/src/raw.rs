//! Any core's registers and memory as bytes, for a client that has its own idea of them.

use kscript_machine::{Address, CoreId, Register, Status};

use crate::error::refuse;
use crate::{Debugger, Result};

/// The size of the pieces in which memory is mapped.
const PAGE: u64 = 4096;

impl Debugger {
    pub fn status(&self, core: CoreId) -> Status {
        self.target.status(core)
    }

    pub fn raw_register(&mut self, core: CoreId, register: Register) -> Result<Vec<u8>> {
        if let Register::V(number) = register {
            let all = self.target.vectors(core)?;
            return Ok(all.chunks(all.len() / 32).nth(number.into()).unwrap_or_default().to_vec());
        }
        let size = if matches!(register, Register::F(_)) { 8 } else { self.target.xlen().bytes() };
        Ok(self.target.register(core, register)?.to_le_bytes()[..size].to_vec())
    }

    /// The value that it has already changes nothing, and so does not drop the future.
    pub fn set_raw_register(&mut self, core: CoreId, register: Register, bytes: &[u8]) -> Result<()> {
        let old = self.raw_register(core, register)?;
        self.frames.forget_stacks();
        match register {
            _ if old.len() != bytes.len() => refuse!("`{register}` has {} bytes, not {}", old.len(), bytes.len()),
            _ if old == bytes => Ok(()),
            Register::V(number) => self.target.set_vectors(core, number, bytes.to_vec().into()),
            _ => self.target.set_register(
                core,
                register,
                bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
            ),
        }
    }

    /// As many of these bytes as can be read, from the first on.
    pub fn read_mapped(&mut self, core: CoreId, address: Address, count: u64) -> Vec<u8> {
        let (end, mut all) = (address.0.saturating_add(count), Vec::new());
        while let Some(at) = Some(address.0 + all.len() as u64).filter(|&at| at < end) {
            let mut piece = vec![0; (PAGE - at % PAGE).min(end - at) as usize];
            if self.target.read(core, Address(at), &mut piece).is_err() {
                break;
            }
            all.extend(piece);
        }
        all
    }

    /// Whether each core has its own memory there.
    pub fn is_local(&self, address: u64) -> bool {
        self.space_at(Address(address)) == Some("local")
    }
}
