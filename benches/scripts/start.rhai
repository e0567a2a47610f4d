// Loads a kernel on 48 cores, runs it to a breakpoint on the last of them, and reads a variable.
let dbg = ks::load("scripts/kernels/sharpen.elf", #{ cores: 48 });
let image = dbg.input("image", ks::tensor("u8", [204, 8]));
let result = dbg.output("result", "u8", [200, 4]);
dbg.launch("sharpen", [image, dbg.input("weights", ks::tensor("i16", [25])), result, 4, 200]);
dbg.breakpoint("sharpen", #{ core: 47 });
dbg.resume();
print(dbg.evaluate("height"));
