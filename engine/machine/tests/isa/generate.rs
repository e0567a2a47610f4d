//! Makes cases from what a row declares: its encoding, form and flow. It does not know what any row computes.

use kscript_isa::opcode::{Permute, Vector, VectorFloat};
use kscript_isa::{Decoded, Flow, Immediate, LaneKind, Opcode, Operand, Row, Width};

use crate::case::{Case, DATA, DATA_SIZE, Device, PAGE, PC, State};
use crate::qemu::HARNESS;
use crate::values::{BFLOAT16, DOUBLE, Format, HALF, Random, SINGLE, ValueKind, ones};

/// The number of consecutive cases that share an instruction word, so that all but the first use what the machine
/// cached for it.
const RUN: usize = 4;
/// The device's unprivileged CSRs, `mhartid`, and one that does not exist.
const CSR_NUMBERS: [u32; 18] =
    [1, 2, 3, 8, 9, 0xa, 0xf, 0xc20, 0xc21, 0xc22, 0xc00, 0xc01, 0xc02, 0xc80, 0xc81, 0xc82, 0xf14, 0x800];

/// The logarithms of the bytes in an element and of the registers in a group.
#[derive(Clone, Copy)]
pub struct Shape {
    pub sew: i32,
    pub lmul: i32,
}

impl Shape {
    pub fn of(vtype: u64) -> Self {
        Self { sew: (vtype >> 3 & 7) as i32, lmul: (vtype as i32) << 29 >> 29 }
    }

    fn vtype(self) -> u64 {
        (self.sew << 3 | self.lmul & 7) as u64
    }

    pub fn vlmax(self, device: Device) -> u64 {
        device.vlen >> (3 + self.sew - self.lmul)
    }

    /// The shape of one operand, if it is a vector of elements.
    pub fn operand(self, operand: Operand) -> Option<Self> {
        let sew = |width| match width {
            Width::Scaled(by) => self.sew + i32::from(by),
            Width::Fixed(bytes) => bytes.into(),
        };
        match operand {
            Operand::Lanes(width) => Some(Self { sew: sew(width), lmul: self.lmul + sew(width) - self.sew }),
            Operand::First(width) => Some(Self { sew: sew(width), lmul: 0 }),
            Operand::Whole(registers, width) => Some(Self { sew: sew(width), lmul: registers.ilog2() as i32 }),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        8 << self.sew.clamp(0, 3)
    }

    pub fn registers(self) -> u32 {
        1 << self.lmul.clamp(0, 3)
    }
}

pub fn uses_vector_unit(row: &Row) -> bool {
    row.is_vector() || row.flow == Flow::Configure
}

pub fn uses_float(row: &Row) -> bool {
    [row.form.rd, row.form.rs1, row.form.rs2].contains(&Operand::F) || row.effects.uses_float_unit
}

fn is_vector_conversion(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Vector(Vector::Float(VectorFloat::Convert(_))))
}

pub fn uses_memory(row: &Row) -> bool {
    let manages_cache = row.flow == Flow::Fence && row.form.rs1 == Operand::X;
    row.effects.reads_memory || row.effects.writes_memory || manages_cache
}

pub fn of_row(device: Device, row: &'static Row) -> Vec<Case> {
    let mut generator = Generator::new(device, &row.to_string());
    let count = match (uses_vector_unit(row), uses_float(row)) {
        _ if matches!(row.flow, Flow::Configure | Flow::Csr) => 1200,
        (true, _) if uses_memory(row) => 96,
        (true, false) if row.flow == Flow::Mix => 240,
        (true, false) => 160,
        (true, true) => 480,
        (false, false) => 256,
        (false, true) => 2000,
    };
    let mut cases = Vec::new();
    for run in 0..count / RUN {
        let shape = generator.shape(row);
        let word = generator.word(row, shape, run as u32);
        for _ in 0..RUN {
            let shape = if generator.random.one_in(6) { generator.shape(row) } else { shape };
            cases.extend(generator.case(word, shape));
        }
    }
    if matches!(row.opcode, Opcode::Vector(Vector::Float(VectorFloat::Vfrec7 | VectorFloat::Vfrsqrt7))) {
        cases.extend(generator.estimates(row));
    }
    cases
}

/// Makes a case for each 16-bit pattern that has this high byte, reserved ones included.
pub fn compressed(device: Device, high_byte: u8) -> Vec<Case> {
    let mut generator = Generator::new(device, &high_byte.to_string());
    let patterns =
        (0..=255).map(|low| u16::from_le_bytes([low, high_byte])).filter(|&bits| kscript_isa::length(bits) == 2);
    patterns.filter_map(|bits| generator.case(bits.into(), Shape { sew: 0, lmul: 0 })).collect()
}

/// Whether QEMU would come back to the harness's handler, with a pc that tells the case's end.
fn ends_in_a_trap(decoded: Decoded, state: &State) -> bool {
    let base = match (decoded.row.flow, decoded.row.form.rs1) {
        (Flow::Jump, Operand::X) => state.x[usize::from(decoded.rs1)],
        (Flow::Jump | Flow::Branch, _) => PC,
        (flow, _) => return flow != Flow::System,
    };
    let target = base.wrapping_add_signed(decoded.immediate.into());
    !HARNESS.contains(&target) && !(PC..PC + u64::from(decoded.length)).contains(&target)
}

struct Generator {
    device: Device,
    random: Random,
}

impl Generator {
    fn new(device: Device, name: &str) -> Self {
        Self { device, random: Random::new(&format!("{name} {device:?}")) }
    }

    /// Picks SEW and LMUL. Nine times in ten, the row's operands are legal under them.
    fn shape(&mut self, row: &Row) -> Shape {
        let any = self.random.one_in(10);
        loop {
            let shape = Shape { sew: self.random.below(4) as i32, lmul: self.random.around_zero(3) as i32 };
            let fits = |operand, fields| {
                shape.operand(operand).is_none_or(|group: Shape| {
                    (0..=3).contains(&group.sew) && group.lmul <= 3 && group.registers() * u32::from(fields) <= 8
                })
            };
            let likely = fits(row.form.rd, row.form.fields) && fits(row.form.rs1, 1) && fits(row.form.rs2, 1);
            // The cryptographic instructions exist only for wide elements, and need room for a whole group of them.
            let likely = likely
                && match (row.flow, row.form.element_group) {
                    (Flow::Mix, 1) if row.is_vector() => shape.sew == 3,
                    (_, 1) => true,
                    (_, size) => {
                        (shape.sew == 2 || shape.sew == 3 && self.random.one_in(2))
                            && shape.vlmax(self.device) >= size.into()
                    }
                };
            let byte_floats = uses_float(row) && shape.sew == 0 && !is_vector_conversion(row);
            if shape.sew - shape.lmul <= 3 && (any || (likely && !byte_floats)) {
                return shape;
            }
        }
    }

    fn word(&mut self, row: &Row, shape: Shape, run: u32) -> u32 {
        let (random, form) = (&mut self.random, row.form);
        let mut word = random.next() as u32;
        let mut set = |low: u32, width: u32, value: u64| {
            word = word & !((ones(width) as u32) << low) | ((value & ones(width)) as u32) << low;
        };
        if form.immediate == Immediate::I {
            set(20, 12, random.integer(12));
        }
        // Crowded registers overlap in every way, and sometimes with the mask.
        let (crowded, aligned) = (random.one_in(4).then(|| 8 * random.below(4)), !random.one_in(12));
        for (operand, low) in [(form.rd, 7), (form.rs1, 15), (form.rs2, 20)] {
            let span = shape.operand(form.rd).map_or(1, Shape::registers).max(shape.registers()) * 2;
            let register = crowded.map_or(random.below(32), |first| first + random.below(span.into()));
            let size = shape.operand(operand).filter(|_| aligned).map_or(1, Shape::registers);
            if operand != Operand::None {
                set(low, 5, register - register % u64::from(size));
            }
        }
        // A base that is also the stride would reach all over the address space, where QEMU has its own mappings.
        if uses_vector_unit(row) && uses_memory(row) && form.rs2 == Operand::X {
            let base = random.below(32);
            set(15, 5, base);
            set(20, 5, base + 1 + random.below(31));
        }
        // Counting reaches every value, and so every constant of `fli`.
        if matches!(form.immediate, Immediate::Signed5 | Immediate::Unsigned5 | Immediate::Unsigned6) {
            set(15, 5, run.into());
        }
        if form.rounds && !random.one_in(8) {
            set(12, 3, random.pick(&[0, 0, 1, 2, 3, 4, 7, 7, 7]));
        }
        match row.flow {
            Flow::Csr => set(20, 12, random.pick(&CSR_NUMBERS).into()),
            Flow::Configure if form.rs2 == Operand::None && !random.one_in(8) => set(20, 11, random.below(256)),
            _ => {}
        }
        if matches!(row.flow, Flow::Csr | Flow::Configure) {
            [7, 15].into_iter().filter(|_| random.one_in(4)).for_each(|low| set(low, 5, 0));
        }
        row.encoding.bits | word & !row.encoding.mask
    }

    /// Makes a case. It gives `None` for a call to the environment, and for a jump after which QEMU would not trap.
    fn case(&mut self, word: u32, shape: Shape) -> Option<Case> {
        let mut case = Case { device: self.device, word, reserved: DATA, before: self.background(shape) };
        if let Some(decoded) = case.decoded() {
            if decoded.row.form.element_group > 1 && !self.random.one_in(8) {
                let (state, size) = (&mut case.before, u64::from(decoded.row.form.element_group));
                state.vl = state.vl.next_multiple_of(size).min(shape.vlmax(self.device));
                state.vstart -= state.vstart % size;
            }
            if uses_vector_unit(decoded.row) {
                self.vector_operands(&mut case.before, decoded, shape);
            } else {
                self.scalar_operands(&mut case.before, decoded);
            }
            if uses_memory(decoded.row) {
                self.addresses(&mut case, decoded, shape);
            }
            if !ends_in_a_trap(decoded, &case.before) {
                return None;
            }
        }
        case.before.x = case.before.x.map(|value| self.device.xlen.unsigned(value));
        case.before.x[0] = 0;
        Some(case)
    }

    /// Picks the CSRs, and fills every register with noise.
    fn background(&mut self, shape: Shape) -> State {
        let (random, vlmax) = (&mut self.random, shape.vlmax(self.device));
        let frm = if random.one_in(2) { 0 } else { random.pick(&[1, 2, 3, 4]) };
        let frm = if random.one_in(24) { 5 + random.below(3) } else { frm };
        let fflags = if random.one_in(8) { random.below(32) } else { random.below(2) };
        let (vtype, vl) = match random.below(32) {
            0 => (self.device.vill(), 0),
            choice => {
                let vl = match choice {
                    1 => 0,
                    2..8 => vlmax.min(1 + random.below(3)),
                    8..16 => vlmax,
                    _ => 1 + random.below(vlmax),
                };
                (shape.vtype() | random.below(4) << 6, vl)
            }
        };
        let vstart = if random.one_in(6) { random.below(vlmax.min(vl + 2)) } else { 0 };
        let x = std::array::from_fn(|n| if n == 0 { 0 } else { self.device.xlen.unsigned(random.next()) });
        let f = std::array::from_fn(|_| random.next());
        let (vcsr, v) = (random.below(4) << 1 | u64::from(random.one_in(3)), random.bytes(32 * self.device.vlenb()));
        State { x, f, fcsr: frm << 5 | fflags, vcsr, vstart, vl, vtype, v, memory: Vec::new() }
    }

    fn value_kind(&mut self) -> ValueKind {
        use ValueKind::{Close, Ordinary, Tiny, Whole, Wild};
        self.random.pick(&[Whole, Ordinary, Close, Tiny, Wild, Wild, Wild])
    }

    /// NaN-boxes a float. Now and then it spoils one bit of the box.
    fn boxed(&mut self, format: Format, bits: u64) -> u64 {
        let flaw = if self.random.one_in(24) { 1 << self.random.below(64) } else { 0 };
        bits | !ones(format.bits()) & !flaw
    }

    /// Picks two factors and an addend. Each kind is a width in bits and a format, which is `None` for an integer.
    fn operands(&mut self, kinds: [(u32, Option<Format>); 3], value_kind: ValueKind, first: Option<u64>) -> [u64; 3] {
        let (mut values, mut product) = ([0; 3], 1.0);
        for (n, (bits, format)) in kinds.into_iter().enumerate() {
            values[n] = match (n, first, format) {
                (0, Some(first), _) => first,
                (0, _, Some(format)) => self.random.float(format, value_kind),
                (_, _, Some(format)) => self.random.partner(format, value_kind, product),
                _ if value_kind == ValueKind::Whole => self.random.below(12),
                (1, ..) if self.random.one_in(5) => values[0] ^ self.random.pick(&[0, 0, 1, u64::MAX]),
                _ => self.random.integer(bits),
            };
            product *= format.map_or(1.0, |format| format.value(values[n]));
        }
        values
    }

    fn scalar_operands(&mut self, state: &mut State, decoded: Decoded) {
        let own_precision = match decoded.row.opcode {
            Opcode::Float(_, precision) => Some(precision.format()),
            _ => None,
        };
        let source = decoded.row.floats.source.or(own_precision);
        let format = source.map_or(DOUBLE, |source| Format(source.exponent_bits, source.fraction_bits));
        let (bits, value_kind) = (self.device.xlen.bits(), self.value_kind());
        let registers = [decoded.rs1, decoded.rs2, (decoded.word >> 27) as u8].map(usize::from);
        let mut integers = self.operands([(bits, None); 3], ValueKind::Wild, None);
        let mut floats = self.operands([(format.bits(), Some(format)); 3], value_kind, None);
        if decoded.row.flow == Flow::Gather && !self.random.one_in(4) {
            // These are mostly indices that are in range.
            integers[1] = self.random.next() & self.random.pick(&[u64::MAX, 0x0f07_0307_0307_0307]);
        }
        if decoded.row.form.rs2 == Operand::F && self.random.one_in(2) {
            floats.swap(0, 1);
        }
        for n in (0..3).rev() {
            state.x[registers[n]] = integers[n];
            state.f[registers[n]] = self.boxed(format, floats[n]);
        }
    }

    fn vector_operands(&mut self, state: &mut State, decoded: Decoded, shape: Shape) {
        let (row, form, vlmax) = (decoded.row, decoded.row.form, shape.vlmax(self.device));
        let from_integers = is_vector_conversion(row) && row.floats.source.is_none();
        let kind = |operand| {
            let bits = shape.operand(operand).unwrap_or(shape).bits();
            let formats = [
                if [row.lanes.rs2, row.lanes.rd].contains(&LaneKind::BFloat16) { BFLOAT16 } else { HALF },
                SINGLE,
                DOUBLE,
            ];
            (bits, formats.into_iter().find(|format| format.bits() == bits && uses_float(row) && !from_integers))
        };
        let mut fields = [(form.rs1, decoded.rs1), (form.rs2, decoded.rs2), (form.rd, decoded.rd)];
        if form.rs1 == Operand::None {
            fields.swap(0, 1);
        } else if row.flow == Flow::Accumulate && self.random.one_in(2) {
            fields.swap(1, 2);
        }
        let (kinds, value_kind) = (fields.map(|(operand, _)| kind(operand)), self.value_kind());
        let indexes = matches!(row.flow, Flow::Gather | Flow::SlideUp | Flow::SlideDown | Flow::Configure)
            && !matches!(row.opcode, Opcode::Vector(Vector::Permute(Permute::Vslide1up | Permute::Vslide1down)));

        let [scalar, ..] = self.operands(kinds, value_kind, None);
        state.f[usize::from(decoded.rs1)] = self.boxed(kinds[0].1.unwrap_or(DOUBLE), scalar);
        state.x[usize::from(decoded.rs1)] = match self.random.below(4) {
            0 => self.random.integer(self.device.xlen.bits()),
            _ if indexes => self.random.below(vlmax + 2),
            _ => scalar | self.random.next() & !ones(shape.bits()),
        };
        if row.flow == Flow::Configure && form.rs2 == Operand::X {
            let reserved = if self.random.one_in(6) { 1 << self.random.below(64) } else { 0 };
            state.x[usize::from(decoded.rs2)] = self.random.below(256) | reserved;
        }
        let scalar = matches!(form.rs1, Operand::X | Operand::F).then_some(scalar);
        // Either all lanes have that kind of value, or one does and the others hold whole numbers, which raise no flag.
        let odd_lane = self.random.one_in(2).then(|| self.random.below(state.vl));
        // A cipher has no special values, so the noise suits it best.
        for lane in (0..vlmax).filter(|_| !uses_memory(row) && form.element_group == 1) {
            let value_kind = if odd_lane.is_none_or(|odd| odd == lane) { value_kind } else { ValueKind::Whole };
            let mut values = self.operands(kinds, value_kind, scalar);
            if indexes && form.rs1 != Operand::None && !self.random.one_in(4) {
                values[0] = self.random.below(vlmax + 2);
            }
            for (n, (operand, register)) in fields.into_iter().enumerate().rev() {
                if matches!(operand, Operand::Lanes(_)) || (lane == 0 && matches!(operand, Operand::First(_))) {
                    self.set_lane(state, register, kinds[n].0, lane, values[n]);
                }
            }
        }
        for (_, register) in fields.into_iter().chain([(Operand::Mask, 0)]).filter(|field| field.0 == Operand::Mask) {
            self.mask(state, register);
        }
    }

    /// Half of the time, makes a mask all ones or all zeros but for a few lanes, since noise has no long runs.
    fn mask(&mut self, state: &mut State, register: u8) {
        if self.random.one_in(2) {
            let bytes = &mut state.v[usize::from(register) * self.device.vlenb()..][..self.device.vlenb()];
            bytes.fill(self.random.pick(&[0, 0xff]));
            for _ in 0..self.random.below(3) {
                let lane = self.random.below(state.vl + 1).min(self.device.vlen - 1);
                bytes[lane as usize / 8] ^= 1 << (lane % 8);
            }
        }
    }

    fn set_lane(&self, state: &mut State, register: u8, bits: u32, lane: u64, value: u64) {
        let size = bits as usize / 8;
        let at = usize::from(register) * self.device.vlenb() + lane as usize * size;
        // A reserved group may reach past v31.
        if let Some(place) = state.v.get_mut(at..at + size) {
            place.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }

    /// Aims the access at the data, sometimes across its two pages or off its end.
    fn addresses(&mut self, case: &mut Case, decoded: Decoded, shape: Shape) {
        let (state, form, random) = (&mut case.before, decoded.row.form, &mut self.random);
        state.memory = random.bytes(DATA_SIZE as usize);
        let element = shape.operand(form.rd).map_or(form.bytes.max(1).into(), |data| u64::from(data.bits() / 8));
        let segment = element * u64::from(form.fields);
        let lanes = if uses_vector_unit(decoded.row) { state.vl.max(1) } else { 1 };
        let boundary = if random.one_in(5) { DATA_SIZE } else { PAGE };
        let offset = boundary - random.below(2 * segment * lanes + 1).min(PAGE);
        let offset = if random.one_in(4) { offset } else { offset - offset % element };
        let mut base = (DATA + offset).wrapping_sub(i64::from(decoded.immediate) as u64);

        if decoded.row.effects.reads_destination && decoded.row.flow == Flow::Atomic {
            // A compare-and-swap mostly finds what it expects, or all of that but one bit.
            state.x[usize::from(decoded.rs1)] = base;
            let registers =
                state.x[usize::from(decoded.rd)..].iter().take(2).map(|&x| if decoded.rd == 0 { 0 } else { x });
            let mut expected: Vec<_> =
                registers.flat_map(|x| x.to_le_bytes()[..self.device.xlen.bytes()].to_vec()).collect();
            expected[random.below(element) as usize] ^= u8::from(random.one_in(3)) << random.below(8);
            if let Some(place) = state.memory.get_mut(offset as usize..(offset + element) as usize) {
                place.copy_from_slice(&expected[..element as usize]);
            }
        } else if decoded.row.flow == Flow::Atomic && offset % element == 0 && offset + element <= DATA_SIZE {
            let old = random.integer(8 * element as u32);
            // QEMU's `sc` compares values, so a reservation for `sc.d` needs one that `lr.w` reads whole.
            let (reserved, old) =
                if random.one_in(2) && element >= 4 { (base, old as i32 as u64) } else { (DATA, old) };
            state.memory[offset as usize..][..element as usize].copy_from_slice(&old.to_le_bytes()[..element as usize]);
            case.reserved = reserved;
        } else if uses_vector_unit(decoded.row) && form.rs2 == Operand::X {
            let any = random.around_zero(PAGE / lanes);
            state.x[usize::from(decoded.rs2)] = random.pick(&[0, segment, segment.wrapping_neg(), any, any, any]);
        } else if let Some(index) = shape.operand(form.rs2) {
            // Large indices show whether they are zero-extended and whether the sum wraps.
            let reach = (2 * segment * lanes).min(0x80);
            let bias = if decoded.rs1 == 0 { 0 } else { random.integer(index.bits()).min(ones(index.bits()) - reach) };
            base = base.wrapping_sub(bias);
            for lane in 0..shape.vlmax(self.device) {
                let value = bias + self.random.below(reach);
                self.set_lane(state, decoded.rs2, index.bits(), lane, value);
            }
        }
        state.x[usize::from(decoded.rs1)] = base;
    }

    /// Makes cases for every entry of an estimate's table at each width. An index has seven bits of fraction and one of
    /// exponent.
    fn estimates(&mut self, row: &Row) -> Vec<Case> {
        let mut cases = Vec::new();
        for (sew, format) in [(1, HALF), (2, SINGLE), (3, DOUBLE)] {
            let (shape, spare) = (Shape { sew, lmul: 3 }, format.1 - 7);
            let vl = shape.vlmax(self.device).min(256);
            for first in (0..256).step_by(vl as usize) {
                let mut before = State { fcsr: 0, vstart: 0, vl, vtype: shape.vtype(), ..self.background(shape) };
                for lane in 0..vl {
                    let value = 1 << (format.bits() - 2) | (first + lane) << spare | self.random.next() & ones(spare);
                    self.set_lane(&mut before, 8, format.bits(), lane, value);
                }
                let word = row.encoding.bits | 1 << 25 | 8 << 20 | 16 << 7;
                cases.push(Case { device: self.device, word, reserved: DATA, before });
            }
        }
        cases
    }
}
