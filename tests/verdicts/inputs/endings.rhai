// Each case's name says whether it passes and, after `fails:`, what its message holds.
fn started(name, arguments) {
    let dbg = ks::load("endings.elf");
    dbg.launch(name, arguments);
    dbg
}

fn store(index) {
    let dbg = ks::load("endings.elf");
    dbg.launch("stores", [dbg.buffer("b", ks::tensor("i32", 2)), index]);
    dbg
}

fn unequal() { ks::compare(ks::tensor("u8", 3, [1, 2, 9]), ks::tensor("u8", 3, [1, 2, 3])) }

fn hunt() {
    let dbg = store(0);
    ks::hunt("wrong_output", #{ dbg: dbg, output: dbg.outputs()[0], expected: ks::tensor("i32", 2, [1, 5]) })
}

ks::test("an unused comparison fails: element 2 is the first of 1", || { unequal(); () });
ks::test("a returned comparison fails: did not look", || unequal());
ks::test("a result returned after a read fails: not `ok`", || { let result = unequal(); print(result.first); result });
ks::test("false fails: returned false", || 1 == 2);
ks::test("a read comparison passes", || ks::assert(unequal().mismatches == 1 && !unequal()["ok"]));
ks::test("a comparison is a map and passes", || {
    let result = unequal();
    result.note = "kept";
    ks::assert(type_of(result) == "map" && result != () && result.missing == ());
    ks::assert(ks::json(result) == `{"first":2,"max_error":6.0,"mismatches":1,"note":"kept","ok":false}`);
    ks::assert("first" in result && result.keys().len() == 5 && result == result);
    ks::assert(`${result}`.contains("mismatches") && result.to_json().contains("max_error"));
    ks::assert(result.remove("note") == "kept" && result.len() == 4);
    ks::assert(!result.ok);
});
ks::test("a field from `get` passes", || ks::assert(!unequal().get("ok")));
ks::test("a printed comparison fails: did not look", || {
    let result = unequal();
    print(result);
    debug(result);
    print(`${result}` + result + [result] + #{ it: result } + result.to_string() + result.to_debug());
    print(result.to_json() + ks::json(result) + result.values());
});
ks::test("a printed hunt fails: should be 5", || print(hunt().text));
ks::test("a message for the assertion fails: code 7", || {
    let stop = started("leaves", [7]).resume();
    ks::assert(stop.reason == "done", `${stop.message} ${stop.detail} ${stop}`);
});
ks::test("a printed pause fails: never finished", || print(started("pauses", [1]).resume()));
ks::test("an unread hunt fails: should be 5", || { hunt(); () });
ks::test("a read hunt passes", || ks::assert(hunt().near.line == 10));
ks::test("a returned stop fails: code 7", || started("leaves", [7]).resume());
ks::test("the reason alone fails: code 7", || ks::assert(started("leaves", [7]).resume().reason == "done"));
ks::test("a read exit code passes", || ks::assert(started("leaves", [7]).resume().exit_code == 7));
ks::test("an unread pause fails: never finished", || { started("pauses", [1]).resume(); });
ks::test("a pause that is only there fails: never finished", || ks::assert(started("pauses", [1]).resume() != ()));
ks::test("a read pause passes", || ks::assert(started("pauses", [1]).resume().reason == "swbrk"));
ks::test("no resume fails: never run", || { started("pauses", [0]); });
ks::test("a restart fails: out-of-bounds", || { let dbg = store(2); dbg.resume(); dbg.restart(); });
