import "t" as t;

fn launch(build, kernel, seed) {
    let dbg = ks::load(`tests/kernels/${build}.elf`, #{ cores: 4, seed: seed });
    dbg.launch(kernel, [dbg.input("x", ks::tensor("f32", 192, 1)), dbg.output("z", "f32", 192), 192]);
    dbg
}

let dbg = launch("wrong", "between_cores", 0);
let z = dbg.outputs()[0];
let found = ks::hunt("wrong output", #{ dbg: dbg, output: z, expected: ks::tensor("f32", 192, 3) });
t::show("wrong", [found.ok, found.mismatches, found.first, found.name, found.actual, found.expected, found.steps.len()]);
t::show("at", found.at);
t::show("left there", [dbg.time() == found.at.time, dbg.evaluate("i")]);
print(ks::hunt("wrong_output", #{ dbg: dbg, output: z, expected: ks::tensor("f32", 192, 3), atol: 1 }).text);

print(ks::hunt("bisect", #{ dbg: dbg, condition: "shared[65] != 2" }).text);
print(ks::hunt("bisect", #{ dbg: dbg, condition: |now| now.read(z, "f32", 1).get(0) == 0 }).text);
print(ks::hunt("bisect", #{ dbg: dbg, condition: "in[0] >= 0", core: 2, from: 10, to: 5000 }).text);
print(ks::hunt("regression", #{ good: launch("wrong_fixed", "one_core", 0), bad: launch("wrong", "one_core", 0) }).text);

let flaky = ks::hunt("flaky", #{
    setup: |seed| launch("wrong", "lost_update", seed),
    check: |run| ks::compare(run.outputs()[0], ks::tensor("f32", 192, 3)),
});
t::show("flaky", [flaky.ok, flaky.seed, flaky.good_seed, flaky.at.line, flaky.dbg.time() == flaky.at.time]);
let stuck = |seed| launch("wrong", "stuck", seed);
print(ks::hunt("flaky", #{ setup: stuck, seeds: [0, 1, 2, 3, 4, 5], budget: 20000 }).text);

t::attempt("no such hunt", || ks::hunt("wrong", #{}));
t::attempt("no such option", || ks::hunt("bisect", #{ dbg: dbg, conditon: "1" }));
t::attempt("missing", || ks::hunt("regression", #{ good: dbg }));
t::attempt("mistyped", || ks::hunt("regression", #{ good: dbg, bad: "b.elf" }));
t::attempt("false at once", || ks::hunt("bisect", #{ dbg: dbg, condition: "0" }));
t::attempt("bad expression", || ks::hunt("bisect", #{ dbg: dbg, condition: "sharde[0]" }));
t::attempt("no debugger", || ks::hunt("flaky", #{ setup: |seed| () }));
t::attempt("own error", || ks::hunt("flaky", #{ setup: |seed| throw "mine" }));
