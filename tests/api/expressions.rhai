// Evaluates each argument, and then looks at values lazily.
import "t" as t;

let dbg = t::load("values");
dbg.launch("scalars", [3]);
t::stop("stop", dbg.resume());
for text in ks::args() { t::attempt(text, || dbg.evaluate(text)) }

for text in ["head.id", "scratch", "matrix", "bits.low", "$a7 * 0", "colour", "p[0]@2", "half + 1"] {
    let value = dbg.value(text);
    t::show(value.name, [value.type, value.space ?? "none", value.get()]);
}
let value = dbg.value("head");
t::show("address", [value.address == dbg.evaluate("&head"), dbg.value("$sp").space]);
for child in value.children() { t::show("child", [child.name, child.type]) }
t::show("pointee", value.children()[1].children()[0].children()[0].get());
dbg.write("&grid[1]", ks::tensor("i16", 2, [-1, -2]));
t::show("written", [dbg.read("grid", "i16", [2, 3]), dbg.read("p", "i32", 3).list()]);
let stack = dbg.value("small");
dbg.resume();
t::show("a global outlives the stop", value.children()[0].get());
t::attempt("a local does not", || stack.get());
