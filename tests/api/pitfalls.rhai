// Mistakes that must not pass silently.
fn attempt(action) {
    try { action.call(); print("passed"); } catch (why) { print(why.split("\n")[0]); }
}
let dbg = ks::load("scripts/kernels/sharpen.elf");
let image = dbg.input("image", ks::tensor("u8", [5, 8], 9));
let result = dbg.output("result", "u8", [1, 4]);
let args = [image, dbg.input("weights", ks::tensor("i16", [25], 1)), result, 4, 1];
dbg.launch("sharpen", args);
attempt(|| dbg.watch("width"));
attempt(|| dbg.breakpoint("sharpen.c:31", #{ condition: "sum > 1000" }));
attempt(|| dbg.read(result, "u8", 5));
attempt(|| ks::assert(ks::compare(result, ks::tensor("u8", [4], 1)), "differs"));

// An error in one callback costs no other breakpoint its hit.
let failing = dbg.breakpoint("filter", || { throw "failed"; });
let other = dbg.breakpoint("filter");
attempt(|| dbg.resume());
print(`${dbg.resume().reason} ${failing.hits} ${other.hits}`);
attempt(|| dbg.read("y", "i32", 1));

dbg.watch(result, |frame| print(`${frame.access.size} ${frame.access.dma}`));
dbg.resume();

// A function whose saved return address was overwritten with -1 has not returned.
failing.delete();
dbg.restart();
dbg.launch("sharpen", args);
dbg.resume();
dbg.evaluate("((long *)$s0)[-1] = -1");
print(dbg.resume().reason);
