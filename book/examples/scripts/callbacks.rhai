let dbg = ks::load(ks::here("../twice/twice.elf"), #{ cores: 2 });
let data = dbg.buffer("data", ks::tensor("f32", [2, 512], 1));
dbg.launch("twice", [data, data, 512]);

let starts = [];
dbg.breakpoint("twice.c:11", |hit| {
    starts.push(hit.evaluate("at"));
    hit.core == 1
});
let stop = dbg.resume();
print(ks::render("{{ stop.func }} stopped on core {{ stop.core }} after {{ starts }}", #{ stop: stop, starts: starts }));
print(`${dbg.next().line}` + "\t" + ks::json(dbg.evaluate("x[at]@3")));
