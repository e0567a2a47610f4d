// Vector variables at two lengths, and registers.
import "t" as t;

for vlen in [128, 1024] {
    let dbg = t::load("values", #{ vlen: vlen });
    dbg.launch("vectors", [dbg.input("x", ks::tensor("f32", 64, |i| i * 0.5))]);
    dbg.resume();
    for name in ["ids", "bytes", "reals", "above", "pairs"] {
        t::show(name, [dbg.value(name).type, dbg.evaluate("sizeof " + name), dbg.evaluate(name)]);
    }
    t::show("lanes", [dbg.evaluate("ids[2 * vl - 1]"), dbg.evaluate("above[3]"), dbg.evaluate("pairs[1][2]")]);
    dbg.evaluate("reals[1] = above[0] = 1");
    t::show("written", [dbg.evaluate("reals[0]@3"), dbg.evaluate("above[0]"), dbg.evaluate("above[1]")]);
    t::attempt("past the last lane", || dbg.evaluate("reals[vl]"));
}

for agnostic in ["keep", "ones"] {
    let dbg = t::load("values", #{ vlen: 128, agnostic: agnostic });
    dbg.launch("registers", [-5, 1.5]);
    t::show("arguments", [dbg.register("a0"), dbg.register("fa0"), dbg.evaluate("$x10 * $fa0")]);
    dbg.set_register("a0", 100);
    dbg.set_register("fa0", 20);
    dbg.set_register("ft3", 0.1, "f16");
    dbg.resume();
    t::show(agnostic, [dbg.register("vl"), dbg.register("vlenb"), dbg.register("ft3"), dbg.vector("v8", "i16").list()]);
    for name in ["v8", "v9", "v0", "v10"] { t::show(name, dbg.vector(name)) }
    dbg.set_vector("v20", ks::tensor("i64", 4, [1, 2, 3, 4]));
    t::show("set", [dbg.vector("v21", "i64").list(), dbg.resume().result]);
    t::attempt("past v31", || dbg.set_vector("v31", ks::tensor("i64", 4)));
}
