// C++ names, and values as a person reads them.
import "t" as t;

let dbg = t::load("classes");
dbg.launch("objects", [dbg.input("x", ks::tensor("f32", [3, 4], |i| i / 10.0))]);
dbg.resume();
let frame = dbg.frame();
for value in frame.variables() {
    t::show(value.name, [value.type, value.kind, value.dtype ?? "", value.size(), value.format()]);
}
for text in [
    "count", "outer::count", "inner::count", "alone", "twice", "both.side", "both.Left::side", "both.Right::top",
    "base->top", "both.made + Both::LIMIT", "(Right *)&both == base", "static_cast<Both *>(base)->own", "(Right)both",
    "reinterpret_cast<Both *>(base) == &both", "objects::calls", "'classes.cpp'::count", "Order::Rows",
    "sizeof(Tile<float, 3>)", "calls++, ++calls", "both.sid", "name[0] == \"a\"",
] {
    t::attempt(text, || dbg.evaluate(text));
}
for text in ["matrix.data", "element", "end", "&both.own", "function", "(int *)8"] {
    let value = dbg.value(text);
    t::show(text, if value.target().text != () { value.target() } else { value.format() });
}
t::show("address", dbg.address("reals") == dbg.evaluate("&reals"));

dbg.printer("Matrix", |value| #{ cells: value.value("*data@rows * columns"), rows: value.evaluate("rows") });
dbg.printer("Tile", |value| `a tile of ${value.evaluate("N")}`);
t::show("printed", [dbg.value("matrix").format(), dbg.value("matrix").format(#{ raw: true, width: 20 })]);
t::show("template", [dbg.value("reals").format(), dbg.value("*x@12").format(#{ base: 16, limit: 2 })]);
t::show("complete", [dbg.complete("1 + both.ow"), dbg.complete("ma"), dbg.complete("Both::a", "place")]);

dbg.breakpoint("outer::inner::read");
dbg.breakpoint("classes.cpp:31");
dbg.resume();
t::show("in a namespace", [dbg.evaluate("count"), dbg.evaluate("::count")]);
t::stop("in a lambda", dbg.resume());
t::show("captures", dbg.evaluate("own + amount + more + made"));
