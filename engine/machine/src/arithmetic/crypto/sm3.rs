//! The steps of the hash SM3, from GB/T 32905-2016.

/// The permutation that compression uses.
pub fn p0(x: u32) -> u32 {
    x ^ x.rotate_left(9) ^ x.rotate_left(17)
}

/// The permutation that the message's expansion uses.
pub fn p1(x: u32) -> u32 {
    x ^ x.rotate_left(15) ^ x.rotate_left(23)
}

/// Makes the next word of the expanded message, which has at least 16 so far.
pub fn expand(words: &[u32]) -> u32 {
    let back = |places: usize| words[words.len() - places];
    p1(back(16) ^ back(9) ^ back(3).rotate_left(15)) ^ back(13).rotate_left(7) ^ back(6)
}

/// Does round `number` of compression, with that round's word of the expanded message and the word four places on.
pub fn round([a, b, c, d, e, f, g, h]: [u32; 8], number: u32, word: u32, later_word: u32) -> [u32; 8] {
    let (constant, ff, gg): (u32, _, _) = match number {
        ..16 => (0x79cc_4519, a ^ b ^ c, e ^ f ^ g),
        16.. => (0x7a87_9d8a, (a & b) | (a & c) | (b & c), (e & f) | (!e & g)),
    };
    let ss1 = a.rotate_left(12).wrapping_add(e).wrapping_add(constant.rotate_left(number)).rotate_left(7);
    let ss2 = ss1 ^ a.rotate_left(12);
    let tt1 = ff.wrapping_add(d).wrapping_add(ss2).wrapping_add(word ^ later_word);
    let tt2 = gg.wrapping_add(h).wrapping_add(ss1).wrapping_add(word);
    [tt1, a, b.rotate_left(9), c, p0(tt2), e, f.rotate_left(19), g]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_make_the_standards_hash_of_abc() {
        let mut words = vec![0; 16];
        (words[0], words[15]) = (0x6162_6380, 24);
        while words.len() < 68 {
            words.push(expand(&words));
        }
        let start = [0x7380166f, 0x4914b2b9, 0x172442d7, 0xda8a0600, 0xa96f30bc, 0x163138aa, 0xe38dee4d, 0xb0fb0e4e];
        let end = (0..64).fold(start, |state, n| round(state, n as u32, words[n], words[n + 4]));
        let hash: String = start.iter().zip(end).map(|(start, end)| format!("{:08x}", start ^ end)).collect();
        assert_eq!(hash, "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0");
    }
}
