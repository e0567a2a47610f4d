//! The registers as a client numbers them, and their description.

use std::fmt::Write;

use kscript_debugger::{Register, number_of};

/// How many of the first make up the answer to `g`.
pub(crate) const GENERAL: usize = 33;
const FP: Register = Register::X(8);
const FLOAT_CSRS: [&str; 3] = ["fflags", "frm", "fcsr"];
const CSRS: &str =
    "vstart vxsat vxrm vcsr vl vtype vlenb mstatus misa mtvec mscratch mepc mcause mtval mhartid instret";
/// The ways to see a vector register: the member's name, the lane's type and its bytes.
const VIEWS: [(&str, &str, usize); 11] = [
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

/// GDB's features, each with its registers.
fn features() -> [(&'static str, Vec<Register>); 4] {
    [
        ("cpu", (0..32).map(Register::X).chain([Register::Pc]).collect()),
        ("fpu", (0..32).map(Register::F).chain(FLOAT_CSRS.into_iter().filter_map(Register::named)).collect()),
        ("csr", CSRS.split(' ').filter_map(Register::named).collect()),
        ("vector", (0..32).map(Register::V).collect()),
    ]
}

pub(crate) fn all() -> Vec<Register> {
    features().into_iter().flat_map(|(_, registers)| registers).collect()
}

/// The attributes by which LLDB finds a register from DWARF, and knows its role.
fn for_lldb(register: Register) -> String {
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

pub(crate) fn description(xlen_bytes: usize, vlenb: usize) -> String {
    let (bits, mut number) = (8 * xlen_bytes, 0..);
    // Were it Linux, GDB would step by setting a breakpoint and resuming.
    let mut xml = format!(
        "<?xml version=\"1.0\"?><target version=\"1.0\"><architecture>riscv:rv{bits}</architecture><osabi>none</osabi>"
    );
    for (feature, registers) in features() {
        _ = write!(xml, "<feature name=\"org.gnu.gdb.riscv.{feature}\">");
        if feature == "vector" {
            let types = VIEWS.map(|(name, lane, bytes)| {
                format!("<vector id=\"{name}s\" type=\"{lane}\" count=\"{}\"/>", vlenb / bytes)
            });
            let members = VIEWS.map(|(name, ..)| format!("<field name=\"{name}\" type=\"{name}s\"/>"));
            _ = write!(xml, "{}<union id=\"lanes\">{}</union>", types.concat(), members.concat());
        }
        for (register, number) in registers.into_iter().zip(&mut number) {
            let (size, kind) = match register {
                Register::Pc | Register::RA => (bits, "code_ptr"),
                Register::SP | FP => (bits, "data_ptr"),
                Register::F(_) => (64, "ieee_double"),
                Register::V(_) => (8 * vlenb, "lanes"),
                _ => (bits, "int"),
            };
            _ = write!(
                xml,
                "<reg name=\"{register}\" bitsize=\"{size}\" regnum=\"{number}\" type=\"{kind}\"{}/>",
                for_lldb(register)
            );
        }
        xml += "</feature>";
    }
    xml + "</target>"
}
