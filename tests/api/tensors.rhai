// Tensors, comparisons, buffers and packed structs.
import "t" as t;

let tensor = ks::tensor("i16", [2, 3], |i| i * i - 2);
tensor.set([1, 0], -300);
t::show("fields", [tensor.dtype, tensor.shape, tensor.count, tensor.get(5), tensor.get([0, 2]), tensor.list()]);
t::show("view", tensor.view("u8"));
print(tensor);
for dtype in ["f16", "bf16", "f32", "f64"] { t::show(dtype, ks::tensor(dtype, 2, [0.1, 70000]).list()) }
t::show("filled", [ks::tensor("u32", 2).list(), ks::tensor("i64", 1, -1).view("u64"), ks::tensor("u8", 0).list()]);
t::attempt("too large", || ks::tensor("u8", 2, [1, 256]));
t::attempt("a fraction", || ks::tensor("i32", 1, 0.5));
t::attempt("too short", || ks::tensor("u8", [2, 2], [1]));
t::attempt("outside", || tensor.get([2, 0]));
t::attempt("uneven view", || tensor.view("f32"));

let actual = ks::tensor("f32", 4, [1, 2.5, 104, 0.0 / 0.0]);
let expected = ks::tensor("f64", 4, [1, 2, 100, 0.0 / 0.0]);
t::show("exact", ks::compare(actual, expected));
t::show("atol", ks::compare(actual, expected, #{ atol: 0.5 }));
t::show("both", ks::compare(actual, expected, #{ atol: 0.5, rtol: 0.035 }));
t::show("one NaN", ks::compare(actual, ks::tensor("u8", 4, 1)));
t::attempt("shapes", || ks::compare(tensor, ks::tensor("i16", [3, 2])));

let dbg = t::load("calls");
let buffer = dbg.buffer("rows", ks::tensor("i32", [2, 2], [10, 20, 30, 40]), #{ strides: [3, 1], align: 4 });
t::show("buffer", [buffer.name, buffer.dtype, buffer.shape, buffer.address % 8]);
t::show("aligned", [dbg.output("a", "u8", 1).address % 128, dbg.output("b", "u8", 1, #{ align: 8192 }).address % 8192]);
dbg.launch("count_up", [buffer, 5]);
dbg.resume();
t::show("strided", [buffer.read().list(), dbg.read(buffer.address + 12, "i32", 2).list()]);
for slack in [0, 8192] {
    dbg.launch("letter", [dbg.input("text", ks::tensor("u8", 4), #{ slack: slack }), 8000]);
    t::show("an over-read", [slack, dbg.resume().reason]);
}
let own = dbg.buffer("own", ks::tensor("i32", 2, [7, 8]), #{ at: "table" });
t::show("at", [dbg.evaluate("table"), own.address == dbg.evaluate("&table"), ks::compare(own, own.read()).ok]);
t::attempt("at, too small", || dbg.output("o", "i32", 5, #{ at: "table" }));
t::attempt("overlap", || dbg.output("o", "i32", [2, 2], #{ strides: [1, 1] }));
t::show("pack", dbg.pack("struct Small", [#{ a: -2, b: 3, c: 258 }, #{ c: 1 }, [1, 2, 3]]).list());
t::attempt("pack, no member", || dbg.pack("struct Pair", [#{ scal: 1 }]));
