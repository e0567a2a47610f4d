//! A remote target's registers and memory.

use std::sync::Arc;

use kscript_machine::{Address, CoreId, Register, Xlen};

use super::Remote;
use crate::Result;
use crate::error::refuse;
use crate::target::State;

impl Remote {
    pub(super) fn size_of(&self, register: Register) -> Option<usize> {
        self.registers.get(&register).map(|&index| self.stub.registers()[index].bytes)
    }

    fn index(&self, register: Register) -> Result<usize> {
        self.registers
            .get(&register)
            .map_or_else(|| refuse!("the target describes no register `{register}`"), |&index| Ok(index))
    }

    fn bytes(&mut self, core: CoreId, register: Register) -> Result<Vec<u8>> {
        Ok(self.stub.register(self.thread(core)?, self.index(register)?)?)
    }

    /// Writes the register's first bytes.
    fn set_bytes(&mut self, core: CoreId, register: Register, bytes: &[u8]) -> Result<()> {
        let mut whole = self.bytes(core, register)?;
        whole.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        self.vectors = None;
        Ok(self.stub.set_register(self.thread(core)?, self.index(register)?, &whole)?)
    }

    /// Memory is still there when the focused thread is not.
    fn any_thread(&self, core: CoreId) -> Result<kscript_remote::Thread> {
        self.thread(core).or_else(|_| self.thread(self.current))
    }
}

impl State for Remote {
    fn xlen(&self) -> Xlen {
        self.xlen
    }

    fn register(&mut self, core: CoreId, register: Register) -> Result<u64> {
        if let (Register::VLENB, Some(vlenb)) = (register, self.size_of(Register::V(0))) {
            return Ok(vlenb as u64);
        }
        // A narrow float register reads as boxed.
        let mut value = [if matches!(register, Register::F(_)) { 0xff } else { 0 }; 8];
        value.iter_mut().zip(self.bytes(core, register)?).for_each(|(to, from)| *to = from);
        Ok(u64::from_le_bytes(value))
    }

    fn set_register(&mut self, core: CoreId, register: Register, value: u64) -> Result<()> {
        self.set_bytes(core, register, &value.to_le_bytes())
    }

    fn vectors(&mut self, core: CoreId) -> Result<&[u8]> {
        let all = match self.vectors.take().filter(|(known, _)| *known == core) {
            Some((_, all)) => all,
            None => (0..32).map(|n| self.bytes(core, Register::V(n))).collect::<Result<Vec<_>>>()?.concat(),
        };
        Ok(&self.vectors.insert((core, all)).1)
    }

    fn set_vectors(&mut self, core: CoreId, first: u8, bytes: Arc<Vec<u8>>) -> Result<()> {
        let vlenb = self.bytes(core, Register::V(first))?.len();
        if bytes.len() > usize::from(32 - first) * vlenb {
            return refuse!("{} bytes from `v{first}` on reach past `v31`", bytes.len());
        }
        bytes.chunks(vlenb).zip(first..).try_for_each(|(part, number)| self.set_bytes(core, Register::V(number), part))
    }

    fn read(&mut self, core: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        Ok(self.stub.read(self.any_thread(core)?, address.0, bytes)?)
    }

    fn write(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        Ok(self.stub.write(self.any_thread(core)?, address.0, &bytes)?)
    }
}
