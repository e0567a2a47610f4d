//! Vector variables in an outer frame hold what arithmetic says that they must.

use crate::common::{kscript, output};

const SCRIPT: &str = r#"
    local dbg = ks.load("tests/fixtures/kernels/source/values.elf", { vlen = tonumber(ks.args()[1]) })
    dbg:launch("outer", { dbg:input("x", ks.tensor("f16", 512, function(i) return i + 0.5 end)) })
    dbg:resume()
    local frame = dbg:backtrace()[4]
    for _, name in ipairs({ "sparse", "middle", "dense", "halves", "triples", "brains" }) do
      print(ks.json(frame:evaluate(name)))
    end
    print(dbg:backtrace()[2]:evaluate("noise[0]"), frame:value("halves"):vl())"#;

fn list<T: std::fmt::Debug>(count: usize, lane: impl Fn(usize) -> T) -> String {
    format!("{:?}", (0..count).map(lane).collect::<Vec<_>>()).replace([' ', '"'], "")
}

#[test]
fn masks_tuples_and_small_floats_are_right_three_calls_out() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("outer.lua");
    std::fs::write(&script, SCRIPT).unwrap();
    for vlen in [128, 1024] {
        let mask = |ratio| list(vlen / ratio, |lane| lane % 3 == 0);
        let expected = [
            mask(64),
            mask(8),
            mask(2),
            list(vlen / 8, |lane| lane as f64 + 0.5),
            list(3, |field| list(vlen / 32, |lane| (3 * lane + field) as f64 + 0.5)),
            // The kernel counts up from the bits 0x4300. In bf16 those are 128, and each further step adds one.
            list(vlen / 16, |lane| 128.0 + lane as f64),
            "-1\tnil".to_owned(),
        ];
        let printed = output(kscript().arg(&script).arg(vlen.to_string()));
        assert_eq!(printed.lines().collect::<Vec<_>>(), expected, "VLEN {vlen}");
    }
}
