// Tensor files and random tensors. The argument is an empty folder.
import "t" as t;

let folder = ks::args()[0] + "/";
let tensor = ks::tensor("u16", [2, 3], [1, 2, 3, 4, 5, 600]);
for name in ["a.npy", "a.safetensors", "a.csv", "a.png", "a.bin"] {
    tensor.save(folder + name);
    t::show(name, ks::read_tensor(folder + name));
}
t::show("raw", ks::read_tensor(folder + "a.bin", #{ dtype: "u16", shape: [3, 2] }));
t::show("by name", ks::read_tensor(folder + "a.safetensors", #{ name: "tensor" }));
ks::write_file(folder + "b.csv", "2 runs\n1,5 2\n");
t::show("csv options", ks::read_tensor(folder + "b.csv", #{ skip: 1, separator: " ", decimal: "," }));
t::attempt("misplaced option", || ks::read_tensor("a.npy", #{ skip: 1 }));
t::attempt("no such dtype", || ks::tensor("bf16", 1).save("a.npy"));

t::show("floats", ks::random("f32", 3));
t::show("bytes", ks::random("i8", [2, 2]));
t::show("dice", ks::random("u8", 12, #{ seed: 7, low: 1, high: 6 }));
t::attempt("empty range", || ks::random("f32", 1, #{ low: 1 }));
t::attempt("reversed range", || ks::random("u8", 1, #{ low: 2, high: 1 }));
t::attempt("too high", || ks::random("u8", 1, #{ high: 256 }));
