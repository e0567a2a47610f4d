//! Seeded operands, weighted towards the values at which arithmetic goes wrong.

pub struct Random(u64);

/// The bits in a float's exponent and in its fraction.
#[derive(Clone, Copy, PartialEq)]
pub struct Format(pub u32, pub u32);

pub const HALF: Format = Format(5, 10);
pub const BFLOAT16: Format = Format(8, 7);
pub const SINGLE: Format = Format(8, 23);
pub const DOUBLE: Format = Format(11, 52);

/// The kinds of float operand. The lanes of one case are mostly of one kind, because flags accumulate over lanes, and
/// because one unusual lane takes its neighbours off the host's fast path.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueKind {
    /// Small whole numbers, which raise no flag.
    Whole,
    /// Numbers that at most raise the inexact flag.
    Ordinary,
    /// Results a hair from halfway or from exact, which rounding twice or dropping low bits gets wrong.
    Close,
    /// Results within a last place of the smallest normal number, where underflow depends on the rounding.
    Tiny,
    Wild,
}

pub fn ones(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

impl Format {
    pub fn bits(self) -> u32 {
        1 + self.0 + self.1
    }

    fn bias(self) -> i32 {
        ones(self.0 - 1) as i32
    }

    fn sign(self) -> u64 {
        1 << (self.0 + self.1)
    }

    fn infinity(self) -> u64 {
        ones(self.0) << self.1
    }

    /// The magnitude `1.fraction * 2^exponent`, cut to fit.
    fn compose(self, exponent: i32, fraction: u64) -> u64 {
        match exponent + self.bias() {
            biased @ ..=0 => (fraction | 1 << self.1).unbounded_shr((1 - biased) as u32),
            biased => ((biased as u64).min(ones(self.0)) << self.1 | fraction).min(self.infinity()),
        }
    }

    fn encode(self, value: f64) -> u64 {
        let bits = value.to_bits();
        let magnitude = self.compose((bits >> 52 & 0x7ff) as i32 - 1023, (bits & ones(52)) >> (52 - self.1));
        (if value == 0.0 { 0 } else { magnitude }) | ((bits >> 63) * self.sign())
    }

    /// Only near enough to derive other operands from. Infinities and NaNs come out as large numbers.
    pub fn value(self, bits: u64) -> f64 {
        let biased = (bits >> self.1 & ones(self.0)) as i32;
        let significand = (bits & ones(self.1)) as f64 / (1u64 << self.1) as f64 + f64::from(biased != 0);
        let scale = f64::from_bits(((biased.max(1) - self.bias() + 1023).min(2046) as u64) << 52);
        significand * if bits & self.sign() == 0 { scale } else { -scale }
    }
}

impl Random {
    /// Each name has its own sequence, so a new row changes no other row's cases.
    pub fn new(name: &str) -> Self {
        let seed = std::env::var("ISA_SEED").map_or(0, |seed| seed.parse().expect("ISA_SEED must be a number"));
        name.bytes().fold(Self(seed), |mut random, byte| Self(random.next() ^ u64::from(byte)))
    }

    /// SplitMix64.
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, end: u64) -> u64 {
        self.next() % end.max(1)
    }

    /// From `-reach` to `reach`, in two's complement.
    pub fn around_zero(&mut self, reach: u64) -> u64 {
        self.below(2 * reach + 1).wrapping_sub(reach)
    }

    pub fn one_in(&mut self, n: u64) -> bool {
        self.below(n) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = self.next().to_le_bytes());
        bytes
    }

    /// Random bits above a run of zeros or ones, which makes exact results, ties and near ties.
    fn ragged(&mut self, bits: u32) -> u64 {
        let run = self.below(u64::from(bits) + 1) as u32;
        let high = if self.one_in(4) { self.pick(&[0, u64::MAX]) } else { self.next() };
        high.unbounded_shl(run).wrapping_add(self.pick(&[0, 0, 1, u64::MAX])) & ones(bits)
    }

    pub fn integer(&mut self, bits: u32) -> u64 {
        let value = match self.below(8) {
            0 => self.around_zero(1),
            1 => self.around_zero(70),
            2 => (1u64 << (bits - 1)).wrapping_add(self.pick(&[0, 0, 1, u64::MAX])),
            3 => (self.pick(&[1, u64::MAX]) << self.pick(&[7, 8, 15, 16, 31, 32])).wrapping_add(self.around_zero(1)),
            4 | 5 => {
                let length = 1 + self.below(bits.into()) as u32;
                self.ragged(length).wrapping_mul(self.pick(&[1, u64::MAX]))
            }
            _ => self.next(),
        };
        value & ones(bits)
    }

    pub fn float(&mut self, format: Format, value_kind: ValueKind) -> u64 {
        let sign = self.below(2) * format.sign();
        let fraction = if self.one_in(3) { self.next() & ones(format.1) } else { self.ragged(format.1) };
        let exponent = match (value_kind, self.below(8)) {
            (ValueKind::Whole, _) => return sign | format.encode(self.below(12) as f64),
            (ValueKind::Close, _) => return sign | self.close(format),
            (ValueKind::Tiny, 0..4) => {
                let narrow = self.no_wider_than(format);
                let within = (2u64 << (format.1 - narrow.1)) - 1;
                return sign | (format.compose(1 - narrow.bias(), 0) - (self.next() & within));
            }
            (ValueKind::Ordinary | ValueKind::Tiny, _) | (_, 0) => self.around_zero(3) as i32,
            (_, 1 | 2) => {
                let (infinity, normal, quiet) = (format.infinity(), 1 << format.1, 1 << (format.1 - 1));
                let nans = [infinity | quiet, infinity | quiet | fraction, infinity | (fraction >> 1).max(1)];
                let numbers = [0, 0, 0, 1, normal - 1, normal, format.encode(1.0), infinity - 1, infinity, infinity];
                return sign | if self.one_in(4) { self.pick(&nans) } else { self.pick(&numbers) };
            }
            // The ends of the integer types.
            (_, 3) => self.pick(&[-1, 0, 7, 8, 15, 16, 31, 32, 63, 64, format.1 as i32]) - self.below(2) as i32,
            (_, 4) => self.below(70) as i32,
            (_, 5 | 6) => self.extreme_exponent(format),
            _ => self.around_zero(format.bias() as u64) as i32,
        };
        sign | format.compose(exponent, fraction)
    }

    fn no_wider_than(&mut self, format: Format) -> Format {
        let other = self.pick(&[format, format, HALF, SINGLE]);
        if other.bits() < format.bits() { other } else { format }
    }

    fn close(&mut self, format: Format) -> u64 {
        let fraction = match format.1 - self.no_wider_than(format).1 {
            // Half of the odd numbers times 1.5 are ties.
            0 if self.one_in(2) => 1 << (format.1 - 1),
            // Almost a square.
            0 => (2 << (format.1 / 2)) + 1 - 2 * self.below(4),
            lost => ((self.next() | 1) << (lost - 1)).wrapping_add(self.around_zero(1)),
        };
        format.compose(self.pick(&[2, 4, 6]), fraction & ones(format.1))
    }

    /// Near where this format, or a narrower one, overflows or underflows.
    fn extreme_exponent(&mut self, format: Format) -> i32 {
        let format = self.no_wider_than(format);
        let subnormal = -format.bias() - self.below(u64::from(format.1) + 2) as i32;
        self.pick(&[format.bias(), format.bias(), -format.bias(), -format.bias(), subnormal])
            + self.pick(&[0, 0, 1, -1])
    }

    /// A second operand that cancels `a`, makes a tie with it, or takes a product or quotient to an end of the range.
    pub fn partner(&mut self, format: Format, value_kind: ValueKind, a: f64) -> u64 {
        let [least, normal, most] = [1, 1 << format.1, format.infinity() - 1].map(|bits| format.value(bits));
        let last_place = f64::from_bits(a.to_bits() & DOUBLE.infinity()) / (1u64 << format.1) as f64;
        let value = match value_kind {
            ValueKind::Close => {
                let any = format.value(format.compose(0, self.next() & ones(format.1)));
                self.pick(&[any, 2.0 * least])
            }
            ValueKind::Tiny => self.pick(&[normal / a, normal / a, a / normal, 0.0]),
            ValueKind::Wild if self.one_in(2) => {
                let end = self.pick(&[least, normal, most]);
                self.pick(&[a, a, last_place / 2.0, last_place / 4.0, end / a, a / end, end - a.abs()])
            }
            _ => return self.float(format, value_kind),
        };
        let bits = format.encode(if value.is_nan() { 0.0 } else { value }) ^ (self.below(2) * format.sign());
        bits.wrapping_add(self.pick(&[0, 0, 1, u64::MAX])) & ones(format.bits())
    }
}
