//! Converts between Linux's numbers for signals and the protocol's, which are GDB's own.

/// GDB's numbers for Linux's signals 1 to 33. GDB has none for `SIGSTKFLT`, which is 16.
const FIRST: [u8; 33] = [
    1, 2, 3, 4, 5, 6, 10, 8, 9, 30, 11, 31, 13, 14, 15, UNKNOWN, 20, 19, 17, 18, 21, 22, 16, 24, 25, 26, 27, 28, 23,
    32, 12, 77, 45,
];
const UNKNOWN: u8 = 143;

/// Returns the protocol's number for one of Linux's signals.
pub fn from_linux(signal: u8) -> u8 {
    match signal {
        1..=33 => FIRST[usize::from(signal - 1)],
        34..=63 => signal + 12,
        64 => 78,
        _ => UNKNOWN,
    }
}

/// Returns Linux's number for one of the protocol's signals, if Linux has it.
pub fn to_linux(signal: u8) -> Option<u8> {
    (1..=64).find(|&linux| from_linux(linux) == signal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_signal_has_a_number_of_its_own() {
        assert!((1..=64).all(|signal| to_linux(from_linux(signal)) == Some(signal)));
        // These are SIGBUS, SIGUSR1, SIGCHLD and SIG34, in the order of GDB's `info signals`.
        assert_eq!([7, 10, 17, 34].map(from_linux), [10, 30, 20, 46]);
        assert_eq!(to_linux(0), None);
    }
}
