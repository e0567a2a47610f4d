//! The registers as a client numbers them, and the target description that tells it so. It does not know packets.

use std::fmt::Write;

use kscript_debugger::{CoreId, Debugger, Register, number_of};

/// The count of general registers, `x0` to `x31` and `pc`. They come first, and make up the `g` and `G` packets.
const GENERAL_COUNT: usize = 33;
const FP: Register = Register::X(8);
const FLOAT_CSRS: [&str; 3] = ["fflags", "frm", "fcsr"];
const CSRS: &str =
    "vstart vxsat vxrm vcsr vl vtype vlenb mstatus misa mtvec mscratch mepc mcause mtval mhartid instret";
/// The members of the union that a client sees a vector register as: each one's name, lane type and bytes in a lane.
const VECTOR_VIEWS: [(&str, &str, usize); 11] = [
    ("u8", "uint8", 1),
    ("i8", "int8", 1),
    ("u16", "uint16", 2),
    ("i16", "int16", 2),
    ("u32", "uint32", 4),
    ("i32", "int32", 4),
    ("u64", "uint64", 8),
    ("i64", "int64", 8),
    ("f16", "ieee_half", 2),
    ("f32", "ieee_single", 4),
    ("f64", "ieee_double", 8),
];

/// Reads and writes registers by the numbers in the target description. A method returns `None` if it fails.
pub(crate) struct Registers {
    by_number: Vec<Register>,
}

impl Registers {
    pub fn new() -> Self {
        Self { by_number: features().into_iter().flat_map(|(_, registers)| registers).collect() }
    }

    pub fn read(&self, debugger: &mut Debugger, core: CoreId, number: u64) -> Option<Vec<u8>> {
        debugger.raw_register(core, self.get(number)?).ok()
    }

    pub fn write(&self, debugger: &mut Debugger, core: CoreId, number: u64, value: &[u8]) -> Option<()> {
        debugger.set_raw_register(core, self.get(number)?, value).ok()
    }

    /// Reads the general registers, one after the other.
    pub fn read_general(&self, debugger: &mut Debugger, core: CoreId) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for &register in &self.by_number[..GENERAL_COUNT] {
            bytes.extend(debugger.raw_register(core, register).ok()?);
        }
        Some(bytes)
    }

    /// Writes the general registers from bytes that are laid out as [`Self::read_general`] gives them.
    pub fn write_general(&self, debugger: &mut Debugger, core: CoreId, bytes: &[u8]) -> Option<()> {
        let size = pointer_size(debugger, core)?;
        if bytes.len() != size * GENERAL_COUNT {
            return None;
        }
        // The first register is `x0`, which cannot be written.
        for (&register, value) in self.by_number.iter().zip(bytes.chunks(size)).skip(1) {
            debugger.set_raw_register(core, register, value).ok()?;
        }
        Some(())
    }

    fn get(&self, number: u64) -> Option<Register> {
        self.by_number.get(usize::try_from(number).ok()?).copied()
    }
}

/// Returns the bytes in a pointer, which are also those in each general register.
pub(crate) fn pointer_size(debugger: &mut Debugger, core: CoreId) -> Option<usize> {
    Some(debugger.raw_register(core, Register::Pc).ok()?.len())
}

/// Makes `target.xml`, which tells a client the name, number, size and type of each register.
pub(crate) fn target_xml(debugger: &mut Debugger, core: CoreId) -> Option<String> {
    let xlen = 8 * pointer_size(debugger, core)?;
    let vlen = 8 * debugger.raw_register(core, Register::V(0)).ok()?.len();
    // If the OS ABI were Linux, GDB would step by setting a breakpoint and resuming.
    let mut xml = format!(
        "<?xml version=\"1.0\"?><target version=\"1.0\"><architecture>riscv:rv{xlen}</architecture><osabi>none</osabi>"
    );
    let mut number = 0;
    for (feature, registers) in features() {
        _ = write!(xml, "<feature name=\"org.gnu.gdb.riscv.{feature}\">");
        if feature == "vector" {
            xml += &vector_type_xml(vlen);
        }
        for register in registers {
            xml += &register_xml(register, number, xlen, vlen);
            number += 1;
        }
        xml += "</feature>";
    }
    Some(xml + "</target>")
}

/// Lists the groups of registers that GDB knows for RISC-V, which it calls features. Registers are numbered in this
/// order.
fn features() -> [(&'static str, Vec<Register>); 4] {
    [
        ("cpu", (0..32).map(Register::X).chain([Register::Pc]).collect()),
        ("fpu", (0..32).map(Register::F).chain(FLOAT_CSRS.into_iter().filter_map(Register::named)).collect()),
        ("csr", CSRS.split(' ').filter_map(Register::named).collect()),
        ("vector", (0..32).map(Register::V).collect()),
    ]
}

/// Declares the union `lanes`, which is the type of a vector register.
fn vector_type_xml(vlen: usize) -> String {
    let mut types = String::new();
    let mut members = String::new();
    for (name, lane, bytes) in VECTOR_VIEWS {
        _ = write!(types, "<vector id=\"{name}s\" type=\"{lane}\" count=\"{}\"/>", vlen / 8 / bytes);
        _ = write!(members, "<field name=\"{name}\" type=\"{name}s\"/>");
    }
    format!("{types}<union id=\"lanes\">{members}</union>")
}

fn register_xml(register: Register, number: usize, xlen: usize, vlen: usize) -> String {
    let (bits, kind) = match register {
        Register::Pc | Register::RA => (xlen, "code_ptr"),
        Register::SP | FP => (xlen, "data_ptr"),
        Register::F(_) => (64, "ieee_double"),
        Register::V(_) => (vlen, "lanes"),
        _ => (xlen, "int"),
    };
    let for_lldb = lldb_attributes(register);
    format!("<reg name=\"{register}\" bitsize=\"{bits}\" regnum=\"{number}\" type=\"{kind}\"{for_lldb}/>")
}

/// Makes the attributes by which LLDB finds a register from DWARF, and knows its role.
fn lldb_attributes(register: Register) -> String {
    let role = match register {
        Register::Pc => return " generic=\"pc\"".to_owned(),
        Register::RA => " generic=\"ra\"",
        Register::SP => " generic=\"sp\"",
        FP => " generic=\"fp\"",
        Register::V(_) => " encoding=\"vector\" format=\"vector-uint8\"",
        _ => "",
    };
    format!(" dwarf_regnum=\"{0}\" ehframe_regnum=\"{0}\"{role}", number_of(register))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::crew;

    #[test]
    fn the_description_numbers_the_registers_as_gdb_does() {
        let xml = target_xml(&mut crew().debugger(), CoreId(0)).unwrap();
        for expected in [
            "<architecture>riscv:rv64</architecture>",
            r#"<reg name="sp" bitsize="64" regnum="2" type="data_ptr" dwarf_regnum="2""#,
            r#"<reg name="pc" bitsize="64" regnum="32" type="code_ptr" generic="pc"/>"#,
            r#"regnum="33" type="ieee_double" dwarf_regnum="32""#,
        ] {
            assert!(xml.contains(expected), "{expected} is not in {xml}");
        }
    }

    #[test]
    fn the_general_registers_are_written_together_but_for_x0() {
        let session = crew();
        let debugger = &mut session.debugger();
        let registers = Registers::new();
        let mut bytes = registers.read_general(debugger, CoreId(1)).unwrap();
        bytes[0] = 1;
        bytes[5 * 8] = 42;
        assert_eq!(registers.write_general(debugger, CoreId(1), &bytes[1..]), None);
        registers.write_general(debugger, CoreId(1), &bytes).unwrap();
        assert_eq!(registers.read(debugger, CoreId(1), 0).unwrap(), [0; 8]);
        assert_eq!(registers.read(debugger, CoreId(1), 5).unwrap()[0], 42);
    }
}
