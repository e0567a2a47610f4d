//! Fuzzes the evaluator of C expressions. They come from a grammar, and some have a part lost or out of place.

use fastrand::Rng;
use kscript_debugger::{Data, Debugger, Motion, Options, Subject, Trigger, Watched, Where};
use kscript_tensor::Number;

use super::common::root;
use super::elves::inspect_value;
use super::{fuzz, number, pick, word};

const LITERALS: &str = r#"1.5 .5f 1e308 1e999 0x1p-3 1ul 017 089 0b11 0x '\n' '\x1b' '\777' 'ab' '' "text" "\ true nullptr 1'000 é
    9223372036854775808 18446744073709551616 $a0 $pc $sp $fa0 $v8 $v0 $vl $vtype $fcsr $mstatus $zero $x32"#;
const GLOBALS: &str = "squares matrix grid greeting ::shadowed calls scratch scalars GREEN Both::made base->top total";
const BINARY: &str = "+ - * / % << >> < <= == != & | ^ && || = += -= *= /= %= <<= >>= |= @ ,";
const TYPES: &str = "int char bool float double _Float16 uint64_t long void Node unsigned __int128 Both vfloat32m1_t";
const MEMBERS: &str = "id next real raw low negative top size() x 0";

pub fn expression(random: &mut Rng, names: &[String], depth: u32) -> String {
    let inner = |random: &mut Rng| expression(random, names, depth - 1);
    let ty = |random: &mut Rng| {
        let suffix = ["", "", "*", "**", "&", &format!("[{}]", number(random)), &format!("(*)[{}]", number(random))];
        format!(
            "{}{}{}",
            pick(random, &["", "", "", "const ", "struct ", "unsigned "]),
            word(random, TYPES),
            pick(random, &suffix)
        )
    };
    let text = match random.u8(if depth == 0 { ..6 } else { ..16 }) {
        0..3 if !names.is_empty() => pick(random, names).clone(),
        0..4 => format!("{}", number(random) as i64),
        4 => word(random, LITERALS).to_owned(),
        5 => word(random, GLOBALS).to_owned(),
        6..9 => format!("({} {} {})", inner(random), word(random, BINARY), inner(random)),
        9 | 10 => format!("{} {}", word(random, "- + ! ~ * * & & ++ sizeof"), inner(random)),
        11 => format!("{}[{}]", inner(random), inner(random)),
        12 => format!("{}{}{}", inner(random), word(random, ". -> ::"), word(random, MEMBERS)),
        13 => format!("(({}) {})", ty(random), inner(random)),
        14 => format!("sizeof({})", ty(random)),
        _ => format!("({} ? {} : {})", inner(random), inner(random), inner(random)),
    };
    let cut = text.floor_char_boundary(random.usize(..=text.len()));
    match random.u8(..80) {
        0 => text[..cut].to_owned(),
        1 => [&text[..cut], word(random, "( ) [ < :: ' \" \\ \x1b"), &text[cut..]].concat(),
        2 => word(random, "( - * (int) 1+").repeat(random.usize(..200)) + text.as_str(),
        _ => text,
    }
}

#[test]
fn expressions() {
    fuzz("expressions", 150, |random| {
        let (name, function) = *pick(random, &[("values", "scalars"), ("values", "vectors"), ("classes", "objects")]);
        let options = Options { budget: Some(3000), ..Options::default() };
        let mut dbg =
            Debugger::load(&[root().join(format!("tests/fixtures/kernels/source/{name}.elf"))], options).unwrap();
        let top = dbg.machine("the test").unwrap().stack_top(Default::default()).0 - 4096;
        let argument = if function == "scalars" { Data::Number(Number::Integer(3)) } else { Data::Address(top) };
        dbg.launch(function, &[argument], None).and_then(|_| dbg.go(Motion::Resume)).unwrap();
        let names: Vec<_> = dbg.locals(None).unwrap().into_iter().map(|(name, _)| name.to_string()).collect();
        for _ in 0..100 {
            let depth = random.u32(1..4);
            let text = expression(random, &names, depth);
            match random.u8(..20) {
                0 => _ = dbg.complete(&text, random.bool()),
                1 => _ = dbg.add_watchpoint(Watched::Expression(&text), true, true, Trigger::default()),
                2 => _ = dbg.origin(Subject::Expression(&text)),
                3 => _ = dbg.add_breakpoint(Where::Named(&text), Trigger::default()),
                4 => {
                    let place = format!("values.c:{}", random.u32(15..44));
                    _ = dbg
                        .add_breakpoint(Where::Named(&place), Trigger { condition: Some(text), ..Trigger::default() });
                }
                5..10 => _ = dbg.value(None, &text).map(|value| inspect_value(&mut dbg, &value, 1)),
                _ => _ = dbg.evaluate(None, &text),
            }
        }
        _ = dbg.restart().and_then(|_| dbg.go(Motion::Resume));
    });
}
