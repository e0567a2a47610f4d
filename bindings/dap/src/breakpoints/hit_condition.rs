//! Parses and tests a breakpoint's hit count, such as `>= 5`.

use crate::protocol::Result;

/// A test of a hit's number. A breakpoint's first hit has the number 1.
pub(super) struct HitCondition {
    compare: fn(u64, u64) -> bool,
    operand: u64,
}

impl HitCondition {
    pub fn parse(text: &str) -> Result<Self> {
        const USAGE: &str = "write a hit count as `5`, `== 5`, `> 5`, `< 5` or `% 5`";
        let digits = text.trim_start_matches(['<', '=', '>', '%', ' ']);
        let operator = text[..text.len() - digits.len()].trim();
        let compare: fn(u64, u64) -> bool = match operator {
            "" | ">=" => |hit, operand| hit >= operand,
            ">" => |hit, operand| hit > operand,
            "=" | "==" => |hit, operand| hit == operand,
            "<" => |hit, operand| hit < operand,
            "<=" => |hit, operand| hit <= operand,
            "%" => u64::is_multiple_of,
            _ => return Err(USAGE.into()),
        };
        Ok(Self { compare, operand: digits.trim().parse().map_err(|_| USAGE)? })
    }

    pub fn holds(&self, hit: u64) -> bool {
        (self.compare)(hit, self.operand)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_picks_its_hits() {
        let cases: [(&str, &[u64]); 7] = [
            ("4", &[4, 5]),
            ("> 4", &[5]),
            (" ==2 ", &[2]),
            ("<2", &[1]),
            ("<= 2", &[1, 2]),
            ("% 2", &[2, 4]),
            ("% 0", &[]),
        ];
        for (text, expected) in cases {
            let condition = HitCondition::parse(text).unwrap();
            assert_eq!((1..=5).filter(|&hit| condition.holds(hit)).collect::<Vec<_>>(), expected, "{text}");
        }
        for wrong in ["=> 2", ">", "five", "-1"] {
            assert!(HitCondition::parse(wrong).is_err(), "{wrong}");
        }
    }
}
