dbg.launch("copies", [3]);
ks::command("greet", |name| print(`hello ${name} at ${dbg.frame().func}`));
