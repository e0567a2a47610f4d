//! `prctl` and `personality`, which read and set the small options of a thread or a process.

use kscript_isa::Extension;

use crate::base::Xlen;
use crate::base::signal::LAST_SIGNAL;
use crate::os::Context;
use crate::os::host::errno::{EINVAL, EPERM};
use crate::os::linux::result::{SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::threads::{DEFAULT_TIMER_SLACK, MAX_NAME, Traits};

const PR_SET_PDEATHSIG: u32 = 1;
const PR_GET_PDEATHSIG: u32 = 2;
const PR_GET_DUMPABLE: u32 = 3;
const PR_SET_DUMPABLE: u32 = 4;
const PR_SET_NAME: u32 = 15;
const PR_GET_NAME: u32 = 16;
const PR_GET_SECCOMP: u32 = 21;
const PR_CAPBSET_READ: u32 = 23;
const PR_SET_TIMERSLACK: u32 = 29;
const PR_GET_TIMERSLACK: u32 = 30;
const PR_SET_CHILD_SUBREAPER: u32 = 36;
const PR_GET_CHILD_SUBREAPER: u32 = 37;
const PR_SET_NO_NEW_PRIVS: u32 = 38;
const PR_GET_NO_NEW_PRIVS: u32 = 39;
const PR_GET_TID_ADDRESS: u32 = 40;
const PR_SET_TAGGED_ADDR_CTRL: u32 = 55;
const PR_GET_TAGGED_ADDR_CTRL: u32 = 56;
const PR_RISCV_V_SET_CONTROL: u32 = 69;
const PR_RISCV_V_GET_CONTROL: u32 = 70;
const PR_SET_VMA: u32 = 0x5356_4d41;
const PR_SET_PTRACER: u32 = 0x5961_6d61;

/// The vector control has two bits for this program, two for the next, and one that keeps those for all later ones.
const VECTOR_OFF: u64 = 1;
const VECTOR_ON: u64 = 2;
pub(super) const VECTOR_INHERIT: u8 = 0x10;
/// The control of tagged addresses holds the number of masked bits from this bit up.
const PMLEN_SHIFT: u32 = 24;
const CAP_LAST_CAP: u64 = 40;

/// Serves `prctl`.
pub fn control(tasks: &mut Tasks, cx: &mut Context, [option, value, ..]: [u64; 6]) -> SysResult<u64> {
    let (process, thread) = (&mut tasks.processes[cx.pid()], tasks.threads.get_mut(cx.caller()));
    let traits = &mut thread.traits;
    let extensions = cx.core().features.extensions;
    let has_vectors = extensions.elen() != 0;
    let masks_pointers = cx.xlen() == Xlen::Rv64 && extensions.has(Extension::Supm);
    match option as u32 {
        PR_SET_PDEATHSIG if value <= LAST_SIGNAL.into() => process.parent_death_signal = value as u8,
        PR_GET_PDEATHSIG => cx.write_fields(value, 4, &[process.parent_death_signal.into()])?,
        PR_SET_DUMPABLE if value <= 1 => process.is_dumpable = value == 1,
        PR_GET_DUMPABLE => return Ok(process.is_dumpable.into()),
        PR_SET_NAME => traits.name = Some(cx.read_string(value, MAX_NAME)?.into()),
        PR_GET_NAME => {
            let mut name = tasks.name_of(cx.core()).to_vec();
            name.resize(MAX_NAME + 1, 0);
            cx.write_bytes(value, &name)?;
        }
        PR_GET_SECCOMP => {}
        PR_CAPBSET_READ if value <= CAP_LAST_CAP => return Ok(1),
        PR_SET_TIMERSLACK => traits.timer_slack = if value == 0 { DEFAULT_TIMER_SLACK } else { value },
        PR_GET_TIMERSLACK => return Ok(traits.timer_slack),
        PR_SET_CHILD_SUBREAPER => process.is_subreaper = value != 0,
        PR_GET_CHILD_SUBREAPER => cx.write_fields(value, 4, &[process.is_subreaper.into()])?,
        PR_SET_NO_NEW_PRIVS if value == 1 => traits.gains_no_privileges = true,
        PR_GET_NO_NEW_PRIVS => return Ok(traits.gains_no_privileges.into()),
        PR_GET_TID_ADDRESS => cx.write_words(value, &[thread.cleared_at_exit])?,
        PR_SET_TAGGED_ADDR_CTRL if masks_pointers && value.trailing_zeros() >= PMLEN_SHIFT => {
            cx.core_mut().pmlen = match value >> PMLEN_SHIFT {
                0 => 0,
                1..=7 => 7,
                8..=16 => 16,
                _ => return fail(EINVAL),
            };
        }
        PR_GET_TAGGED_ADDR_CTRL if masks_pointers => return Ok(u64::from(cx.core().pmlen) << PMLEN_SHIFT),
        PR_RISCV_V_SET_CONTROL if has_vectors => return set_vector_control(traits, cx, value),
        PR_RISCV_V_GET_CONTROL if has_vectors => return Ok(u64::from(traits.vector_control) | VECTOR_ON),
        // These have a value that Linux refuses, or need an extension that the device lacks.
        PR_SET_PDEATHSIG
        | PR_SET_DUMPABLE
        | PR_CAPBSET_READ
        | PR_SET_NO_NEW_PRIVS
        | PR_SET_TAGGED_ADDR_CTRL
        | PR_GET_TAGGED_ADDR_CTRL
        | PR_RISCV_V_SET_CONTROL
        | PR_RISCV_V_GET_CONTROL => return fail(EINVAL),
        // Linux is often built without these, and refuses them in the same way. Their callers expect that.
        PR_SET_VMA | PR_SET_PTRACER => return fail(EINVAL),
        option => {
            cx.unsupported(format!("`prctl` option {option}"));
            return fail(EINVAL);
        }
    }
    Ok(0)
}

fn set_vector_control(traits: &mut Traits, cx: &mut Context, value: u64) -> SysResult<u64> {
    let (present, next) = (value & 3, value >> 2 & 3);
    if value >> 5 != 0 || present > VECTOR_ON || next > VECTOR_ON {
        return fail(EINVAL);
    }
    if present == VECTOR_OFF {
        return fail(EPERM);
    }
    if next == VECTOR_OFF {
        cx.unsupported("switching the vector unit off for the next program");
        return fail(EINVAL);
    }
    traits.vector_control = value as u8 & !3;
    Ok(0)
}

/// Serves `personality`. No address is ever random, so the flag that asks for that holds already.
pub fn personality(tasks: &mut Tasks, cx: &mut Context, wanted: u32) -> SysResult<u64> {
    const QUERY: u32 = u32::MAX;
    const ADDR_NO_RANDOMIZE: u32 = 0x4_0000;
    let present = &mut tasks.processes[cx.pid()].personality;
    match wanted {
        QUERY => Ok((*present).into()),
        0 | ADDR_NO_RANDOMIZE => Ok(std::mem::replace(present, wanted).into()),
        _ => {
            cx.unsupported(format!("the personality {wanted:#x}"));
            fail(EINVAL)
        }
    }
}
