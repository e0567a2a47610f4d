//! The rows of Zvkg, Zvkned, Zvknha, Zvknhb, Zvksed and Zvksh, which work on element groups and take no mask.

use super::family::{LANES, SEW};
use crate::encoding::major;
use crate::opcode::Crypto::{self, *};
use crate::opcode::Vector;
use crate::{Encoding, Flow, Form, Immediate, Operand, Row};

pub(super) fn declare(rows: &mut Vec<Row>) {
    let encoding = |funct6| Encoding::major(major::OP_VE).funct3(2).funct6(funct6).unmasked();
    let mut add = |opcode: Crypto, name: &str, encoding, form| {
        let element_group = if matches!(opcode, Vsm3c | Vsm3me) { 8 } else { 4 };
        rows.push(Row::new(Vector::Crypto(opcode), name, encoding, Form { element_group, ..form }, Flow::Mix));
    };
    let from_each_group = Form::new(LANES, Operand::None, LANES);
    // A `.vs` form applies one key, the first element group of `vs2`, to every group of `vd`.
    let from_first_group = Form::new(LANES, Operand::None, Operand::First(SEW));

    for (opcode, name, selector) in [
        (Vaesdm, "vaesdm", 0),
        (Vaesdf, "vaesdf", 1),
        (Vaesem, "vaesem", 2),
        (Vaesef, "vaesef", 3),
        (Vsm4r, "vsm4r", 16),
    ] {
        add(opcode, &format!("{name}.vv"), encoding(0x28).rs1(selector), from_each_group);
        add(opcode, &format!("{name}.vs"), encoding(0x29).rs1(selector), from_first_group);
    }
    add(Vaesz, "vaesz.vs", encoding(0x29).rs1(7), from_first_group);
    add(Vgmul, "vgmul.vv", encoding(0x28).rs1(17), from_each_group);
    for (opcode, name, funct6) in [
        (Vsm4k, "vsm4k.vi", 0x21),
        (Vaeskf1, "vaeskf1.vi", 0x22),
        (Vaeskf2, "vaeskf2.vi", 0x2a),
        (Vsm3c, "vsm3c.vi", 0x2b),
    ] {
        add(opcode, name, encoding(funct6), from_each_group.with(Immediate::Unsigned5));
    }
    for (opcode, name, funct6) in [
        (Vsm3me, "vsm3me.vv", 0x20),
        (Vghsh, "vghsh.vv", 0x2c),
        (Vsha2ms, "vsha2ms.vv", 0x2d),
        (Vsha2ch, "vsha2ch.vv", 0x2e),
        (Vsha2cl, "vsha2cl.vv", 0x2f),
    ] {
        add(opcode, name, encoding(funct6), Form::new(LANES, LANES, LANES));
    }
}
