import "t" as t;

let dbg = t::load("wrong", #{ cores: 4, history_memory: 1000000 });
let x = dbg.input("x", ks::tensor("f32", 192, |i| i));
let buffer = dbg.output("z", "f32", [12, 16]);
dbg.launch("wrong_index", [x, buffer, 192]);
t::stop("nothing behind", dbg.reverse_resume());
t::stop("beyond the frontier", dbg.seek(60));
let last = dbg.seek(1000000).time;
t::show("times", [dbg.time(), dbg.frontier(), dbg.launched().time]);
t::show("writers", [buffer.writers().get(0), buffer.writers().get([3, 15]), dbg.outputs()[0].name]);
t::show("listed", ks::compare(ks::tensor("u8", 4, [1, 0, 1, 1]), ks::tensor("u8", 4), #{ list: 2 }).indices);

let steps = dbg.origin(buffer, [1, 15]);
for step in steps {
    t::show(step.kind, [step.core, step.func, step.file, step.line, step.time, step.name, step.space, step.value]);
    t::show("  by", [step.instruction, step.variable ?? "", step.index ?? -1, step.landed != (), step.address != ()]);
}
let step = steps[2];
for chain in step.operands() { print(`${chain[0]} ... ${chain[-1]}`); }
t::show("unmoved", dbg.time() == last);
t::show("by name", [dbg.origin("z[1][15]")[0].time, dbg.origin("z[31]")[0].time]);
t::stop("at the transfer", dbg.seek(steps[0].time + 1));
t::show("in flight", dbg.transfers());
t::stop("at the store", dbg.seek(steps[1].time));
t::show("of a variable", [dbg.origin("i")[0].line, dbg.origin(dbg.value("n"))[1].kind, dbg.origin("$fa5")[0].kind]);
t::stop("back an instruction", dbg.reverse_step_instruction());
t::stop("back a line", dbg.reverse_next());
t::stop("back again", dbg.reverse_step());
t::stop("out of the kernel", dbg.reverse_finish());

dbg.seek(last);
let seen = [];
let point = dbg.breakpoint("send", #{ core: 1, on_hit: |hit| {
    seen.push(hit.evaluate(`to - (float *)${buffer.address}`));
    seen.len() == 2
} });
t::stop("callbacks backwards", dbg.reverse_resume());
t::show("seen", [seen, point.hits]);
t::stop("to the call", dbg.reverse_finish());

t::attempt("no index", || dbg.origin(buffer));
t::attempt("outside", || dbg.origin(buffer, 192));
t::attempt("an array", || dbg.origin("out"));
t::attempt("a sum", || dbg.origin("n + 1"));
t::attempt("an assignment", || dbg.origin("n = 1"));
t::attempt("itself", || dbg.first_difference(dbg));
t::attempt("a negative time", || dbg.seek(-1));

let fixed = t::load("wrong_fixed", #{ cores: 4, interpret: true });
fixed.launch("wrong_index", [fixed.input("x", x.read()), fixed.output("z", "f32", 192), 192]);
fixed.resume();
dbg.seek(last);
let difference = dbg.first_difference(fixed, #{ variables: false });
t::show("difference", [difference.ours[0].name, difference.ours[0].value, difference.theirs[0].value]);
