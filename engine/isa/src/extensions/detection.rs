//! The forms in which a program learns what extensions it has: `misa`, and Linux's `AT_HWCAP`, `riscv_hwprobe` and
//! `/proc/cpuinfo`.

use super::Extension::{self, *};
use super::Extensions;
use crate::Xlen;

/// The bit of each extension under `RISCV_HWPROBE_KEY_IMA_EXT_0`, from Linux's `asm/hwprobe.h`. Bit 0 stands for F and
/// D together, and D implies F.
#[rustfmt::skip]
const HWPROBE_BITS: [(Extension, u32); 60] = [
    (D, 0), (C, 1), (V, 2), (Zba, 3), (Zbb, 4), (Zbs, 5), (Zicboz, 6), (Zbc, 7), (Zbkb, 8), (Zbkc, 9), (Zbkx, 10),
    (Zknd, 11), (Zkne, 12), (Zknh, 13), (Zksed, 14), (Zksh, 15), (Zkt, 16), (Zvbb, 17), (Zvbc, 18), (Zvkb, 19),
    (Zvkg, 20), (Zvkned, 21), (Zvknha, 22), (Zvknhb, 23), (Zvksed, 24), (Zvksh, 25), (Zvkt, 26), (Zfh, 27),
    (Zfhmin, 28), (Zihintntl, 29), (Zvfh, 30), (Zvfhmin, 31), (Zfa, 32), (Ztso, 33), (Zacas, 34), (Zicond, 35),
    (Zihintpause, 36), (Zve32x, 37), (Zve32f, 38), (Zve64x, 39), (Zve64f, 40), (Zve64d, 41), (Zimop, 42), (Zca, 43),
    (Zcb, 44), (Zcd, 45), (Zcf, 46), (Zcmop, 47), (Zawrs, 48), (Supm, 49), (Zicntr, 50), (Zihpm, 51),
    (Zfbfmin, 52), (Zvfbfmin, 53), (Zvfbfwma, 54), (Zicbom, 55), (Zaamo, 56), (Zalrsc, 57), (Zabha, 58), (Zicbop, 60),
];

impl Extensions {
    /// The value of `AT_HWCAP`, which has a bit for each single-letter extension, with A as bit 0.
    pub fn hwcap(self) -> u64 {
        let letters = self.iter().map(|extension| extension.name().as_bytes()).filter(|name| name.len() == 1);
        letters.map(|name| 1 << (name[0] - b'A')).sum()
    }

    /// The value of the `misa` CSR. It has the letters of `AT_HWCAP` and B, and the width in its top two bits.
    pub fn misa(self, xlen: Xlen) -> u64 {
        let has_b = self.has(Zba) && self.has(Zbb) && self.has(Zbs);
        u64::from(xlen.bits() / 32) << (xlen.bits() - 2) | u64::from(has_b) << 1 | self.hwcap()
    }

    /// The answer of `riscv_hwprobe` for `RISCV_HWPROBE_KEY_BASE_BEHAVIOR`, whose one bit stands for I, M and A.
    pub fn hwprobe_base(self) -> u64 {
        (self.has(I) && self.has(M) && self.has(A)).into()
    }

    /// The answer of `riscv_hwprobe` for `RISCV_HWPROBE_KEY_IMA_EXT_0`.
    pub fn hwprobe(self, xlen: Xlen) -> u64 {
        let present = self.at(xlen);
        HWPROBE_BITS.iter().filter(|&&(extension, _)| present.has(extension)).map(|&(_, bit)| 1 << bit).sum()
    }

    /// The canonical ISA string without versions, as `/proc/cpuinfo` has it, such as `rv64imac_zicsr_zmmul`.
    pub fn isa_string(self, xlen: Xlen) -> String {
        let mut text = format!("rv{}", xlen.bits());
        for name in self.at(xlen).iter().map(Extension::name) {
            if name.len() > 1 {
                text.push('_');
            }
            text.push_str(&name.to_ascii_lowercase());
        }
        text
    }

    /// Leaves out what does not exist at this width.
    fn at(self, xlen: Xlen) -> Self {
        if xlen == Xlen::Rv64 { self.without(Zcf) } else { self.without(Supm) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;

    #[test]
    fn the_letters_and_bits_are_those_of_linux() {
        let gcv = "rv64gcv".parse::<Isa>().unwrap().extensions;
        assert_eq!(gcv.hwcap(), 0x20_112d);
        assert_eq!(gcv.misa(Xlen::Rv32), 0x4020_112d);
        assert_eq!(Extensions::default().misa(Xlen::Rv64), 0x8000_0000_0020_112f);
        // These are FD, C and V, the five Zve subsets, Zca and Zcd, and Zaamo and Zalrsc.
        assert_eq!(gcv.hwprobe(Xlen::Rv64), 0b111 | 0b11111 << 37 | 0b101 << 43 | 0b11 << 56);
        assert_eq!(gcv.hwprobe(Xlen::Rv32) ^ gcv.hwprobe(Xlen::Rv64), 1 << 46);
        assert_eq!([gcv, gcv.without(A)].map(Extensions::hwprobe_base), [1, 0]);
    }
}
