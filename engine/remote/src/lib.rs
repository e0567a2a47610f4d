//! A client for stubs that speak the GDB remote protocol, in all-stop mode. It knows no instruction set and no DWARF.
//!
//! [`Stub`] is the client. [`packet`], [`signal`], [`svr4`] and [`Point`] also serve the other end, `kscript gdbserver`.

mod error;
mod handshake;
mod link;
#[cfg(test)]
mod mock;
pub mod packet;
mod protocol;
mod register_cache;
mod stub;
pub mod svr4;

pub use error::{Error, Result};
pub use protocol::description::Register;
pub use protocol::halt::Halt;
pub use protocol::point::Point;
pub use protocol::resumption::Resumption;
pub use protocol::signal;
pub use protocol::thread::Thread;
pub use stub::Stub;
